#include <zlib.h>

#include <map>

#include "tests/fuzz/images.hpp"

namespace {

using fuzz::little;

enum Tag : std::uint16_t {
  kWidth = 256,
  kHeight = 257,
  kBits = 258,
  kCompression = 259,
  kPhotometric = 262,
  kStripOffsets = 273,
  kOrientation = 274,
  kSamples = 277,
  kRowsPerStrip = 278,
  kStripSizes = 279,
  kPlanar = 284,
  kColorMap = 320,
  kTileWidth = 322,
  kTileHeight = 323,
  kTileOffsets = 324,
  kTileSizes = 325,
  kExtraSamples = 338,
  kSampleFormat = 339,
};
using Tags = std::map<Tag, std::vector<std::size_t>>;

/// 19 x 6 pixels, in blocks that all share the bytes `block`. `word` is 8 for BigTIFF.
std::string tiff(Tags tags, const std::string& block, std::size_t blocks, std::size_t word = 4) {
  const std::string start = word == 4 ? "II" + little(42, 2) : "II" + little(43, 2) + little(8, 4);
  const std::size_t directory = 2 * word;
  const bool tiled = tags.contains(kTileWidth);
  tags.insert({{kWidth, {19}}, {kHeight, {6}}, {kBits, {8}}, {kPhotometric, {1}}});
  if (!tiled) tags.insert({kRowsPerStrip, {3}});
  tags[tiled ? kTileSizes : kStripSizes].assign(blocks, block.size());
  auto& offsets = tags[tiled ? kTileOffsets : kStripOffsets];
  std::string entries = little(tags.size(), word == 4 ? 2 : 8);
  const std::size_t end = directory + entries.size() + (tags.size() * (4 + (2 * word))) + word;
  offsets.assign(blocks, end);

  std::string data = block;
  for (const auto& [tag, numbers] : tags) {
    std::string value;
    for (const std::size_t number : numbers) value += little(number, 2);
    entries += little(tag, 2) + little(3, 2) + little(numbers.size(), word);
    const bool fits = value.size() <= word;
    entries += fits ? value + little(0, word - value.size()) : little(end + data.size(), word);
    if (!fits) data += value;
  }
  return start + little(directory, word) + entries + little(0, word) + data;
}

}  // namespace

std::vector<std::string> fuzz::seeds() {
  const std::string raw = noise_bytes(512);
  uLongf size = 600;
  std::string deflated(size, '\0');
  compress(reinterpret_cast<Bytef*>(deflated.data()), &size,
           reinterpret_cast<const Bytef*>(raw.data()), 57);
  deflated.resize(size);
  const std::string jpeg = text_of(test::encode_jpeg({.extent = {19, 6}, .sampling = {2, 2}}));
  return {tiff({{kOrientation, {6}}}, raw, 2, 8),
          tiff({{kCompression, {8}}}, deflated, 2),
          tiff({{kBits, {1}}, {kPhotometric, {0}}, {kCompression, {4}}}, std::string(9, '\xff'), 2),
          tiff({{kBits, {12}}}, raw, 2),
          tiff({{kBits, {32}}, {kSampleFormat, {3}}}, raw, 2),
          tiff({{kBits, {2}}, {kPhotometric, {3}}, {kColorMap, std::vector<std::size_t>(12, 999)}},
               raw, 2),
          tiff({{kBits, {16}}, {kPhotometric, {2}}, {kSamples, {3}}, {kPlanar, {2}}}, raw, 6),
          tiff({{kPhotometric, {2}}, {kSamples, {5}}, {kExtraSamples, {1, 0}}}, raw, 2),
          tiff({{kPhotometric, {5}}, {kSamples, {4}}}, raw, 2),
          tiff({{kPhotometric, {6}}, {kSamples, {3}}, {kRowsPerStrip, {4}}}, raw, 2),
          tiff({{kPhotometric, {6}}, {kSamples, {3}}, {kTileWidth, {16}}, {kTileHeight, {16}}},
               raw.substr(0, 384), 2),
          tiff({{kPhotometric, {6}}, {kSamples, {3}}, {kRowsPerStrip, {6}}, {kCompression, {7}}},
               jpeg, 1),
          tiff({{kSamples, {2}}, {kExtraSamples, {2}}, {kTileWidth, {16}}, {kTileHeight, {16}}},
               raw, 2)};
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::decode_image(stoker::kinds::kTiff, {data, size});
  return 0;
}
