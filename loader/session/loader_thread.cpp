#include "loader/session/loader_thread.hpp"

#include <pthread.h>

#include "base/system/blocked_signals.hpp"

namespace stoker {

LoaderThread::LoaderThread(Mailbox& mailbox, const PipelineSpec& spec, const Settings& settings,
                           Stopwatch clock) {
  std::promise<void> spawned;
  const std::future<void> workers_exist = spawned.get_future();
  {
    const BlockedSignals blocked;
    thread_ = std::thread([&, clock, spawned = std::move(spawned)]() mutable {
      ::pthread_setname_np(::pthread_self(), "stoker-loader");
      // Workers inherit this.
      ::sched_setaffinity(0, sizeof(cpu_set_t), &settings.resources.affinity);
      try {
        Engine engine(loop_, mailbox, spec, settings, clock);
        engine_ = &engine;
        spawned.set_value();
        loop_.run();
      } catch (...) {  // If the promise is still open, the end of this lambda breaks it.
        mailbox.fail(std::current_exception());
      }
    });
  }
  workers_exist.wait();
}

LoaderThread::~LoaderThread() {
  loop_.stop();
  thread_.join();
}

// The loop runs only while the engine lives.
void LoaderThread::post(std::function<void(Engine&)> action) {
  loop_.post([this, action = std::move(action)] { action(*engine_); });
}

}  // namespace stoker
