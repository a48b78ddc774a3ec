// Loaders that decode JPEGs on the GPU, against loaders whose workers do. Most cases run on the
// fake device, and again, larger, on a real one.

#include <filesystem>
#include <fstream>

#include "base/text/text.hpp"
#include "tests/gpu_collate/either_decoder.hpp"
#include "tests/gpu_collate/jpeg_fixtures.hpp"
#include "tests/support/data.hpp"
#include "tests/support/gpu.hpp"

namespace test {
namespace {

class Folder : public ScratchFolder {
 public:
  void add(const std::vector<std::uint8_t>& file) {
    write(fmt::format("a/{:06}.jpg", count_++), file);
  }
  [[nodiscard]] int count() const { return count_; }

  /// Every pixel of images up to that size, and a window of each in gray.
  [[nodiscard]] st::Pipeline pipeline(int side, int batch) const {
    return st::Pipeline(st::ImageFolder{.path = path()})
        .field("image", st::DecodeImage{}, st::CenterCrop{side})
        .field({"window",
                "image",
                {st::DecodeImage{.mode = st::ImageMode::gray}, st::RandomResizedCrop{12}}})
        .field("label")
        .batch(batch);
  }

 private:
  int count_ = 0;
};

void every_kind_of_file(On device, int count) {
  Folder folder;
  for (const stoker::Extent sampling : kSamplings) {
    for (int side = 1; side <= 18; ++side) {
      folder.add(encode({{side, side}, sampling}));
      folder.add(encode({{side, 19 - side}, sampling}));
      folder.add(encode({.extent = {side, side}, .sampling = sampling, .progressive = true}));
      folder.add(encode({.extent = {side, 19 - side}, .sampling = sampling, .progressive = true}));
    }
  }
  std::mt19937 random(1);
  for (int i = 0; i < count; ++i) {
    Fixture fixture = random_fixture(random, 64, /*progressive=*/i % 3 == 0);
    fixture.sampling = kSamplings.at(static_cast<std::size_t>(i / 100) % kSamplings.size());
    fixture.quality = 1 + (i % 100);
    folder.add(encode(fixture));
  }
  const int for_gpu = folder.count();
  folder.add(encode({.sampling = {4, 1}, .progressive = true}));
  folder.add(encode({.sampling = {4, 1}}));
  const st::Stats stats = compare(device, folder.pipeline(64, 50).shuffle());
  CHECK(stats.images == 2 * folder.count());
  CHECK(stats.gpu_images == 2 * for_gpu);
  CHECK(stats.doubted_images == 0);
}

void large_files(On device) {
  Folder folder;
  for (const stoker::Extent sampling : kSamplings) {
    for (const unsigned restart_interval : {0U, 3U, 300U}) {
      folder.add(encode({{400, 390}, sampling, 88, Content::noise, restart_interval, true}));
    }
  }
  folder.add(encode({{400, 400}, {1, 1}, 100, Content::extreme, 0, true}));
  folder.add(encode({{900, 800}, {2, 2}, 90, Content::product}));
  folder.add(encode({.extent = {700, 500}, .sampling = {2, 2}, .progressive = true}));
  folder.add(encode({{1600, 1400}, {1, 1}, 50, Content::smooth}));
  const st::Pipeline source =
      st::Pipeline(st::ImageFolder{.path = folder.path()}).batch(folder.count());
  const st::Resize resize{{100, 100}};
  compare(device, source.field("image", st::DecodeImage{}, st::RandomCrop{{301, 203}}, resize));
  const st::Pipeline pipeline = source.field("image", st::DecodeImage{}, resize);
  st::Options options{.workers = 2, .prefetch = 1, .memory = 8 << 20};
  CHECK(compare(device, pipeline, options).doubted_images == 0);

  // Now the workspace holds only some of them at a time, and never the largest.
  options.gpu_memory = 48 << 20;
  const st::Stats stats = compare(device, pipeline, options);
  CHECK(stats.gpu_bytes <= *options.gpu_memory);
  CHECK(stats.doubted_images == 1);
  CHECK(stats.gpu_images == folder.count() - 1);
}

void effects_and_frames(On device) {
  Folder folder;
  for (int i = 0; i < 20; ++i)
    folder.add(encode({{40 + i, 61 - i}, kSamplings.at(stoker::to_size(i % 5))}));
  const st::Pipeline source = st::Pipeline(st::ImageFolder{.path = folder.path()}).batch(20);
  const st::RandomPhotometricDistort distort;
  const st::Resize resize{{9, 11}};
  const st::Stats stats = compare(
      device, source.field("image", st::DecodeImage{}, distort, st::RandomZoomOut{{1, 2, 3}},
                           st::RandomCrop{37}, st::RandomFlip{}, resize));
  CHECK(stats.gpu_images == folder.count());

  // These frames are the largest that their field can have, so they fill the staging area in
  // rounds.
  const st::Pipeline large = source.field("image", st::DecodeImage{}, st::FixedSizeCrop{400},
                                          st::Resize{{40, 40}, st::Interpolation::nearest});
  const st::Options tight{.workers = 1, .prefetch = 0, .memory = 1 << 20, .gpu_memory = 48 << 20};
  const st::Stats in_rounds = compare(device, large, tight);
  CHECK(in_rounds.gpu_images == folder.count());
  CHECK(in_rounds.gpu_bytes <= 48 << 20);
}

void flat_backgrounds(On device, int side) {
  Folder folder;
  for (const stoker::Extent sampling : kSamplings) {
    for (const Content content :
         {Content::flat, Content::product, Content::stripes, Content::ramp}) {
      for (const bool optimized : {false, true}) {
        folder.add(encode({{side, side}, sampling, 90, content, 0, optimized}));
      }
    }
  }
  const st::Stats stats = compare(device, folder.pipeline(side, 4));
  CHECK(stats.gpu_images == 2 * folder.count());
}

void public_files(On device, const std::filesystem::path& data) {
  Folder folder;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(data / "formats")) {
    if (!entry.is_regular_file()) continue;
    std::ifstream stream(entry.path(), std::ios::binary);
    const std::vector<std::uint8_t> file(std::istreambuf_iterator<char>(stream), {});
    const bool is_too_slow = device == On::fake && file.size() > 150'000;
    if (file.size() > 2 && !is_too_slow && file[0] == 0xff && file[1] == 0xd8) folder.add(file);
  }
  for (const bool strict : {false, true}) {
    const st::Pipeline pipeline =
        st::Pipeline(st::ImageFolder{.path = folder.path()})
            .field("image", st::DecodeImage{.strict = strict}, st::Resize{{200, 200}})
            .on_error(st::OnError::mask, 1);
    CHECK(compare(device, pipeline.batch(8)).gpu_images > folder.count() / 2);
  }
}

void damaged_files(On device, int count) {
  const bool progressive = GENERATE(false, true);
  Folder folder;
  std::mt19937 random(2);
  while (folder.count() < count) {
    const auto whole =
        encode(random_fixture(random, folder.count() % 1000 == 0 ? 300 : 48, progressive));
    for (int round = 0; round < 20; ++round) {
      auto file = whole;
      mutate(file, random);
      folder.add(file);
    }
  }
  const st::Pipeline pipeline = folder.pipeline(48, 200).limits({.image_pixels = 1 << 20});
  const st::Stats stats = compare(device, pipeline.on_error(st::OnError::mask, 1));
  CHECK(stats.bad_samples > count / 50);
  // A worker's skim finds most of the damage in a progressive file.
  CHECK(stats.doubted_images >= count / (progressive ? 5000 : 10));
  CHECK(stats.gpu_images > count / 4);
  if (count < 10'000) compare(device, pipeline.on_error(st::OnError::replace, 1));
}

TEST_CASE("every sampling, size and quality is decoded as workers do") {
  every_kind_of_file(On::fake, 500);
}
TEST_CASE("large files go in waves, or to a worker") { large_files(On::fake); }
TEST_CASE("damaged files are decoded and rejected as workers do") { damaged_files(On::fake, 400); }

TEST_CASE("the public JPEG files are decoded as workers do") {
  const auto data = data_folder();
  if (!data) STOKER_SKIP("STOKER_TEST_DATA is not set");
  public_files(On::fake, *data);
}

TEST_CASE("the GPU is not given a file again once it has rejected it") {
  Folder folder;
  std::vector<std::uint8_t> file = encode({});
  folder.add(file);
  file.erase(file.end() - 1500, file.end() - 2);
  folder.add(file);
  const st::Pipeline pipeline = st::Pipeline(st::ImageFolder{.path = folder.path()})
                                    .field("image", st::DecodeImage{})
                                    .batch(2);
  FakeRig rig(pipeline, {.workers = 1, .decode = st::DecodeMode::gpu, .prefetch = 0});
  CHECK((load(*rig.loader, 0, 8, rig.stream.get()) == load_on_cpu(pipeline, 8)));
  CHECK(rig.loader->stats().doubted_images >= 1);
  CHECK(rig.loader->stats().doubted_images <= 2);  // The next epoch may have been asked for.
  CHECK(rig.loader->stats().gpu_images >= 8);
}

// Few enough for racecheck, which is too slow for the cases tagged [long].
TEST_CASE("the kernels take every path on a few files", "[gpu]") {
  STOKER_REQUIRE_GPU();
  std::mt19937 random(3);
  Folder folder;
  for (const stoker::Extent sampling : kSamplings) folder.add(encode({{37, 29}, sampling}));
  folder.add(encode({{200, 190}, {2, 2}, 90, Content::noise, 5, true}));
  folder.add(encode({{120, 110}, {1, 1}, 100, Content::extreme, 0, true}));
  folder.add(encode({{600, 500}, {2, 2}, 90, Content::product}));
  for (int i = 0; i < 6; ++i) folder.add(encode(random_fixture(random, 100, /*progressive=*/true)));
  auto damaged = encode({});
  damaged.erase(damaged.end() - 1500, damaged.end() - 2);
  folder.add(damaged);
  const st::Pipeline pipeline = st::Pipeline(st::ImageFolder{.path = folder.path()})
                                    .field("image", st::DecodeImage{}, st::Resize{{40, 40}});
  const st::Stats stats =
      compare(On::cuda, pipeline.batch(folder.count()), {.workers = 1, .prefetch = 0});
  CHECK(stats.gpu_images == folder.count() - 1);
  CHECK(stats.doubted_images >= 1);
}

TEST_CASE("the kernels decode every sampling, size and quality as workers do", "[gpu][long]") {
  STOKER_REQUIRE_GPU();
  every_kind_of_file(On::cuda, 1000);
}

TEST_CASE("the kernels decode large files in waves, or leave them to a worker", "[gpu][long]") {
  STOKER_REQUIRE_GPU();
  large_files(On::cuda);
}

TEST_CASE("images that the GPU decodes get effects and padding before their resize") {
  effects_and_frames(On::fake);
}

TEST_CASE("only a field that stages takes GPU memory for the work before its resize") {
  Folder folder;
  folder.add(encode({{40, 61}}));
  const auto gpu_bytes = [&](const auto&... ops) {
    const st::Pipeline pipeline =
        st::Pipeline(st::ImageFolder{.path = folder.path()})
            .field("image", st::DecodeImage{}, ops..., st::Resize{{9, 11}})
            .batch(1);
    return load_on(On::fake, pipeline, {.workers = 1}).stats.gpu_bytes;
  };
  const auto plain = gpu_bytes();
  CHECK(gpu_bytes(st::RandomGrayscale{}) == plain);
  CHECK(gpu_bytes(st::CenterCrop{50}, st::RandomFlip{}) == plain);
  CHECK(gpu_bytes(st::RandomPhotometricDistort{}) > plain);

  // A crop that cannot pad needs no frame.
  const st::ScaleJitter jitter{.target_size = 20};
  CHECK(gpu_bytes(st::RandomCrop{30}, jitter) == plain);
  CHECK(gpu_bytes(st::RandomCrop{30, 2}, jitter) > plain);
}

TEST_CASE("a crop of a photo too large for early effects on the GPU has the CPU's bytes") {
  Folder folder;
  folder.add(encode({{1600, 1400}, {1, 1}, 50, Content::smooth}));
  const st::Pipeline pipeline =
      st::Pipeline(st::ImageFolder{.path = folder.path()})
          .field("image", st::DecodeImage{}, st::RandomPhotometricDistort{}, st::RandomCrop{37})
          .batch(1);
  CHECK(compare(On::fake, pipeline, {.workers = 1}).gpu_images == 0);
}

TEST_CASE("the kernels run effects and padding before a resize", "[gpu]") {
  STOKER_REQUIRE_GPU();
  effects_and_frames(On::cuda);
}

TEST_CASE("the kernels decode flat backgrounds, and give none back", "[gpu][long]") {
  STOKER_REQUIRE_GPU();
  flat_backgrounds(On::cuda, 2000);
}

TEST_CASE("the kernels decode the public JPEG files as workers do", "[gpu][long]") {
  STOKER_REQUIRE_GPU();
  const auto data = data_folder();
  if (!data) STOKER_SKIP("STOKER_TEST_DATA is not set");
  public_files(On::cuda, *data);
}

TEST_CASE("the kernels decode and reject damaged files as workers do", "[gpu][long]") {
  STOKER_REQUIRE_GPU();
  damaged_files(On::cuda, 1000);
}

TEST_CASE("the kernels and workers agree on 100,000 damaged files of each kind",
          "[gpu][unsanitized]") {
  STOKER_REQUIRE_GPU();
  damaged_files(On::cuda, 100'000);
}

}  // namespace
}  // namespace test
