#pragma once

#include <future>
#include <thread>

#include "loader/session/choose_gpu.hpp"
#include "loader/session/engine.hpp"

namespace stoker {

/// The one long-lived thread of a loader, which spawns the workers and runs the engine. Whatever
/// goes wrong on it ends the workers, and is put in the mailbox.
class LoaderThread {
 public:
  /// The workers exist when this returns, and no CUDA call has been made.
  LoaderThread(Mailbox& mailbox, const PipelineSpec& spec, const Settings& settings,
               Stopwatch clock);
  LoaderThread(const LoaderThread&) = delete;
  LoaderThread& operator=(const LoaderThread&) = delete;
  ~LoaderThread();

  /// Runs an action on the thread, unless the engine has failed.
  void post(std::function<void(Engine&)> action);

 private:
  EventLoop loop_;
  Engine* engine_ = nullptr;
  std::thread thread_;
};

}  // namespace stoker
