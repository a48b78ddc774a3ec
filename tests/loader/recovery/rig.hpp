#pragma once

#include <memory>

#include "tests/loader/recovery/digest.hpp"
#include "tests/loader/recovery/orders.hpp"
#include "tests/loader/recovery/processes.hpp"
#include "tests/support/scratch.hpp"

namespace test {

/// How the images get to the workers.
enum class From : std::uint8_t { folder, lanes, drawn };

/// A small image folder, and probed workers to load it. One rig at a time.
class Rig {
 public:
  static constexpr int kSamples = 62;
  static constexpr int kBatchSize = 6;

  /// Images are cropped at random to this size, and become float32. Some JPEGs are damaged, so
  /// that the GPU rejects them. `with_large` makes the last one too large for a slot.
  explicit Rig(int size = 32, bool with_large = false, From from = From::folder);

  [[nodiscard]] const ScratchFolder& folder() const { return folder_; }
  [[nodiscard]] const stoker::Pipeline& pipeline() const { return pipeline_; }
  [[nodiscard]] Orders& orders() const { return *orders_; }

  /// For the CPU and the smallest rings. A loader that hangs throws Interrupted.
  [[nodiscard]] static stoker::Options options(int workers, double timeout = 120);

  /// Adds what a drawn stream needs, which serves only one loader.
  [[nodiscard]] stoker::Options with_items(stoker::Options options) const;

  /// An epoch as it comes with no worker process at all, or with the one that lanes need.
  [[nodiscard]] Digests calm(std::int64_t epoch = 0) const;

  void set_trap(stoker::Stage stage, int signal, int passes = 0) const;
  [[nodiscard]] pid_t wait_for_victim() const;

 private:
  ScratchFolder folder_;
  From from_;
  stoker::Pipeline pipeline_;
  std::shared_ptr<Orders> orders_;
};

}  // namespace test
