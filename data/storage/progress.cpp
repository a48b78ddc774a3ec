#include "data/storage/progress.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "base/math/random.hpp"
#include "base/system/log.hpp"
#include "base/system/spill.hpp"
#include "base/text/text.hpp"
#include "data/storage/remote/listing_memory.hpp"
#include "data/storage/remote/network_wait.hpp"

namespace stoker {
namespace {

constexpr double kReportSeconds = 5;
constexpr unsigned kMostThreads = 16;
constexpr std::chrono::milliseconds kPollInterval{5};

using Work = std::function<void(std::size_t, const Advance&)>;

struct Cancelled : std::exception {};

/// The threads of one call of `in_parallel`.
class WorkThreads {
 public:
  WorkThreads(std::size_t count, const Work& work) : count_(count), work_(work) {}
  WorkThreads(const WorkThreads&) = delete;
  WorkThreads& operator=(const WorkThreads&) = delete;
  ~WorkThreads() {
    cancelled_ = true;
    for (std::thread& thread : threads_) thread.join();
  }

  /// False if the system allows no thread.
  bool start() {
    // More than there are cores, since they mostly wait for storage.
    const bool is_remote = network_rules_.listing && network_rules_.listing->has_requests();
    const std::size_t most =
        is_remote ? kMostThreads
                  : std::clamp(2 * std::thread::hardware_concurrency(), 4U, kMostThreads);
    try {
      while (threads_.size() < std::min(most, count_)) threads_.emplace_back([this] { run(); });
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer will do
    }
    return !threads_.empty();
  }

  void wait(const Advance& advance) {
    for (bool done = false; !done;) {
      {
        std::unique_lock lock(mutex_);
        done = changed_.wait_for(lock, kPollInterval, [&] { return ended_ == threads_.size(); });
      }
      if (moved_.exchange(false)) advance(bytes_.exchange(0));
    }
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  void run() {
    const Advance advance = [this](std::uint64_t bytes) {
      bytes_ += bytes;
      moved_ = true;
      if (cancelled_) throw Cancelled();
    };
    NetworkWait::Rules rules = network_rules_;
    rules.alive = [&] { advance(0); };
    const NetworkWait wait(std::move(rules));
    std::exception_ptr failure;
    try {
      for (std::size_t taken = next_++; taken < count_; taken = next_++) {
        advance(0);
        work_((first_ + taken) % count_, advance);
      }
    } catch (...) {
      failure = std::current_exception();
    }
    const std::scoped_lock lock(mutex_);
    if (failure && !cancelled_.exchange(true)) failure_ = failure;
    ++ended_;
    changed_.notify_one();
  }

  std::size_t count_;
  const Work& work_;
  NetworkWait::Rules network_rules_ = NetworkWait::rules();

  /// Ranks that start at different files share the work through the cache, instead of queueing.
  std::size_t first_ = mix(static_cast<std::uint64_t>(::getpid())) % count_;

  std::atomic<std::size_t> next_ = 0;
  std::atomic<std::uint64_t> bytes_ = 0;
  std::atomic<bool> moved_ = false;
  std::atomic<bool> cancelled_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t ended_ = 0;
  std::exception_ptr failure_;
  std::vector<std::thread> threads_;
};

}  // namespace

Progress::Progress(std::string what, const std::function<void()>& alive)
    : what_(std::move(what)), alive_(alive) {}

void Progress::add(std::uint64_t bytes) {
  alive_();
  release_spilled_pages();
  done_ += bytes;
  if (watch_.seconds() < next_report_) return;
  next_report_ = watch_.seconds() + kReportSeconds;
  reported_ = true;
  log::info(total_ == 0 ? "indexing " + what_
                        : fmt::format("indexing {}: {} of {}", what_,
                                      format_bytes(std::min(done_, total_)), format_bytes(total_)));
}

void Progress::finish(std::size_t samples) const {
  if (reported_)
    log::info(fmt::format("indexed {} samples in {:.0f} s", samples, watch_.seconds()));
}

void in_parallel(std::size_t count, const Advance& advance, const Work& work) {
  if (count > 1) {
    WorkThreads threads(count, work);
    if (threads.start()) {
      threads.wait(advance);
      return;
    }
  }
  for (std::size_t i = 0; i < count; ++i) work(i, advance);
}

}  // namespace stoker
