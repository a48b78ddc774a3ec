// Loaders that decode PNGs on the GPU, against loaders whose workers do, and the CPU back end.

#include <fstream>

#include "base/text/text.hpp"
#include "gpu_collate/collate/sub_batch.hpp"
#include "shm/ring_layout.hpp"
#include "stoker/check.hpp"
#include "tests/data/codecs/pictures.hpp"
#include "tests/gpu_collate/either_decoder.hpp"
#include "tests/gpu_collate/png_fixtures.hpp"
#include "tests/support/data.hpp"
#include "tests/support/gpu.hpp"

namespace test {
namespace {

class PngFolder : public ScratchFolder {
 public:
  void add(const File& file) { write(fmt::format("a/{:06}.png", count_++), file); }
  [[nodiscard]] int count() const { return count_; }

  [[nodiscard]] st::Pipeline source() const {
    return st::Pipeline(st::ImageFolder{.path = path()}).batch(100);
  }

  /// Every pixel of images up to that size, and a window of each in gray.
  [[nodiscard]] st::Pipeline pipeline(int side, bool strict = false) const {
    const st::DecodeImage gray{.mode = st::ImageMode::gray, .strict = strict};
    return source()
        .field("image", st::DecodeImage{.strict = strict}, st::CenterCrop{side})
        .field({"window", "image", {gray, st::RandomResizedCrop{12}}});
  }

