#include "tests/loader/recovery/target.hpp"

#include "loader/session/session.hpp"
#include "tests/gpu_collate/fake_device.hpp"
#include "tests/gpu_collate/fake_machine.hpp"

namespace test {

namespace st = stoker;

/// The fake device, and the streams that loaders have made on it.
class Target::Fake final : public st::gpu::Device {
 public:
  template <class T>
  using Owned = st::gpu::Owned<T>;
  using Event = st::gpu::Event;
  using Stream = st::Stream;

  explicit Fake(unsigned seed) : device({.seed = seed}), users_stream(device.make_stream()) {}

  Owned<CUstream_st> make_stream() override {
    auto stream = device.make_stream();
    loaders_streams.push_back(stream.get());
    return stream;
  }

  [[nodiscard]] int ordinal() const override { return device.ordinal(); }
  Owned<std::uint8_t> allocate(std::size_t bytes) override { return device.allocate(bytes); }
  Owned<std::uint8_t> allocate_pinned(std::size_t bytes) override {
    return device.allocate_pinned(bytes);
  }
  Owned<std::uint8_t> pin(st::MutableBytes memory) override { return device.pin(memory); }
  Owned<CUevent_st> make_event(bool timed) override { return device.make_event(timed); }
  void copy(void* to, const void* from, std::size_t bytes, Stream stream) override {
    device.copy(to, from, bytes, stream);
  }
  void launch(const st::gpu::Work& work, Stream stream) override { device.launch(work, stream); }
  void record(Event event, Stream stream) override { device.record(event, stream); }
  void wait(Stream stream, Event event, Site site) override { device.wait(stream, event, site); }
  bool done(Event event, Site site) override { return device.done(event, site); }
  double seconds_between(Event earlier, Event later) override {
    return device.seconds_between(earlier, later);
  }
  bool capturing(Stream stream) override { return device.capturing(stream); }
  void synchronize(Stream stream) override { device.synchronize(stream); }
  void synchronize(Event event) override { device.synchronize(event); }

  FakeDevice device;
  Owned<CUstream_st> users_stream;
  std::vector<Stream> loaders_streams;
};

Target::Target(On kind, unsigned seed)
    : kind_(kind), fake_(kind == On::fake ? std::make_shared<Fake>(seed) : nullptr) {}

Target::~Target() = default;

st::Loader Target::open(const st::Pipeline& pipeline, st::Options options) const {
  options.device = kind_ == On::cpu ? "cpu" : kind_ == On::cuda ? "cuda" : "auto";
  options.gpu_memory = std::size_t{64} << 20;
  if (!fake_) return st::Loader(pipeline, options);
  return st::Loader(st::Loader::Session::make(
      pipeline, options, [this](auto&&...) { return fake_; }, with_cores(4)));
}

st::Stream Target::stream() const { return fake_ ? fake_->users_stream.get() : nullptr; }

void Target::stall(bool stalled) const {
  for (st::Stream stream : fake_->loaders_streams) fake_->device.pause(stream, stalled);
}

int Target::faults() const { return fake_ ? fake_->device.faults() : 0; }

std::size_t Target::live_allocations() const {
  return fake_ ? fake_->device.live_allocations() : 0;
}

}  // namespace test
