#pragma once

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "gpu_collate/device/device.hpp"

namespace test {

/// A GPU in host memory. It runs queued work as late or as early as CUDA's rules allow, in an order
/// drawn from a seed, poisons memory when it is taken and freed, and counts every access outside
/// it.
class FakeDevice final : public stoker::gpu::Device {
 public:
  template <class T>
  using Owned = stoker::gpu::Owned<T>;
  using Event = stoker::gpu::Event;
  using Stream = stoker::Stream;

  struct Settings {
    unsigned seed = 0;
    bool pins = true;

    /// One of `sites()`, at which `wait` does nothing and `done` says yes.
    std::string disabled{};

    /// The device's clock moves only when a launch runs, and then by this much.
    double seconds_per_launch = 0;
  };

  explicit FakeDevice(Settings settings)
      : settings_(std::move(settings)), random_(settings_.seed) {}

  /// Queues a user's kernel that copies device memory to the host.
  void read_later(const void* from, std::vector<std::byte>& to, Stream stream);

  /// A stream that is paused first runs what it can of the work so far, and then nothing.
  void pause(Stream stream, bool paused);
  void capture(Stream stream, bool capturing);

  /// The places that have called `wait` or `done`.
  [[nodiscard]] std::set<std::string> sites() const;
  [[nodiscard]] int faults() const;
  [[nodiscard]] int allocations() const;
  [[nodiscard]] std::size_t live_allocations() const;

  [[nodiscard]] int ordinal() const override { return 0; }
  Owned<std::uint8_t> allocate(std::size_t bytes) override;
  Owned<std::uint8_t> allocate_pinned(std::size_t bytes) override { return allocate(bytes); }
  Owned<std::uint8_t> pin(stoker::MutableBytes memory) override;
  Owned<CUstream_st> make_stream() override;
  Owned<CUevent_st> make_event(bool timed) override;
  void copy(void* to, const void* from, std::size_t bytes, Stream stream) override;
  void launch(const stoker::gpu::Work& work, Stream stream) override;
  void record(Event event, Stream stream) override;
  void wait(Stream stream, Event event, Site site) override;
  bool done(Event event, Site site) override;
  double seconds_between(Event earlier, Event later) override;
  bool capturing(Stream stream) override;
  void synchronize(Stream stream) override;
  void synchronize(Event event) override;

 private:
  /// The time at which a record of an event was reached; none until then.
  using Mark = std::shared_ptr<std::optional<double>>;

  struct Operation {
    Mark after;
    std::function<void()> run;
  };

  struct Queue {
    std::deque<Operation> operations;
    bool paused = false;
    bool capturing = false;
  };

  bool is_disabled(const Site& site);
  void enqueue(Stream stream, Operation operation);
  static bool step(Queue& queue);
  void run_until(const std::function<bool()>& reached);
  bool accessible(const void* at, std::size_t bytes);
  template <class Stages, class Owns>
  void decode(const stoker::gpu::DecodeWork& work, const Owns& owns_its_memory);
  void run(const stoker::gpu::DecodeWork& work);
  void run(const stoker::gpu::ImageWork& work);
  void run(const stoker::gpu::EffectWork& work);
  void run(const stoker::gpu::MixWork& work);
  void run(const stoker::gpu::CopyWork& work);
  void run(const stoker::gpu::MoveWork& work);

  Settings settings_;
  mutable std::mutex mutex_;
  std::mt19937 random_;
  std::deque<Queue> queues_;
  std::deque<Mark> events_;
  std::vector<Queue*> priority_;
  std::map<const std::uint8_t*, std::size_t> memory_;
  std::set<std::string> sites_;
  double now_ = 0;
  int faults_ = 0;
  int allocations_ = 0;
};

}  // namespace test
