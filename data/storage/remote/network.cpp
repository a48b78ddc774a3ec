#include "data/storage/remote/network.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "base/system/blocked_signals.hpp"
#include "data/storage/remote/network_wait.hpp"
#include "data/storage/storage_guard.hpp"

namespace stoker {
namespace {

// The bytes that may be in flight. Every worker has forecasts, but only one lists the data.
constexpr std::uint64_t kForecastBytes = std::uint64_t{32} << 20;
constexpr std::uint64_t kPrefetchBytes = std::uint64_t{128} << 20;

constexpr unsigned kMostNetworkThreads = 8;
constexpr std::uint64_t kLeastForHelper = 512 << 10;

constexpr long kIdleConnections = 96;

// In milliseconds.
constexpr int kPollForQueue = 1;
constexpr int kPollForTimers = 10;
constexpr int kPollWhenIdle = 3'600'000;

std::atomic<Network*> network_of_process = nullptr;

}  // namespace

// A forked child has its parent's object but not its thread, so it makes its own.
Network& Network::of_process() {
  static std::mutex starting;
  const auto is_ours = [](const Network* network) {
    return network != nullptr && network->process_ == ::getpid();
  };
  if (Network* const network = network_of_process; is_ours(network)) return *network;
  const std::scoped_lock lock(starting);
  if (!is_ours(network_of_process)) {
    network_of_process = new Network;
    // The thread must be gone before OpenSSL frees its tables, which it asked to do before this.
    std::atexit([] { network_of_process.load()->stop(); });
  }
  return *network_of_process;
}

Network::Network() : shared_{libcurl().multi_init()}, process_(::getpid()) {
  if (shared_.multi == nullptr) throw std::bad_alloc();
  libcurl().multi_setopt(shared_.multi, CURLMOPT_MAXCONNECTS, kIdleConnections);
  const BlockedSignals blocked;
  thread_ = std::thread([this] { run(); });
}

void Network::stop() {
  if (process_ != ::getpid() || is_stopping_.exchange(true)) return;
  libcurl().multi_wakeup(shared_.multi);
  thread_.join();
  const std::scoped_lock lock(mutex_);
  for (const auto& [number, helper] : helpers_) helper->stop();
}

std::future<Reply> Network::send(Request request) {
  const auto promise = std::make_shared<std::promise<Reply>>();
  std::future<Reply> future = promise->get_future();
  {
    const std::scoped_lock lock(mutex_);
    inbox_.emplace_back(
        std::move(request), [promise](Reply reply, const std::exception_ptr& fault) {
          fault ? promise->set_exception(fault) : promise->set_value(std::move(reply));
        });
  }
  libcurl().multi_wakeup(shared_.multi);
  return future;
}

void Network::prefetch(Prefetch prefetch) {
  Network& thread = thread_for(prefetch.request);
  thread.enqueue(std::move(prefetch));
}

// A thread that started in a confined process might not be able to read certificates.
Network& Network::thread_for(const Request& range) {
  if (!range.is_in_listing || range.size < kLeastForHelper || is_confined()) return *this;
  static const unsigned threads =
      std::clamp(std::thread::hardware_concurrency() / 2, 2U, kMostNetworkThreads);
  const std::size_t number =
      (std::hash<std::string>()(range.url) + (range.offset / PrefetchQueue::kLongestRequest)) %
      threads;
  const std::scoped_lock lock(mutex_);
  if (number == 0 || is_stopping_) return *this;
  try {
    if (!helpers_.contains(number)) helpers_.emplace(number, new Network);
  } catch (const std::system_error&) {
    return *this;
  }
  return *helpers_[number];
}

void Network::enqueue(Prefetch prefetch) {
  std::unique_lock lock(mutex_);
  const bool was_empty = queue_.empty();
  queue_.add(std::move(prefetch), shared_.clock.seconds());
  lock.unlock();
  if (was_empty) libcurl().multi_wakeup(shared_.multi);
}

void Network::drop_forecasts() {
  if (network_of_process == nullptr) return;
  Network& network = of_process();
  const std::scoped_lock lock(network.mutex_);
  network.queue_.drop_forecasts();
}

void Network::run() {
  while (!is_stopping_) {
    take_work();
    int running = 0;
    libcurl().multi_perform(shared_.multi, &running);
    const bool any_ended = end_calls();
    // Only now, or a pause of this thread would hedge requests whose answers are here already.
    for (Transfer& transfer : transfers_) transfer.advance();
    if (transfers_.remove_if([](const Transfer& one) { return one.is_finished(); }) > 0 ||
        any_ended) {
      continue;
    }
    const bool has_room = has_queue_ && prefetches_ < shared_.pacing.window();
    libcurl().multi_poll(shared_.multi, nullptr, 0,
                         has_room             ? kPollForQueue
                         : transfers_.empty() ? kPollWhenIdle
                                              : kPollForTimers,
                         nullptr);
  }
}

void Network::take_work() {
  std::unique_lock lock(mutex_);
  for (auto& [request, finish] : std::exchange(inbox_, {})) {
    transfers_.emplace_back(shared_, std::move(request), std::move(finish));
  }
  while (inbox_.empty() && prefetches_ < shared_.pacing.window() &&
         prefetch_bytes_ < kPrefetchBytes) {
    std::optional<Prefetch> next =
        queue_.take(shared_.clock.seconds(), /*with_forecasts=*/prefetch_bytes_ < kForecastBytes);
    if (!next) break;
    lock.unlock();
    for (Prefetch::Part& part : next->begin(next->request)) start(std::move(part));
    lock.lock();
  }
  has_queue_ = !queue_.empty();
}

void Network::start(Prefetch::Part part) {
  const std::uint64_t size = part.request.size;
  ++prefetches_;
  prefetch_bytes_ += size;
  transfers_.emplace_back(
      shared_, std::move(part.request),
      [this, size, finish = std::move(part.finish)](Reply reply, const std::exception_ptr& fault) {
        --prefetches_;
        prefetch_bytes_ -= size;
        finish(std::move(reply), fault);
      });
}

// Ending one call may remove another's handle, and libcurl then drops that one's message.
bool Network::end_calls() const {
  bool any = false;
  int left = 0;
  while (const CURLMsg* const message = libcurl().multi_info_read(shared_.multi, &left)) {
    void* owner = nullptr;
    libcurl().easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &owner);
    static_cast<Transfer*>(owner)->on_end(message->easy_handle, message->data.result);
    any = true;
  }
  return any;
}

Reply await_reply(std::future<Reply> reply) {
  NetworkWait::until(
      [&] { return reply.wait_for(std::chrono::milliseconds(20)) == std::future_status::ready; });
  return reply.get();
}

}  // namespace stoker
