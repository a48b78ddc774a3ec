#include "loader/assembly/forecaster.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace stoker {
namespace {

constexpr std::int64_t kMostRowsAhead = 1 << 18;

/// Several seconds of a fast link. Only a window of blocks calls for more.
constexpr std::uint64_t kUsualBytesAhead = std::uint64_t{1} << 30;

/// The size that the manual advises for a block. It serves until a row has been loaded.
constexpr std::int64_t kUsualBlockBytes = 8 << 20;

/// After this many rows with no request, the data is taken to be in the cache.
constexpr std::int64_t kQuietRows = 1 << 16;

bool is_before(Cursor one, Cursor other) {
  return std::tie(one.epoch, one.step) < std::tie(other.epoch, other.step);
}

}  // namespace

Forecaster::Forecaster(const Order& order, Settings settings)
    : order_(order),
      settings_(settings),
      rows_since_request_(settings.is_remote ? 0 : kQuietRows) {}

void Forecaster::on_rows(std::int64_t rows, const Effort& effort) {
  rows_loaded_ += rows;
  bytes_loaded_ += effort.read_bytes;
  rows_since_request_ = effort.traffic.requests > 0 ? 0 : rows_since_request_ + rows;
}

bool Forecaster::is_active() const { return rows_since_request_ < kQuietRows + rows_planned_; }

void Forecaster::restart() {
  first_epoch_.reset();
  planned_.clear();
  next_window_.clear();
  rows_opened_ = rows_planned_ = 0;
  cursor_ = {};
}

std::int64_t Forecaster::rows_in(std::uint64_t bytes) const {
  const std::int64_t block = order_.sampler.window_size() / order_.sampler.tracks();
  const std::int64_t each =
      rows_loaded_ > 0 ? bytes_loaded_ / rows_loaded_ : kUsualBlockBytes / block;
  const std::uint64_t rows = bytes / to_size(std::max<std::int64_t>(each, 1));
  return static_cast<std::int64_t>(std::min<std::uint64_t>(rows, kMostRowsAhead));
}

std::vector<std::vector<std::int64_t>> Forecaster::follow(Cursor opened,
                                                          std::span<const Task> tasks,
                                                          std::uint64_t room) {
  for (; !planned_.empty() && !is_before(opened, planned_.front().next); planned_.pop_front()) {
    rows_planned_ -= planned_.front().rows;
  }
  const bool were_forecast = !is_before(cursor_, opened);
  if (!were_forecast) cursor_ = opened;
  std::vector<std::vector<std::int64_t>> rounds;
  for (const Task& task : tasks) {
    if (!first_epoch_) first_epoch_ = task.rows.front().place.epoch;
    rows_opened_ += std::ssize(task.rows);
    if (were_forecast) continue;
    std::vector<std::int64_t>& round = rounds.emplace_back();
    for (const TaskRow& row : task.rows) round.push_back(row.index);
  }
  // A loader opens the first batches of an epoch that may never be asked for.
  const bool is_under_way = opened.epoch == first_epoch_ || opened.step > settings_.buffers;
  if (!is_under_way || order_.requests) return rounds;

  const std::int64_t window_rows = order_.sampler.window_size() / settings_.world;
  const bool fits_window = 3 * window_rows <= 2 * rows_in(room);
  if (fits_window && order_.sampler.tracks() > 1 && !rounds.empty()) {
    // These rows lie all over their window, and can share requests only with the rest of it.
    for (const auto& round : rounds)
      next_window_.insert(next_window_.end(), round.begin(), round.end());
    rounds = {plan_round(0, /*in_windows=*/true, opened.epoch)};
  }
  if (rows_loaded_ == 0) return rounds;

  const std::int64_t batch = order_.batcher->most_rows();
  std::int64_t horizon = std::min(4 * rows_opened_, rows_in(kUsualBytesAhead));
  if (fits_window) horizon = std::max(horizon, 2 * window_rows);
  horizon = std::min(horizon, rows_in(room));
  const std::int64_t round_rows = std::max({horizon / 4, fits_window ? window_rows : 0, batch});
  while (rows_planned_ + round_rows <= horizon) {
    std::vector<std::int64_t> round = plan_round(horizon / 4, fits_window, opened.epoch);
    if (round.empty()) break;
    rounds.push_back(std::move(round));
  }
  return rounds;
}

// Takes steps of this epoch until it has `rows`, and then on to the end of a window.
std::vector<std::int64_t> Forecaster::plan_round(std::int64_t rows, bool in_windows,
                                                 std::int64_t epoch) {
  std::vector<std::int64_t> round = std::exchange(next_window_, {});
  for (bool is_last = false; !is_last;) {
    const std::optional<Cursor> at = order_.batcher->settle(cursor_);
    if (!at || at->epoch != epoch) break;
    const Step step = order_.batcher->step(*at);
    const std::vector<std::int64_t> samples =
        step.samples.empty() ? order_.sampler.at_each(step.places) : step.samples;
    const bool goes_on = step.next.epoch == epoch;
    const std::int64_t boundary = goes_on && in_windows
                                      ? order_.sampler.window_start({epoch, step.next.position})
                                      : step.next.position;
    const bool ends_window = goes_on && boundary > at->position;
    is_last = ends_window && std::ssize(round) + std::ssize(samples) >= rows;
    for (std::size_t row = 0; row < samples.size(); ++row) {
      const bool is_later = is_last && in_windows && step.places[row].position >= boundary;
      (is_later ? next_window_ : round).push_back(samples[row]);
    }
    planned_.push_back({step.next, std::ssize(samples)});
    rows_planned_ += std::ssize(samples);
    cursor_ = step.next;
  }
  return round;
}

}  // namespace stoker
