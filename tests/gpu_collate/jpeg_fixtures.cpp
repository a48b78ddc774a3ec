#include "tests/gpu_collate/jpeg_fixtures.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

// After <cstdio>, which it needs but does not include.
#include <jpeglib.h>

namespace test {
namespace {

std::uint8_t sample(Content content, int x, int y, int channel, std::mt19937& random) {
  switch (content) {
    case Content::noise: return static_cast<std::uint8_t>(random());
    case Content::extreme: return random() % 2 == 0 ? 0 : 255;
    case Content::flat: return static_cast<std::uint8_t>(40 + (90 * channel));
    case Content::smooth: break;
  }
  const int wave = std::abs((((x * (channel + 1)) + (y * (3 - channel))) % 400) - 200);
  return static_cast<std::uint8_t>(wave + static_cast<int>(random() % 12));
}

}  // namespace

std::vector<std::uint8_t> encode(const Fixture& fixture) {
  jpeg_compress_struct state{};
  jpeg_error_mgr errors{};
  state.err = jpeg_std_error(&errors);
  errors.output_message = [](j_common_ptr /*state*/) {};
  jpeg_create_compress(&state);
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&state, &bytes, &size);
  const bool gray = fixture.sampling.width == 0;
  state.image_width = static_cast<JDIMENSION>(fixture.extent.width);
  state.image_height = static_cast<JDIMENSION>(fixture.extent.height);
  state.input_components = gray ? 1 : 3;
  state.in_color_space = gray ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&state);
  jpeg_set_quality(&state, fixture.quality, FALSE);  // The lowest need tables of 16 bits.
  // Gray files have factors too, which mean nothing.
  state.comp_info[0].h_samp_factor = gray ? 1 + (fixture.quality % 2) : fixture.sampling.width;
  state.comp_info[0].v_samp_factor = gray ? 1 + (fixture.quality % 2) : fixture.sampling.height;
  for (int c = 1; c < state.num_components && fixture.shares_tables; ++c) {
    state.comp_info[c].dc_tbl_no = state.comp_info[c].ac_tbl_no = 0;
  }
  state.restart_interval = fixture.restart_interval;
  state.optimize_coding = fixture.optimized ? TRUE : FALSE;
  if (fixture.progressive) jpeg_simple_progression(&state);

  std::mt19937 random(state.image_width + (1000 * state.image_height));
  std::vector<JSAMPLE> row;
  jpeg_start_compress(&state, TRUE);
  for (int y = 0; y < fixture.extent.height; ++y) {
    row.clear();
    for (int at = 0; at < fixture.extent.width * state.input_components; ++at) {
      row.push_back(sample(fixture.content, at / state.input_components, y,
                           at % state.input_components, random));
    }
    JSAMPROW rows = row.data();
    jpeg_write_scanlines(&state, &rows, 1);
  }
  jpeg_finish_compress(&state);
  jpeg_destroy_compress(&state);
  std::vector<std::uint8_t> file(bytes, bytes + size);
  std::free(bytes);
  return file;
}

Fixture random_fixture(std::mt19937& random, int longest_side) {
  const auto from = [&](int least, int most) {
    return std::uniform_int_distribution(least, most)(random);
  };
  return {.extent = {from(1, longest_side), from(1, longest_side)},
          .sampling = kSamplings.at(random() % kSamplings.size()),
          .quality = from(1, 100),
          .content = static_cast<Content>(from(0, 3)),
          .restart_interval = from(0, 2) == 0 ? static_cast<unsigned>(from(1, 1 << from(0, 6))) : 0,
          .optimized = random() % 2 == 0,
          .shares_tables = random() % 8 == 0};
}

void mutate(std::vector<std::uint8_t>& file, std::mt19937& random) {
  constexpr std::array<std::uint8_t, 2> kStartOfScan{0xff, 0xda};
  const auto scan =
      static_cast<std::size_t>(std::ranges::search(file, kStartOfScan).end() - file.begin());
  for (auto changes = 1 + (random() % 4 == 0 ? random() % 6 : 0); changes > 0; --changes) {
    const std::size_t least = random() % 4 == 0 || scan >= file.size() ? 0 : scan;
    const auto at =
        file.begin() + static_cast<std::ptrdiff_t>(least + (random() % (file.size() - least)));
    const auto byte = static_cast<std::uint8_t>(random());
    const auto run = std::min<std::ptrdiff_t>(1 + (byte % 40), file.end() - at - 1);
    switch (random() % 12) {
      case 0: file.insert(at, byte); break;
      case 1: file.erase(at, at + run); break;
      case 2: std::fill_n(at, run, byte % 2 == 0 ? 0 : 0xfe); break;
      case 3: file.insert(at, {0xff, static_cast<std::uint8_t>(0xd0 + (byte % 12))}); break;
      case 4: file.insert(at, {0xff, 0, 0xff, 0, 0xff, 0}); break;
      case 5:
      case 6: *at = byte; break;
      default: *at ^= static_cast<std::uint8_t>(1U << (byte % 8U));
    }
  }
}

}  // namespace test
