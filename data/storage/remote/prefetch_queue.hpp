#pragma once

#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <optional>
#include <vector>

#include "data/storage/remote/request.hpp"

namespace stoker {

/// A range that will be read later.
struct Prefetch {
  struct Part {
    Request request;
    std::function<void(Reply, const std::exception_ptr&)> finish;
  };

  /// Called on the network's thread when the range's turn has come. It returns the requests that
  /// are still needed then. Neither it nor their `finish` may throw, or wait for the network.
  using Begin = std::function<std::vector<Part>(const Request&)>;

  Request request;
  Begin begin;

  /// It goes behind all that is not a forecast.
  bool is_forecast = false;

  /// Whether one `begin` can stand for its neighbours' too.
  bool may_join = false;
};

/// Holds prefetches in their order, and joins those that are neighbours in an object. It has no
/// threads, clocks or system calls; times are in seconds.
class PrefetchQueue {
 public:
  /// No range is joined across a multiple of this.
  static constexpr std::uint64_t kLongestRequest = std::uint64_t{4} << 20;

  /// A gap this long costs less than a request. It covers a tar's headers and small members.
  static constexpr std::uint64_t kLongestGap = 16 << 10;

  /// A range stays for this long after it has grown, since its neighbour may be about to come.
  static constexpr double kJoiningSeconds = 0.001;

  /// Joins `range` into `joined`, if they are neighbours in one version of one object.
  static bool join(Request& joined, const Request& range);

  void add(Prefetch prefetch, double now);
  std::optional<Prefetch> take(double now, bool with_forecasts);
  void drop_forecasts() { later_.clear(); }

  [[nodiscard]] bool empty() const { return soon_.empty() && later_.empty(); }

 private:
  struct Queued {
    Prefetch prefetch;
    double grown;
  };

  std::deque<Queued> soon_;
  std::deque<Queued> later_;
};

}  // namespace stoker
