// The option `decode`, in a whole loader on the fake device.

#include <thread>

#include "tests/gpu_collate/fake_rig.hpp"
#include "tests/gpu_collate/jpeg_fixtures.hpp"
#include "tests/gpu_collate/png_fixtures.hpp"
#include "tests/support/catch.hpp"

namespace test {
namespace {

st::Pipeline copies_of(const std::vector<std::uint8_t>& file, ScratchFolder& folder) {
  for (int i = 0; i < 12; ++i) folder.write(fmt::format("a/{}.jpg", i), file);
  return st::Pipeline(st::ImageFolder{.path = folder.path()})
      .field("image", st::DecodeImage{}, st::RandomResizedCrop{12})
      .batch(1);
}

/// Loads an epoch with `decode = auto` for a loop whose stream falls five batches behind, and
/// returns the GPU's share. The loader counts those batches as slack, so no clock is involved.
double gpu_share_with_slack(const std::vector<std::uint8_t>& file, int workers, int cores) {
  ScratchFolder folder;
  const st::Pipeline pipeline = copies_of(file, folder);
  FakeRig rig(pipeline, {.workers = workers, .prefetch = 4}, {}, cores);
  rig.device->pause(rig.stream.get(), true);
  for (const st::Batch& batch : rig.epoch(0)) {
    rig.consume(batch);
    if (batch.step() != 4) continue;
    // The eighth file is asked for when the third batch is dropped, which makes enough slack.
    while (rig.loader->stats().read_bytes < 8 * std::ssize(file)) std::this_thread::yield();
    rig.device->pause(rig.stream.get(), false);
  }
  const double share = rig.loader->stats().gpu_share();
  CHECK(rig.finish() == load_on_cpu(pipeline));
  return share;
}

TEST_CASE("workers decode the PNGs that they can keep up with") {
  const double share = gpu_share_with_slack(make_png({}), GENERATE(0, 1), /*cores=*/4);
  CHECK(share > 0);  // No batch was ready at the start.
  CHECK(share < 1);
}

TEST_CASE("the GPU decodes every JPEG, however slow the loop") {
  CHECK(gpu_share_with_slack(encode({}), GENERATE(0, 1), /*cores=*/4) == 1);
}

TEST_CASE("on two cores the GPU decodes every PNG, however slow the loop") {
  CHECK(gpu_share_with_slack(make_png({}), /*workers=*/1, /*cores=*/2) == 1);
}

TEST_CASE("jpeg is another name for decode") {
  ScratchFolder folder;
  const st::Pipeline pipeline = copies_of(make_png({}), folder);
  const auto gpu_share = [&](const st::Options& options) {
    FakeRig rig(pipeline, options);
    load(*rig.loader, 0, 1, rig.stream.get());
    const double share = rig.loader->stats().gpu_share();
    rig.finish();
    return share;
  };
  CHECK(gpu_share({.workers = 0, .jpeg = st::JpegMode::workers}) == 0);
  CHECK(gpu_share({.workers = 0, .decode = st::DecodeMode::workers}) == 0);
  CHECK(gpu_share({.workers = 0, .jpeg = st::JpegMode::gpu}) == 1);
  CHECK_THROWS_WITH(gpu_share({.decode = st::DecodeMode::gpu, .jpeg = st::JpegMode::workers}),
                    ContainsSubstring("set only decode"));
}

}  // namespace
}  // namespace test
