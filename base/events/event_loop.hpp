#pragma once

#include <functional>
#include <memory>

namespace boost::asio {
class io_context;  // NOLINT(readability-identifier-naming)
}

namespace stoker {

/// One thread's Asio loop. Its watches and timers are used on that thread, and end before it does.
class EventLoop {
 public:
  EventLoop();
  ~EventLoop();

  /// Runs callbacks until `stop`. What one of them throws comes out of here.
  void run();

  // From any thread.
  void post(std::function<void()> callback);
  void stop();

  boost::asio::io_context& context() { return *context_; }

 private:
  std::unique_ptr<boost::asio::io_context> context_;
};

/// Calls back whenever a descriptor is readable, and now and then when it is not: Asio can give a
/// new watch an event that it had fetched for one that has gone. It may be destroyed by its own
/// callback, and must be before the descriptor is closed.
class Watch {
 public:
  Watch(EventLoop& loop, int fd, std::function<void()> callback);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  /// Calls back once, when the descriptor can be written, unless the watch has gone by then.
  void when_writable(std::function<void()> callback);

 private:
  struct State;
  static void wait(const std::shared_ptr<State>& state);

  std::shared_ptr<State> state_;
};

class Timer {
 public:
  Timer(EventLoop& loop, std::function<void()> callback);
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer();

  /// Calls back once, after this long, or sooner if it was already going to.
  void fire_within(double seconds);

  [[nodiscard]] bool armed() const;

 private:
  struct State;

  std::shared_ptr<State> state_;
};

}  // namespace stoker
