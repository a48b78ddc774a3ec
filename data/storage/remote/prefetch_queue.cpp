#include "data/storage/remote/prefetch_queue.hpp"

#include <algorithm>
#include <utility>

namespace stoker {
namespace {

/// A sample's columns may lie in several files, and then their ranges come in turn.
constexpr std::size_t kJoinedWithLast = 16;

/// While a server is down, forecasts still come. The oldest have been read by then.
constexpr std::size_t kMostForecasts = 1 << 16;

}  // namespace

bool PrefetchQueue::join(Request& joined, const Request& range) {
  const std::uint64_t begin = std::min(joined.offset, range.offset);
  const std::uint64_t end = std::max(joined.offset + joined.size, range.offset + range.size);
  if (end - begin > joined.size + range.size + kLongestGap ||
      begin / kLongestRequest != (end - 1) / kLongestRequest || joined.listed != range.listed ||
      joined.url != range.url) {
    return false;
  }
  joined.offset = begin;
  joined.size = end - begin;
  return true;
}

void PrefetchQueue::add(Prefetch prefetch, double now) {
  std::deque<Queued>& queue = prefetch.is_forecast ? later_ : soon_;
  for (std::size_t back = 1; prefetch.may_join && back <= std::min(queue.size(), kJoinedWithLast);
       ++back) {
    Queued& earlier = queue[queue.size() - back];
    if (earlier.prefetch.may_join && join(earlier.prefetch.request, prefetch.request)) {
      earlier.grown = now;
      return;
    }
  }
  queue.push_back({std::move(prefetch), now});
  if (later_.size() > kMostForecasts) later_.pop_front();
}

std::optional<Prefetch> PrefetchQueue::take(double now, bool with_forecasts) {
  std::deque<Queued>& queue = soon_.empty() && with_forecasts ? later_ : soon_;
  if (queue.empty() || now < queue.front().grown + kJoiningSeconds) return std::nullopt;
  Prefetch next = std::move(queue.front().prefetch);
  queue.pop_front();
  return next;
}

}  // namespace stoker