 private:
  int count_ = 0;
};

void every_kind_of_png(On device, int count) {
  PngFolder folder;
  for (const PngPixel pixel : kPngPixels) {
    for (int side = 1; side <= count / 50; ++side) {
      folder.add(make_png({{side, side}, pixel, Texture::noise}));
    }
  }
  std::mt19937 random(1);
  for (int i = 0; i < count; ++i) folder.add(make_png(random_png(random, 64)));
  folder.add(encode_png(noise({20, 20}, 3), 8, /*interlaced=*/true));
  const st::Stats stats = compare(device, folder.pipeline(64).shuffle());
  CHECK(stats.gpu_images == 2 * (folder.count() - 1));
  CHECK(stats.doubted_images == 0);
}

void png_masks(On device) {
  PngFolder folder;
  for (const int colour_type : {0, 3}) {
    for (const int bits : {1, 2, 4, 8}) folder.add(make_png({{37, 29}, {colour_type, bits}}));
  }
  const st::DecodeImage unchanged{.mode = st::ImageMode::unchanged};
  const st::Stats stats =
      compare(device, folder.source().field("image", unchanged, st::RandomCrop{{21, 27}}));
  CHECK(stats.gpu_images == folder.count());
}

void damaged_pngs(On device, int count) {
  PngFolder folder;
  std::mt19937 random(2);
  while (folder.count() < count) {
    const File whole = make_png(random_png(random, folder.count() % 1000 == 0 ? 300 : 48));
    for (int round = 0; round < 10; ++round) {
      File file = whole;
      damage_png(file, random);
      folder.add(file);
    }
  }
  for (const bool strict : {false, true}) {
    const st::Pipeline pipeline = folder.pipeline(48, strict).limits({.image_pixels = 1 << 20});
    const st::Stats stats = compare(device, pipeline.on_error(st::OnError::mask, 1));
    CHECK(stats.bad_samples > count / 5);
    CHECK(stats.gpu_images > count / 5);
    if (count > 10'000) break;
  }
}

void public_pngs(On device) {
  const auto root = data_folder();
  if (!root) return;
  PngFolder folder;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(*root)) {
    if (entry.path().extension() != ".png") continue;
    std::ifstream file(entry.path(), std::ios::binary);
    folder.add(File(std::istreambuf_iterator<char>(file), {}));
  }
  const st::Stats stats = compare(device, folder.pipeline(512).on_error(st::OnError::mask, 1));
  WARN(fmt::format("{} files: {} images on the GPU, {} given back, {} bad", folder.count(),
                   stats.gpu_images, stats.doubted_images, stats.bad_samples));
  CHECK(stats.gpu_images > folder.count());
}

TEST_CASE("every kind of PNG is decoded as workers do") { every_kind_of_png(On::fake, 100); }
TEST_CASE("PNG masks keep their numbers") { png_masks(On::fake); }
TEST_CASE("damaged PNGs are decoded and rejected as workers do") { damaged_pngs(On::fake, 300); }
TEST_CASE("public PNGs are decoded as workers do") { public_pngs(On::fake); }

TEST_CASE("a PNG that only libdeflate reads is bad under strict, and a check finds it") {
  PngFolder folder;
  folder.add(make_png({}));
  folder.add(png_with_forbidden_code());
  const st::Pipeline strict = folder.pipeline(8, /*strict=*/true).on_error(st::OnError::mask, 1);
  CHECK(compare(On::fake, strict, {.workers = 1}).bad_samples == 1);
  std::vector<std::int64_t> found;
  st::check(folder.pipeline(8), {.workers = 1}, [&](const st::CheckProgress& progress) {
    for (const st::Finding& finding : progress.findings) found.push_back(finding.index);
  });
  CHECK(found == std::vector<std::int64_t>{1});
}

TEST_CASE("a picture that needs over half of the workspace waits for the sub-batch before") {
  PngFolder folder;
  for (int i = 0; i < 3; ++i) {
    folder.add(make_png({{40 + i, 40}}));
    // Down to its middle row, it takes 2.4 MB of the workspace.
    folder.add(make_png({{1000, 300}, {6, 16}, Texture::flat, Deflater::pillow, i}));
  }
  const st::Pipeline pipeline =
      folder.source().field("image", st::DecodeImage{}, st::CenterCrop{8}).batch(1);
  st::Options options{
      .workers = 0, .decode = st::DecodeMode::gpu, .prefetch = 5, .memory = 1 << 20};
  using stoker::gpu::SubBatch;
  const std::size_t least_sub_batch =
      SubBatch::kItemBytes + SubBatch::bytes_for(*options.memory / 4, stoker::kMaxRecords);
  options.gpu_memory = (2 * least_sub_batch) + (4200 << 10);  // The least workspace is 4 MiB.
  const std::vector<Seen> expected = load_on_cpu(pipeline);
  for (unsigned seed = 0; seed < 8; ++seed) {
    CAPTURE(seed);
    FakeRig rig(pipeline, options, {.seed = seed});
    for (const st::Batch& batch : rig.epoch(0)) rig.consume(batch);
    CHECK(rig.loader->stats().doubted_images == 0);
    CHECK((rig.finish() == expected));
  }
}

// Few enough for racecheck, which is too slow for the cases tagged [long].
TEST_CASE("the PNG kernels take every path on a few files", "[gpu]") {
  STOKER_REQUIRE_GPU();
  PngFolder folder;
  folder.add(make_png({{150, 120}, {2, 8}, Texture::photo, Deflater::libpng}));
  folder.add(make_png({{40, 40}, {6, 16}, Texture::photo, Deflater::fixed}));
  folder.add(make_png({{9, 520}, {3, 4}, Texture::patches, Deflater::stored}));
  folder.add(make_png({{300, 90}, {0, 8}, Texture::flat, Deflater::opencv}));
  folder.add(make_png({.extent = {20, 20}, .flush_bytes = 20}));
  const st::Pipeline pipeline =
      folder.source().field("image", st::DecodeImage{}, st::Resize{{40, 40}});
  const st::Stats stats = compare(On::cuda, pipeline, {.workers = 1, .prefetch = 0});
  CHECK(stats.gpu_images == 4);
  CHECK(stats.doubted_images == 1);
}

TEST_CASE("the PNG kernels decode every kind of file as workers do", "[gpu][long]") {
  STOKER_REQUIRE_GPU();
  every_kind_of_png(On::cuda, 1000);
  png_masks(On::cuda);
  damaged_pngs(On::cuda, 1000);
}

TEST_CASE("the PNG kernels decode large and public files as workers do", "[gpu][unsanitized]") {
  STOKER_REQUIRE_GPU();
  PngFolder folder;
  std::mt19937 random(4);
  while (folder.count() < 60) folder.add(make_png(random_png(random, 600)));
  folder.add(make_png({{2100, 1100}, {0, 8}, Texture::patches}));
  const st::Stats stats = compare(On::cuda, folder.pipeline(600));
  CHECK(stats.gpu_images > 100);
  CHECK(stats.doubted_images == 0);
  public_pngs(On::cuda);
}

TEST_CASE("the PNG kernels and workers agree on 100,000 damaged files", "[gpu][unsanitized]") {
  STOKER_REQUIRE_GPU();
  damaged_pngs(On::cuda, 100'000);
}

}  // namespace
}  // namespace test
