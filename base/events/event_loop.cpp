#include "base/events/event_loop.hpp"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <cerrno>
#include <chrono>
#include <utility>

#include "base/system/descriptor.hpp"

namespace stoker {

namespace asio = boost::asio;
using ErrorCode = boost::system::error_code;

EventLoop::EventLoop() : context_(std::make_unique<asio::io_context>(1)) {
  try {
    const asio::steady_timer first_use(*context_);  // Asio opens its descriptors here.
  } catch (const boost::system::system_error& error) {
    errno = error.code().value();
    fail_system_call("start an event loop");
  }
}

EventLoop::~EventLoop() = default;

void EventLoop::run() {
  const auto work = asio::make_work_guard(*context_);
  context_->run();
}

void EventLoop::post(std::function<void()> callback) { asio::post(*context_, std::move(callback)); }

void EventLoop::stop() { context_->stop(); }

// Asio may already have queued a handler when its owner goes, so handlers share the state.
struct Watch::State {
  asio::posix::stream_descriptor descriptor;
  std::function<void()> callback;
};

Watch::Watch(EventLoop& loop, int fd, std::function<void()> callback)
    : state_(std::make_shared<State>(
          State{asio::posix::stream_descriptor(loop.context(), fd), std::move(callback)})) {
  wait(state_);
}

Watch::~Watch() { state_->descriptor.release(); }

void Watch::when_writable(std::function<void()> callback) {
  state_->descriptor.async_wait(asio::posix::descriptor_base::wait_write,
                                [state = state_, callback = std::move(callback)](ErrorCode error) {
                                  if (!error && state->descriptor.is_open()) callback();
                                });
}

// NOLINTBEGIN(misc-no-recursion): the handler runs later, from the loop.
void Watch::wait(const std::shared_ptr<State>& state) {
  state->descriptor.async_wait(asio::posix::descriptor_base::wait_read, [state](ErrorCode error) {
    if (error || !state->descriptor.is_open()) return;
    state->callback();
    if (state->descriptor.is_open()) wait(state);
  });
}
// NOLINTEND(misc-no-recursion)

struct Timer::State {
  asio::steady_timer timer;
  std::function<void()> callback;
  bool armed = false;
};

Timer::Timer(EventLoop& loop, std::function<void()> callback)
    : state_(
          std::make_shared<State>(State{asio::steady_timer(loop.context()), std::move(callback)})) {
}

Timer::~Timer() = default;

void Timer::fire_within(double seconds) {
  const auto deadline =
      std::chrono::steady_clock::now() +
      std::chrono::duration_cast<std::chrono::nanoseconds>(std::chrono::duration<double>(seconds));
  if (state_->armed && state_->timer.expiry() <= deadline) return;
  state_->armed = true;
  state_->timer.expires_at(deadline);
  state_->timer.async_wait([weak = std::weak_ptr(state_)](ErrorCode error) {
    const auto state = weak.lock();
    if (!error && state && std::exchange(state->armed, false)) state->callback();
  });
}

bool Timer::armed() const { return state_->armed; }

}  // namespace stoker
