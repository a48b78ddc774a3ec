#include "python/worker/heartbeat.hpp"

#include <utility>

namespace stoker::python {
namespace {

constexpr std::chrono::milliseconds kBeatPeriod{5};
constexpr std::chrono::minutes kLongestSpan{10};

}  // namespace

Heartbeat::Heartbeat(std::function<void()> beat)
    : beat_(std::move(beat)), thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Heartbeat::begin() {
  const std::scoped_lock lock(mutex_);
  if (depth_++ == 0) deadline_ = std::chrono::steady_clock::now() + kLongestSpan;
  changed_.notify_one();
}

void Heartbeat::end() {
  const std::scoped_lock lock(mutex_);
  --depth_;
}

void Heartbeat::beat() {
  const std::scoped_lock lock(mutex_);
  beat_();
}

void Heartbeat::run(const std::stop_token& stop) {
  const auto wanted = [this] { return depth_ > 0 && std::chrono::steady_clock::now() < deadline_; };
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, wanted) && !stop.stop_requested()) {
    // Sleep first, so that a short span gets no beat. An endless loop of failing imports then still
    // counts as a hang.
    const auto span = deadline_;
    changed_.wait_for(lock, stop, kBeatPeriod, [] { return false; });
    if (depth_ > 0 && deadline_ == span) beat_();
  }
}

}  // namespace stoker::python
