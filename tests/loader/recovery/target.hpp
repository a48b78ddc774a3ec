#pragma once

#include <cstdint>
#include <memory>

#include "stoker/stoker.hpp"

namespace test {

enum class On : std::uint8_t { cpu, fake, cuda };

/// Where a test's loaders put their batches. It must outlive them.
class Target {
 public:
  explicit Target(On kind, unsigned seed = 1);
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;
  ~Target();

  /// Overrides the device and the GPU memory in `options`.
  [[nodiscard]] stoker::Loader open(const stoker::Pipeline& pipeline,
                                    stoker::Options options) const;

  /// The stream to take batches on.
  [[nodiscard]] stoker::Stream stream() const;

  /// While the fake device is stalled, it copies nothing that a loader has queued.
  void stall(bool stalled) const;

  // Of the fake device, and 0 for any other.
  [[nodiscard]] int faults() const;
  [[nodiscard]] std::size_t live_allocations() const;

 private:
  class Fake;

  On kind_;
  std::shared_ptr<Fake> fake_;
};

}  // namespace test
