#pragma once

#include <deque>

#include "loader/session/session.hpp"
#include "tests/gpu_collate/fake_device.hpp"
#include "tests/gpu_collate/fake_machine.hpp"
#include "tests/loader/samples.hpp"

namespace test {

/// A loader on a fake device, and a user whose kernels read each batch whenever the device likes.
struct FakeRig {
  FakeRig(const st::Pipeline& pipeline, const st::Options& options,
          FakeDevice::Settings settings = {}, int cores = 4)
      : device(std::make_shared<FakeDevice>(std::move(settings))),
        stream(device->make_stream()),
        loader(std::in_place,
               st::Loader::Session::make(
                   pipeline, options, [this](auto&&...) { return device; }, with_cores(cores))) {}

  void consume(const st::Batch& batch) { consume(batch, stream.get()); }

  void consume(const st::Batch& batch, st::Stream on) {
    Seen& into = seen.emplace_back(Seen{batch.index(), {}});
    std::vector<std::string> fields = batch.fields();
    std::erase_if(fields, [&](const std::string& field) { return batch.has_number(field); });
    for (const std::string& field : fields) into.tensors.emplace_back(batch[field].size_bytes());
    for (std::size_t i = 0; i < into.tensors.size(); ++i) {
      device->read_later(batch[fields[i]].data(), into.tensors[i], on);
    }
  }

  st::Epoch epoch(int number) { return loader.value().epoch(number, stream.get()); }

  /// Ends the loader while the user's kernels may still be queued, and returns what they saw.
  std::vector<Seen> finish() {
    loader.reset();
    device->synchronize(stream.get());
    return {seen.begin(), seen.end()};
  }

  std::vector<Seen> run(int epochs) {
    for (int number = 0; number < epochs; ++number) {
      for (const st::Batch& batch : epoch(number)) consume(batch);
    }
    return finish();
  }

  std::shared_ptr<FakeDevice> device;
  FakeDevice::Owned<CUstream_st> stream;
  std::deque<Seen> seen;
  std::optional<st::Loader> loader;
};

}  // namespace test
