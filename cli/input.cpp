#include "cli/input.hpp"
#include <fmt/format.h>
#include <unistd.h>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>
#include <string>
#include <tuple>
#include "stoker/errors.hpp"
#include "stoker/stoker.hpp"

namespace stoker::cli {
namespace {

// `timeout` and some launchers signal a process and then its group. That is one request, not two.
constexpr std::int64_t kSameRequestMilliseconds = 250;

std::atomic<int> first_signal = 0;
std::atomic<std::int64_t> first_signal_milliseconds = 0;

/// A write may begin just after the signal and then block. An alarm every second interrupts it.
void remind(int /*signal*/) { ::alarm(1); }

void on_signal(int signal) {
  timespec time{};
  ::clock_gettime(CLOCK_MONOTONIC, &time);
  const std::int64_t now = (time.tv_sec * 1000) + (time.tv_nsec / 1'000'000);
  std::int64_t first = 0;
  if (first_signal_milliseconds.compare_exchange_strong(first, now)) {
    first_signal = signal;
    remind(signal);
  } else if (now - first > kSameRequestMilliseconds) {
    ::_exit(exit_status_for(signal));
  }
}

}  // namespace

Pipeline open_pipeline(const std::filesystem::path& argument) {
  std::error_code ignored;
  const bool is_url =
      argument.native().find("://") != std::string::npos;  // The source gives the better error.
  if (is_url && argument.native().find_first_of("*{") < argument.native().find('?')) {
    throw PipelineError(
        "expected a pipeline file or an image folder, and this URL is a pattern (to read such "
        "files, name it as the source's path in a pipeline file)");
  }
  if (!is_url && !std::filesystem::is_directory(argument, ignored)) {
    try {
      return Pipeline::from_file(argument);
    } catch (const PipelineError& error) {
      if (argument.extension() == ".json" || !argument.has_extension()) throw;
      throw PipelineError(
          fmt::format("{} (expected a pipeline file or an image folder)", error.what()));
    }
  }
  return Pipeline(ImageFolder{.path = argument})
      .field("image", DecodeImage{}, RandomResizedCrop{.size = 224}, RandomFlip{},
             Normalize{.dtype = DType::bfloat16})
      .field("label")
      .shuffle()
      .seed(42)
      .batch(256, LastBatch::keep);
}

Options interruptible(Options options) {
  options.interrupt = [] { return stop_signal() != 0; };
  return options;
}

void take_batches(Loader& loader, const std::function<bool(const Batch&)>& take) {
  for (std::int64_t epoch = 0;; ++epoch) {
    throw_if_stopped();
    for (const Batch& batch : loader.epoch(epoch)) {
      if (!take(batch)) return;
      throw_if_stopped();
    }
  }
}

void wait_until_finished(const Batch& batch) {
  std::string smallest;
  for (const std::string& field : batch.fields()) {
    if (!batch.has_tensor(field) || !batch[field].device().is_cuda()) continue;
    if (smallest.empty() || batch[field].size_bytes() < batch[smallest].size_bytes()) {
      smallest = field;
    }
  }
  if (!smallest.empty()) std::ignore = batch.to_host(smallest);
}

void watch_signals() {
  // No SA_RESTART: a write to a pipe that nobody reads must return.
  struct sigaction action = {};
  action.sa_handler = on_signal;
  ::sigaction(SIGINT, &action, nullptr);
  ::sigaction(SIGTERM, &action, nullptr);
  action.sa_handler = remind;
  ::sigaction(SIGALRM, &action, nullptr);
  action.sa_handler = SIG_IGN;
  ::sigaction(SIGPIPE, &action, nullptr);
}

int stop_signal() { return first_signal; }

void throw_if_stopped() {
  if (stop_signal() != 0) throw Interrupted();
}

}  // namespace stoker::cli
