#include "workers/user/lanes/lane.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/system/faults.hpp"
#include "workers/user/user_calls.hpp"

namespace stoker {
namespace {

constexpr std::int64_t kLeastBetweenSnapshots = 64;

/// Large snapshots are taken less often, so that they cost no more than this for each item.
constexpr std::int64_t kSnapshotBytesPerItem = 256;

constexpr const char* kNotRepeatable =
    "the lane was run again, and ended sooner than before; its items must depend only on the lane "
    "and the epoch";

}  // namespace

Bytes Lane::Item::bytes(std::size_t column) const {
  const auto loan = std::ranges::find(loans, column, &Loan::column);
  return loan == loans.end() ? sample[column].bytes() : loan->bytes;
}

Lane::Lane(const Context& context, std::int64_t epoch, std::int64_t number,
           std::optional<LaneSnapshot> from)
    : context_(context),
      key_(Hash(context.key).add(to_size(number))),
      snapshot_(std::move(from)),
      backoff_(context.timeout),
      progress_{epoch, number, snapshot_ ? snapshot_->item : 0} {}

// This depends only on the last snapshot, so a lane that is resumed takes the same ones.
std::int64_t Lane::next_snapshot() const {
  if (!can_save_) return INT64_MAX;
  const std::int64_t gap = std::max<std::int64_t>(
      kLeastBetweenSnapshots, snapshot_ ? std::ssize(snapshot_->saved) / kSnapshotBytesPerItem : 0);
  const std::int64_t windows = (gap + context_.window - 1) / context_.window;
  return (snapshot_ ? snapshot_->item : 0) + (windows * context_.window);
}

void Lane::draw(std::int64_t count) {
  has_news_ = true;
  static const Stopwatch clock;
  for (bool first_try = true;; first_try = false) {
    try {
      std::optional<Item> item;
      try {
        item = next_item(count);
        if (item && drawn() + 1 == next_snapshot()) save();
      } catch (...) {
        iterator_.reset();
        rethrow_as_fault(context_.name);
      }
      progress_.ended = !item;
      if (!item) {
        close();
      } else if (progress_.drawn++ >= keep_from_) {
        items_.push_back(std::move(*item));
      }
    } catch (const IoFault& fault) {
      const bool may_pass = dynamic_cast<const LastingFault*>(&fault) == nullptr;
      const auto pause = may_pass ? backoff_.pause_after(first_try, clock.seconds()) : std::nullopt;
      if (pause) {
        pause_while(*pause, context_.timeout, [this] {
          context_.alive();
          return true;
        });
        continue;
      }
      progress_.failure = fault.what();
    } catch (const std::runtime_error& fault) {
      progress_.failure = fault.what();
    }
    return;
  }
}

std::optional<Lane::Item> Lane::next_item(std::int64_t count) {
  const std::int64_t until = std::min(count, next_snapshot());
  if (!iterator_) {
    Random random(key_.value(), progress_.epoch, -1);
    iterator_ = context_.stream.begin(progress_.lane, progress_.epoch, random);
    if (snapshot_) iterator_->load(snapshot_->saved);
    for (std::int64_t item = snapshot_ ? snapshot_->item : 0; item < drawn(); ++item) {
      if (!call_next(item, until)) throw UserFault(kNotRepeatable);
    }
  }
  return call_next(drawn(), until);
}

std::optional<Lane::Item> Lane::call_next(std::int64_t item, std::int64_t until) {
  context_.alive();
  Random random(key_.value(), progress_.epoch, item);
  try {
    std::optional<Sample> sample = iterator_->next(random, until - item - 1);
    if (!sample) return std::nullopt;
    auto* const lender = dynamic_cast<LendingLane*>(iterator_.get());
    return Item{std::move(*sample), lender == nullptr ? std::vector<Loan>() : lender->take_loans()};
  } catch (const BadData&) {
    return Item{.fault = std::current_exception()};
  }
}

void Lane::save() {
  std::optional<std::string> saved = iterator_->save();
  can_save_ = saved.has_value();
  if (!saved) return;
  snapshot_ = {drawn() + 1, std::move(*saved)};
  progress_.snapshots.push_back(*snapshot_);
}

void Lane::drop_before(std::int64_t item) {
  keep_from_ = item;
  while (!items_.empty() && drawn() - std::ssize(items_) < item) items_.pop_front();
}

const Lane::Item& Lane::item(std::int64_t number) const {
  if (number >= drawn()) {
    throw UserFault(progress_.failure.empty() ? kNotRepeatable : progress_.failure);
  }
  const std::int64_t at = number - (drawn() - std::ssize(items_));
  if (at < 0) throw UserFault("the item is no longer held");
  const Item& found = items_[to_size(at)];
  if (found.fault) std::rethrow_exception(found.fault);
  return found;
}

std::optional<LaneProgress> Lane::take_progress() {
  if (!std::exchange(has_news_, false)) return std::nullopt;
  std::vector<LaneSnapshot> snapshots = std::exchange(progress_.snapshots, {});
  LaneProgress progress = progress_;
  progress.snapshots = std::move(snapshots);
  return progress;
}

}  // namespace stoker
