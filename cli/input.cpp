#include "cli/input.hpp"

#include <fmt/format.h>

#include <string>
#include <tuple>

#include "cli/signals.hpp"
#include "stoker/stoker.hpp"

namespace stoker::cli {

Pipeline open_pipeline(const std::filesystem::path& argument) {
  std::error_code ignored;
  const bool is_url =
      argument.native().find("://") != std::string::npos;  // The source gives the better error.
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

}  // namespace stoker::cli
