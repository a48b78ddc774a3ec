#include "loader/session/error_limit.hpp"

#include <algorithm>
#include <cmath>

#include "base/text/text.hpp"
#include "pipeline/order/order.hpp"

namespace stoker {
namespace {

constexpr double kFalseAlarm = 1e-12;

/// Chernoff's bound on the chance that at least `seen` of `all` bad samples fall in a given
/// `share` of the epoch. It holds for draws without replacement too.
double chance_of_seeing(double seen, double all, double share) {
  const double found = seen / all;
  if (found <= share) return 1;
  const double rest = found < 1 ? (1 - found) * std::log((1 - found) / (1 - share)) : 0;
  return std::exp(-all * ((found * std::log(found / share)) + rest));
}

}  // namespace

ErrorLimit::ErrorLimit(const PipelineSpec& spec, std::int64_t samples, int world)
    : rate_(spec.max_error_rate), samples_(samples), world_(world), block_(spec.order.block) {
  const OrderSpec& order = spec.order;
  if (order.window) {
    unit_ = Unit::block;
  } else if (order.batch_tokens || order.batch_shapes) {
    unit_ = Unit::batch;
  } else if (order.block > 1 || (!order.shuffle && order.weights.empty())) {
    unit_ = Unit::neighbours;
  }
}

bool ErrorLimit::add(std::span<const std::int64_t> index, std::span<const BadSample> errors) {
  seen_.rows += std::ssize(index) - std::ranges::count(index, -1);
  const BadSample* previous = nullptr;
  for (const BadSample& bad : errors) {
    if (previous != nullptr && previous->row == bad.row) continue;
    if (index[static_cast<std::size_t>(bad.row)] < 0) ++seen_.rows;
    ++seen_.bad_rows;
    const bool in_same_unit =
        previous != nullptr &&
        (unit_ == Unit::batch || (unit_ == Unit::neighbours && previous->row + 1 == bad.row));
    if (!in_same_unit) ++seen_.bad_units;
    previous = &bad;
  }
  // A block's samples are scattered over many batches, so count the fewest blocks that they fill.
  if (unit_ == Unit::block) seen_.bad_units = (seen_.bad_rows + block_ - 1) / block_;
  return !errors.empty() && is_exceeded();
}

// With `rollover`, an epoch can have more rows than there are samples.
double ErrorLimit::limit() const {
  return std::max<double>(kFreeErrors, rate_ * static_cast<double>(std::max(samples_, seen_.rows)));
}

bool ErrorLimit::is_exceeded() const {
  if (static_cast<double>(seen_.bad_rows) > limit()) return true;
  if (seen_.bad_rows * world_ <= kFreeErrors) return false;
  // The rows so far are a random sample of the epoch only if it is fully shuffled.
  double share = static_cast<double>(seen_.rows) / static_cast<double>(samples_);
  if (unit_ != Unit::sample) share = std::max(share, 1.0 / world_);
  return chance_of_seeing(static_cast<double>(seen_.bad_units), limit(), share) < kFalseAlarm;
}

std::string ErrorLimit::describe() const {
  return fmt::format(
      "{} of {} samples {} were bad, and the max_error_rate of {} allows {} in a whole epoch of {}",
      seen_.bad_rows, seen_.rows, world_ > 1 ? "on this rank" : "so far", rate_,
      std::floor(limit()), std::max(samples_, seen_.rows));
}

}  // namespace stoker
