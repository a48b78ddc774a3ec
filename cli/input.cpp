#include "cli/input.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <string>
#include <tuple>

#include "cli/signals.hpp"
#include "stoker/stoker.hpp"

namespace stoker::cli {
namespace {

/// With `rollover` an epoch may be empty and a later one not; otherwise they are all alike.
void require_rollover(const Loader& loader, const Pipeline& pipeline) {
  const auto spec = nlohmann::json::parse(pipeline.to_json());
  if (spec.at("last_batch") == "rollover" && loader.samples() > 0) return;
  const bool by_tokens = spec.contains("batch_tokens");
  throw PipelineError(fmt::format(
      "there is no batch: {} samples do not fill a batch of {} on every rank (lower {}, "
      "or set last_batch to \"keep\")",
      loader.samples(),
      by_tokens ? spec.at("batch_tokens").at("max").dump() + " tokens"
                : spec.at("batch_size").dump(),
      by_tokens ? "batch_tokens.max" : "batch_size"));
}

}  // namespace

Pipeline open_pipeline(const std::filesystem::path& argument) {
  std::error_code ignored;
  const bool is_url =
      argument.native().find("://") != std::string::npos;  // The source says why not.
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

void take_batches(Loader& loader, const Pipeline& pipeline,
                  const std::function<bool(const Batch&)>& take) {
  bool has_batches = false;
  for (std::int64_t epoch = 0;; ++epoch) {
    throw_if_stopped();
    for (const Batch& batch : loader.epoch(epoch)) {
      has_batches = true;
      if (!take(batch)) return;
      throw_if_stopped();
    }
    if (epoch == 0 && !has_batches) require_rollover(loader, pipeline);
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
