#pragma once

// A loader whose GPU decodes, against one whose workers do, on the fake device or a real one.

#include "tests/gpu_collate/fake_rig.hpp"
#include "tests/support/catch.hpp"

namespace test {

enum class On : std::uint8_t { fake, cuda };

struct Loaded {
  std::vector<Seen> batches;
  st::Stats stats;
};

inline Loaded load_on(On device, const st::Pipeline& pipeline, st::Options options) {
  if (device == On::cuda) {
    options.device = "cuda";
    st::Loader loader(pipeline, options);
    return {load(loader), loader.stats()};
  }
  FakeRig rig(pipeline, options, {.seed = 1});
  Loaded loaded{load(*rig.loader, 0, 1, rig.stream.get()), rig.loader->stats()};
  rig.finish();
  CHECK(rig.device->faults() == 0);
  return loaded;
}

/// Requires the same batches from the CPU back end, from workers that decode for the GPU, and from
/// the GPU's decoders. Returns the statistics of the last run.
inline st::Stats compare(On device, const st::Pipeline& pipeline,
                         st::Options options = {.workers = 4}) {
  options.decode = st::DecodeMode::workers;
  const Loaded expected = load_on(device, pipeline, options);
  options.decode = st::DecodeMode::gpu;
  const Loaded found = load_on(device, pipeline, options);
  REQUIRE(found.batches.size() == expected.batches.size());
  for (std::size_t step = 0; step < found.batches.size(); ++step) {
    INFO("step " << step);
    REQUIRE(found.batches[step] == expected.batches[step]);
  }
  st::Loader on_cpu(pipeline, {.workers = 4, .device = "cpu"});
  CHECK((load(on_cpu) == found.batches));
  CHECK(expected.stats.gpu_images == 0);
  CHECK(found.stats.bad_samples == expected.stats.bad_samples);
  return found.stats;
}

}  // namespace test
