// The GPU's JPEG decoder, run on the CPU, against libjpeg.

#include <filesystem>
#include <fstream>

#include "base/system/faults.hpp"
#include "tests/data/codecs/pictures.hpp"
#include "tests/gpu_collate/emulated_jpeg.hpp"
#include "tests/gpu_collate/jpeg_fixtures.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"

namespace test {
namespace {

using stoker::Rect;

enum class Outcome : std::uint8_t { same, different, rejected, not_for_gpu, bad };

/// Decodes a random window, or all of the file, as a worker does and as the GPU does.
Outcome compare(const File& file, std::mt19937* random = nullptr) {
  static stoker::ImageDecoder decoder;
  Request request{.limits = {.image_pixels = 1 << 24}};
  std::optional<Packed> packed;
  try {
    const stoker::Extent extent = decoder.codec_for(file).open(file, request.limits);
    request.window = random == nullptr ? Rect::whole(extent) : random_window(extent, *random);
    if (random != nullptr && (*random)() % 4 == 0) request.channels = 1;
    packed = pack_scan(file, *request.window);
  } catch (const stoker::BadData&) {
    return Outcome::bad;
  }
  if (!packed) return Outcome::not_for_gpu;
  if (!well_formed(frame_of(*packed), packed->size())) return Outcome::different;
  // What the packer takes, a worker never rejects: this would throw.
  const Picture expected = decode(decoder, file, request);
  const auto pixels = decode_like_gpu(*packed, request.channels);
  if (!pixels) return Outcome::rejected;
  return *pixels == expected.cut(*request.window) ? Outcome::same : Outcome::different;
}

std::size_t find_marker(const File& file, std::uint8_t code) {
  const auto found = std::ranges::search(file, std::array<std::uint8_t, 2>{0xff, code});
  REQUIRE_FALSE(found.empty());
  return static_cast<std::size_t>(found.begin() - file.begin());
}

TEST_CASE("the stages give libjpeg's pixels at every small size, in every sampling") {
  std::mt19937 random(1);
  for (const stoker::Extent sampling : kSamplings) {
    for (int width = 1; width <= 34; ++width) {
      for (const int height : {1, 2, 3, 4, 5, 8, 9, 15, 16, 17, 18, 33}) {
        INFO(width << " x " << height << " in " << sampling.width << " x " << sampling.height);
        const File file = encode({.extent = {width, height}, .sampling = sampling, .quality = 90});
        REQUIRE(compare(file) == Outcome::same);
        REQUIRE(compare(file, &random) == Outcome::same);
      }
    }
  }
}

TEST_CASE("the stages give libjpeg's pixels at every quality, with any tables and restarts") {
  std::mt19937 random(2);
  for (int round = 0; round < 1500; ++round) {
    INFO("round " << round);
    Fixture fixture = random_fixture(random, 150);
    fixture.quality = 1 + (round % 100);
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

TEST_CASE("a scan that does not synchronise is rejected, and never decoded wrongly") {
  int rejected = 0;
  for (const Content content : {Content::noise, Content::extreme, Content::flat}) {
    for (const stoker::Extent sampling : kSamplings) {
      const int side = content == Content::flat ? 2000 : 400;
      const Outcome outcome = compare(encode({{side, side}, sampling, 100, content}));
      CHECK((outcome == Outcome::same || outcome == Outcome::rejected));
      rejected += static_cast<int>(outcome == Outcome::rejected);
    }
  }
  CHECK(rejected > 0);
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
  std::mt19937 random(3);
  std::array<int, 5> counts{};
  for (int fixture = 0; fixture < 200; ++fixture) {
    const File whole = encode(random_fixture(random, 70));
    for (int round = 0; round < 100; ++round) {
      File file = whole;
      mutate(file, random);
      ++counts.at(static_cast<std::size_t>(compare(file, &random)));
    }
  }
  for (const Outcome outcome :
       {Outcome::same, Outcome::rejected, Outcome::not_for_gpu, Outcome::bad}) {
    CHECK(counts.at(static_cast<std::size_t>(outcome)) > 500);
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
