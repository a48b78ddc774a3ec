#pragma once

#include <atomic>
#include <future>
#include <list>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "data/storage/remote/prefetch_queue.hpp"
#include "data/storage/remote/transfer.hpp"

namespace stoker {

/// The thread of a process that talks to servers, on libcurl's multi interface. Any thread may give
/// it work. A request that somebody waits for starts at once, and prefetches as there is room.
///
/// A listing may download whole shards, and only one worker lists. One thread could not receive and
/// cache them as fast as a server sends them, so it passes some on to helpers of the same kind.
class Network {
 public:
  /// Starts the thread on first use. Throws LastingFault without libcurl.
  static Network& of_process();

  std::future<Reply> send(Request request);
  void prefetch(Prefetch prefetch);

  /// Forgets the forecasts that have not begun.
  static void drop_forecasts();

 private:
  Network();

  Network& thread_for(const Request& range);
  void enqueue(Prefetch prefetch);

  void run();
  void take_work();
  void start(Prefetch::Part part);
  [[nodiscard]] bool end_calls() const;
  void stop();

  // The lock is for these three.
  std::mutex mutex_;
  std::map<std::size_t, Network*> helpers_;  ///< Never destroyed, and neither is this.
  std::vector<std::pair<Request, Transfer::Finish>> inbox_;
  PrefetchQueue queue_;

  Transfer::Shared shared_;
  std::list<Transfer> transfers_;
  std::size_t prefetches_ = 0;  ///< In flight.
  std::uint64_t prefetch_bytes_ = 0;
  bool has_queue_ = false;

  const pid_t process_;
  std::atomic<bool> is_stopping_ = false;
  std::thread thread_;
};

/// Waits as `NetworkWait` says, and then returns or throws what the future holds.
Reply await_reply(std::future<Reply> reply);

}  // namespace stoker
