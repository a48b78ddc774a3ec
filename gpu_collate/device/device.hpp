#pragma once

// The seam to one GPU. CUDA implements it, and so does a fake in the tests.

#include <cstddef>
#include <functional>
#include <memory>
#include <source_location>
#include <variant>

#include "base/tensor/buffer.hpp"
#include "gpu_collate/collate/work.hpp"
#include "stoker/device.hpp"

struct CUevent_st;

namespace stoker::gpu {

using Event = CUevent_st*;
using Work = std::variant<DecodeWork, ImageWork, EffectWork, CopyWork, MoveWork, MixWork>;

/// Owns something of a device's, and must go before the device does.
template <class T>
using Owned = std::unique_ptr<T, std::function<void(T*)>>;

/// Any thread may call it, and no call changes that thread's current device or disturbs a graph
/// capture. Faults throw DeviceError. `wait` and `done` are told their call site, so that a test
/// can disable each in turn and prove that it is needed.
class Device {
 public:
  using Site = std::source_location;

  virtual ~Device() = default;

  [[nodiscard]] virtual int ordinal() const = 0;

  // These may wait for the whole device, so they are for setting up and closing down.
  virtual Owned<std::uint8_t> allocate(std::size_t bytes) = 0;
  virtual Owned<std::uint8_t> allocate_pinned(std::size_t bytes) = 0;

  /// Null if this memory cannot be pinned. It may be mapped read-only.
  virtual Owned<std::uint8_t> pin(MutableBytes memory) = 0;

  /// It does not synchronise with the legacy default stream.
  virtual Owned<CUstream_st> make_stream() = 0;
  virtual Owned<CUevent_st> make_event(bool timed) = 0;

  // These queue work, and return at once if the host memory is pinned.
  virtual void copy(void* to, const void* from, std::size_t bytes, Stream stream) = 0;
  virtual void launch(const Work& work, Stream stream) = 0;
  virtual void record(Event event, Stream stream) = 0;

  /// Holds a stream until the event's latest record. An event never recorded holds nothing.
  virtual void wait(Stream stream, Event event, Site site = Site::current()) = 0;

  virtual bool done(Event event, Site site = Site::current()) = 0;
  virtual double seconds_between(Event earlier, Event later) = 0;
  virtual bool capturing(Stream stream) = 0;

  // These make the calling thread wait.
  virtual void synchronize(Stream stream) = 0;
  virtual void synchronize(Event event) = 0;
};

}  // namespace stoker::gpu
