// The GPU's JPEG decoders, run on the CPU, against libjpeg.

#include <filesystem>
#include <fstream>

#include "base/system/faults.hpp"
#include "data/codecs/jpeg/packing/progressive_packer.hpp"
#include "tests/data/codecs/pictures.hpp"
#include "tests/gpu_collate/emulated_jpeg.hpp"
#include "tests/gpu_collate/jpeg_fixtures.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"

namespace test {
namespace {

using stoker::Rect;

enum class Outcome : std::uint8_t { same, different, rejected, not_for_gpu, bad };

/// Decodes a window of a file that the codec opens, as a worker does and as the GPU does.
Outcome compare(const File& file, const Request& request, bool strict = false) {
  static stoker::ImageDecoder decoder;
  const Rect window = request.window.value();
  const auto packed = pack_jpeg(file, {window, strict});
  if (!packed) return Outcome::not_for_gpu;
  if (!packed->is_well_formed()) return Outcome::different;
  // What the packer takes, a worker never refuses: this would throw.
  const Picture expected = decode(decoder, file, request);
  const auto pixels = decode_like_gpu(*packed, request.channels);
  if (!pixels) return Outcome::rejected;
  if (strict && !expected.damage.empty()) return Outcome::different;
  return *pixels == expected.cut(window) ? Outcome::same : Outcome::different;
}

/// With all of the file, or with random settings.
Outcome compare(const File& file, std::mt19937* random = nullptr) {
  static stoker::ImageDecoder decoder;
  Request request{.limits = {.image_pixels = 1 << 24}};
  stoker::Extent extent;
  try {
    extent = decoder.codec_for(file).open(file, request.limits);
  } catch (const stoker::BadData&) {
    return Outcome::bad;
  }
  request.window = Rect::whole(extent);
  if (random == nullptr) return compare(file, request);
  request.window = random_window(extent, *random);
  if ((*random)() % 4 == 0) request.channels = 1;
  return compare(file, request, /*strict=*/(*random)() % 4 == 0);
}

std::size_t find_marker(const File& file, std::uint8_t code) {
  const auto found = std::ranges::search(file, std::array<std::uint8_t, 2>{0xff, code});
  REQUIRE_FALSE(found.empty());
  return static_cast<std::size_t>(found.begin() - file.begin());
}

TEST_CASE("the stages give libjpeg's pixels at every small size, in every sampling") {
  const bool progressive = GENERATE(false, true);
  std::mt19937 random(1);
  for (const stoker::Extent sampling : kSamplings) {
    for (int width = 1; width <= 34; ++width) {
      for (const int height : {1, 2, 3, 4, 5, 8, 9, 15, 16, 17, 18, 33}) {
        INFO(width << " x " << height << " in " << sampling.width << " x " << sampling.height);
        const File file = encode({.extent = {width, height},
                                  .sampling = sampling,
                                  .quality = 90,
                                  .progressive = progressive});
        REQUIRE(compare(file) == Outcome::same);
        REQUIRE(compare(file, &random) == Outcome::same);
      }
    }
  }
}

TEST_CASE("the stages give libjpeg's pixels at every quality, with any scans and restarts") {
  std::mt19937 random(2);
  for (int round = 0; round < 2000; ++round) {
    INFO("round " << round);
    Fixture fixture = random_fixture(random, 150, /*progressive=*/round % 2 == 0);
    fixture.quality = 1 + (round / 2 % 100);
    REQUIRE(compare(encode(fixture), &random) == Outcome::same);
  }
}

TEST_CASE("scans of many groups and tiles come out whole") {
  for (const stoker::Extent sampling : kSamplings) {
    for (const unsigned restart_interval : {0U, 1U, 300U}) {
      for (const bool shares_tables : {false, true}) {
        INFO(sampling.width << " x " << sampling.height << ", restarts " << restart_interval);
        const File file = encode(
            {{731, 517}, sampling, 92, Content::noise, restart_interval, true, shares_tables});
        REQUIRE(file.size() > std::size_t{3} * stoker::gpu::jpeg::HeldScan::kBytes);
        CHECK(compare(file) == Outcome::same);
      }
    }
  }
  // More tiles than CarryDc has threads.
  CHECK(compare(encode({{1600, 1400}, {1, 1}, 50, Content::smooth})) == Outcome::same);
}

TEST_CASE("scans that do not synchronise by themselves are given their starts") {
  std::mt19937 random(5);
  for (const Content content : {Content::noise, Content::extreme, Content::flat, Content::product,
                                Content::stripes, Content::ramp}) {
    for (const stoker::Extent sampling : kSamplings) {
      const bool is_dense = content == Content::noise || content == Content::extreme;
      const int side = is_dense ? 250 : 1300;
      const bool optimized = random() % 2 == 0;
      INFO(static_cast<int>(content) << " in " << sampling.width << " x " << sampling.height);
      const File file =
          encode({{side, side}, sampling, is_dense ? 100 : 90, content, 0, optimized});
      CHECK(compare(file, {.window = Rect{{side / 3 - 20, side / 3 + 20}, {0, side}}}) ==
            Outcome::same);
    }
  }
}

TEST_CASE("a start that is given wrongly gets the image rejected") {
  const stoker::Extent extent{900, 900};
  auto packed =
      pack_jpeg(encode({extent, {2, 2}, 90, Content::flat}), {Rect::whole(extent)}).value();
  const auto frame = packed.frame<stoker::JpegFrame>();
  REQUIRE(frame.gives_starts == 1);
  REQUIRE(decode_like_gpu(packed, 1));
  packed.bytes.at(stoker::packed_scan_bytes(frame.scan_bytes, frame.stretches) - 20) ^= 1U;
  CHECK_FALSE(decode_like_gpu(packed, 1));
}

TEST_CASE("progressive files with long runs and many slices come out whole") {
  std::mt19937 random(6);
  for (const Content content : {Content::smooth, Content::product}) {
    for (const unsigned restart_interval : {0U, 1U, 300U}) {
      for (const unsigned script : {0U, 1 + restart_interval}) {
        INFO("restarts " << restart_interval << ", script " << script);
        const File file = encode({.extent = {431, 317},
                                  .sampling = kSamplings.at(random() % kSamplings.size()),
                                  .quality = 92,
                                  .content = content,
                                  .restart_interval = restart_interval,
                                  .progressive = true,
                                  .script = script});
        CHECK(compare(file) == Outcome::same);
        CHECK(compare(file, &random) == Outcome::same);
      }
    }
  }
  // More blocks than the longest end-of-band run covers.
  const File flat = encode({{1600, 1400}, {0, 0}, 50, Content::flat, 0, false, false, true});
  CHECK(compare(flat, {.window = Rect{{0, 1600}, {1200, 1400}}}) == Outcome::same);
}

TEST_CASE("a progressive file is packed alike with any processor's instructions") {
  std::mt19937 random(7);
  stoker::JpegDecompressor jpeg;
  stoker::ProgressivePacker packer(
      GENERATE(stoker::Instructions::portable, stoker::Instructions::avx2));
  for (int round = 0; round < 60; ++round) {
    const Fixture fixture = random_fixture(random, 150, /*progressive=*/true);
    const File file = encode(fixture);
    const stoker::PackRequest request{random_window(fixture.extent, random)};
    jpeg.open(file);
    File packed(packer.open(jpeg, request).value().bytes, 0xa5);
    REQUIRE(packer.pack(packed));
    const File fastest = pack_jpeg(file, request).value().bytes;
    // The frame's padding is not set.
    constexpr std::ptrdiff_t kFrame = sizeof(stoker::ProgressiveFrame);
    REQUIRE(std::equal(packed.begin() + kFrame, packed.end(), fastest.begin() + kFrame));
  }
}

TEST_CASE("a progressive file is skimmed only down to its window") {
  const Fixture fixture{.extent = {64, 200}, .sampling = {0, 0}, .progressive = true};
  File file = encode(fixture);
  file.erase(file.end() - 40, file.end() - 2);
  const Request top{.window = Rect{{0, 64}, {0, 100}}};
  CHECK(compare(file, top) == Outcome::same);
  CHECK(compare(file, top, /*strict=*/true) == Outcome::not_for_gpu);
  CHECK(compare(file) == Outcome::not_for_gpu);
}

TEST_CASE("a progressive file that libjpeg would smooth is left to it") {
  File file = encode({.progressive = true});
  const auto last_scan = std::ranges::find_end(file, std::array<std::uint8_t, 2>{0xff, 0xda});
  file.erase(last_scan.begin(), file.end() - 2);
  CHECK(compare(file) == Outcome::not_for_gpu);
}

TEST_CASE("each kind of damage is rejected, or keeps the file from the GPU") {
  const File whole = encode({.sampling = {2, 2}, .restart_interval = 7});
  const auto restart = static_cast<std::ptrdiff_t>(find_marker(whole, 0xd1));
  File file = whole;
  // One block in the standard's tables, so that no count of blocks can be wrong.
  const auto with_scan = [](std::initializer_list<std::uint8_t> scan) {
    File block = encode({.extent = {8, 8}, .sampling = {0, 0}});
    block.resize(find_marker(block, 0xda) + 10);
    block.insert(block.end(), scan);
    block.insert(block.end(), {0xff, 0xd9});
    return block;
  };
  SECTION("a bad code") {
    CHECK(compare(with_scan({0x3f, 0xff, 0, 0xff, 0})) == Outcome::rejected);
  }
  SECTION("a run past the block") {
    // No DC difference, and runs of 16 zeros: three and the end, or four.
    CHECK(compare(with_scan({0x3f, 0xcf, 0xf9, 0xff, 0, 0x35})) == Outcome::same);
    CHECK(compare(with_scan({0x3f, 0xcf, 0xf9, 0xff, 0, 0x3f, 0xe7})) == Outcome::rejected);
  }
  SECTION("a frame marked as lossless, whose headers libjpeg-turbo 3 reads") {
    file[find_marker(file, 0xc0) + 1] = 0xc3;
    const Outcome outcome = compare(file);
    CHECK((outcome == Outcome::bad || outcome == Outcome::not_for_gpu));
  }
  SECTION("too few blocks") {
    file.erase(file.begin() + restart - 200, file.begin() + restart);
    CHECK(compare(file) == Outcome::rejected);
  }
  SECTION("values that would overflow") {
    std::fill_n(&file[find_marker(file, 0xdb) + 5], 64, 255);
    CHECK(compare(file) == Outcome::rejected);
  }
  SECTION("a restart marker out of turn") {
    file[static_cast<std::size_t>(restart) + 1] = 0xd2;
    CHECK(compare(file) == Outcome::not_for_gpu);
  }
  SECTION("padding, which harms nothing") {
    file.insert(file.begin() + restart, {0, 0, 0, 0xff, 0xff});
    file.insert(file.end() - 2, 1000, 0);
    file.insert(file.end(), 1000, 0xff);
    CHECK(compare(file) == Outcome::same);
  }
}

TEST_CASE("a damaged file is rejected, or gives libjpeg's pixels") {
  const bool progressive = GENERATE(false, true);
  const char* const wanted = std::getenv("STOKER_TEST_MUTATIONS");
  const int mutations = wanted == nullptr ? 10'000 : std::stoi(wanted);
  std::mt19937 random(3);
  std::array<int, 5> counts{};
  for (int fixture = 0; fixture < mutations / 50; ++fixture) {
    const File whole = encode(random_fixture(random, 70, progressive));
    for (int round = 0; round < 50; ++round) {
      File file = whole;
      mutate(file, random);
      ++counts.at(static_cast<std::size_t>(compare(file, &random)));
    }
  }
  for (const Outcome outcome :
       {Outcome::same, Outcome::rejected, Outcome::not_for_gpu, Outcome::bad}) {
    // The skim leaves the GPU nothing to find in a progressive file but values that overflow.
    const bool is_rare = progressive && outcome == Outcome::rejected;
    CHECK(counts.at(static_cast<std::size_t>(outcome)) > mutations / (is_rare ? 5000 : 50));
  }
  CHECK(counts.at(static_cast<std::size_t>(Outcome::different)) == 0);
}

TEST_CASE("the stages give libjpeg's pixels for real photos") {
  const auto data = data_folder();
  if (!data) STOKER_SKIP("STOKER_TEST_DATA is not set");
  std::mt19937 random(4);
  int photos = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(*data / "imagenet")) {
    if (entry.path().extension() != ".JPEG") continue;
    INFO(entry.path());
    std::ifstream stream(entry.path(), std::ios::binary);
    CHECK(compare({std::istreambuf_iterator(stream), {}}, &random) == Outcome::same);
    ++photos;
  }
  CHECK(photos > 0);
}

}  // namespace
}  // namespace test
