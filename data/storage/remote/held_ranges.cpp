#include "data/storage/remote/held_ranges.hpp"

#include <algorithm>
#include <ranges>

#include "base/tensor/packing.hpp"
#include "data/storage/remote/network.hpp"
#include "data/storage/remote/network_wait.hpp"

namespace stoker {
namespace {

constexpr std::uint64_t kMostHeldBytes = std::uint64_t{128} << 20;
constexpr std::size_t kMostHeldRanges = 4096;

/// A range that has not been read after this many seconds was most likely for a cancelled task.
constexpr double kUnreadSeconds = 10;

bool has_byte(const Request& range, const Request& object, std::uint64_t offset) {
  return offset >= range.offset && offset - range.offset < range.size &&
         range.listed == object.listed && range.url == object.url;
}

}  // namespace

void HeldRanges::prefetch(const Request& range) {
  std::unique_lock lock(mutex_);
  const auto has_all = [&](const auto& held) {
    return held->state != Range::State::failed && has_byte(held->request, range, range.offset) &&
           has_byte(held->request, range, range.offset + range.size - 1);
  };
  if (std::ranges::any_of(ranges_, has_all) || !make_room(range.size)) return;
  if (!ranges_.empty() && ranges_.back()->state == Range::State::queued) {
    Request& last = ranges_.back()->request;
    if (const std::uint64_t before = last.size; PrefetchQueue::join(last, range)) {
      bytes_ += last.size - before;
      return;
    }
  }
  const auto held = ranges_.emplace_back(std::make_shared<Range>(Range{range}));
  bytes_ += range.size;
  lock.unlock();

  const auto finish = [this, held](Reply reply, const std::exception_ptr& fault) {
    const std::scoped_lock finishing(mutex_);
    held->bytes = std::move(reply.body);
    held->state = fault ? Range::State::failed : Range::State::here;
    arrived_.notify_all();
  };
  Network::of_process().prefetch({range, [this, held, finish](const Request& /*queued*/) {
                                    const std::scoped_lock beginning(mutex_);
                                    held->state = Range::State::begun;
                                    return std::vector<Prefetch::Part>{{held->request, finish}};
                                  }});
}

bool HeldRanges::make_room(std::uint64_t bytes) {
  const auto is_full = [&] {
    return bytes_ + bytes > kMostHeldBytes || ranges_.size() >= kMostHeldRanges;
  };
  for (auto held = ranges_.begin(); held != ranges_.end() && is_full();) {
    const Range& range = **held;
    const bool has_ended = range.state == Range::State::here || range.state == Range::State::failed;
    if (has_ended && (range.was_read || range.age.seconds() > kUnreadSeconds)) {
      bytes_ -= range.request.size;
      held = ranges_.erase(held);
    } else {
      ++held;
    }
  }
  return !is_full();
}

std::size_t HeldRanges::read(const Request& object, std::uint64_t offset, MutableBytes out) {
  std::unique_lock lock(mutex_);
  const auto newest_first = std::views::reverse(ranges_);
  const auto found = std::ranges::find_if(newest_first, [&](const auto& held) {
    return held->state != Range::State::failed && has_byte(held->request, object, offset);
  });
  if (found == newest_first.end()) return 0;
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): it may be evicted meanwhile
  const std::shared_ptr<Range> range = *found;
  range->was_read = true;
  lock.unlock();
  NetworkWait::until([&] {
    std::unique_lock waiting(mutex_);
    return arrived_.wait_for(waiting, std::chrono::milliseconds(20), [&] {
      return range->state == Range::State::here || range->state == Range::State::failed;
    });
  });
  if (range->state == Range::State::failed) return 0;
  const Bytes rest = bytes_of(range->bytes).subspan(offset - range->request.offset);
  const std::size_t count = std::min(rest.size(), out.size());
  copy_bytes(rest.first(count), out.data());
  return count;
}

}  // namespace stoker
