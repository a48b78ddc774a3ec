#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "stoker/export.hpp"

struct CUstream_st;

namespace stoker {

/// A `cudaStream_t`, named without CUDA's headers. Null is the legacy default stream.
using Stream = CUstream_st*;

/// Where batches are delivered: `"auto"`, `"cpu"`, `"cuda"` or `"cuda:N"`.
class STOKER_API Device {
 public:
  enum class Type : std::uint8_t { automatic, cpu, cuda };

  /// `auto`: a GPU if there is one, else the CPU. A GPU that cannot be used is a `DeviceError`.
  constexpr Device() = default;

  /// Throws `PipelineError` for any other text than the four forms above.
  Device(std::string_view text);
  Device(const char* text) : Device(std::string_view(text)) {}
  Device(const std::string& text) : Device(std::string_view(text)) {}

  static constexpr Device cpu() { return {Type::cpu, -1}; }

  /// Without an index: the shard's local GPU, or else the calling thread's current one.
  static constexpr Device cuda(int index = -1) { return {Type::cuda, index}; }

  [[nodiscard]] constexpr Type type() const { return type_; }
  [[nodiscard]] constexpr bool is_cuda() const { return type_ == Type::cuda; }

  /// The CUDA ordinal among the visible devices, or -1.
  [[nodiscard]] constexpr int index() const { return index_; }

  [[nodiscard]] std::string to_string() const;

  friend constexpr bool operator==(Device, Device) = default;

 private:
  constexpr Device(Type type, int index) : type_(type), index_(index) {}

  Type type_ = Type::automatic;
  int index_ = -1;
};

}  // namespace stoker
