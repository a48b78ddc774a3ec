#include "tests/gpu_collate/jpeg_fixtures.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

// After <cstdio>, which it needs but does not include.
#include <jpeglib.h>

namespace test {
namespace {

std::uint8_t sample(const Fixture& fixture, int x, int y, int channel, std::mt19937& random) {
  const auto is_central = [](int at, int length) { return 3 * at / length == 1; };
  switch (fixture.content) {
    case Content::noise: return static_cast<std::uint8_t>(random());
    case Content::extreme: return random() % 2 == 0 ? 0 : 255;
    case Content::flat: return static_cast<std::uint8_t>(40 + (90 * channel));
    case Content::stripes: return static_cast<std::uint8_t>(x % 48 < 24 ? 250 : 60 * channel);
    case Content::ramp: return static_cast<std::uint8_t>((x / 9) + (y * channel / 20));
    case Content::product:
      if (!is_central(x, fixture.extent.width) || !is_central(y, fixture.extent.height)) return 255;
      break;
    case Content::smooth: break;
  }
  const int wave = std::abs((((x * (channel + 1)) + (y * (3 - channel))) % 400) - 200);
  return static_cast<std::uint8_t>(wave + static_cast<int>(random() % 12));
}

/// Appends scans that give a component's AC coefficients in up to three bands, and refine them.
void add_ac_scans(int component, std::mt19937& random, std::vector<jpeg_scan_info>& script) {
  std::array<int, DCTSIZE2> lacking{};
  for (int first = 1, band = 0; first < DCTSIZE2; ++band) {
    const int last = band == 2 ? 63 : std::min(first + static_cast<int>(random() % 70), 63);
    const auto shift = static_cast<int>(random() % 4);
    script.push_back({1, {component}, first, last, 0, shift});
    std::fill(lacking.begin() + first, lacking.begin() + last + 1, shift);
    first = last + 1;
  }
  for (int bits = 3; bits > 0; --bits) {
    const auto lacks = [&](int count) { return count >= bits; };
    for (const int* end = lacking.data(); std::any_of(end, lacking.cend(), lacks);) {
      const int* const begin = std::find_if(end, lacking.cend(), lacks);
      end = std::find_if_not(begin, lacking.cend(), lacks);
      const auto place = [&](const int* at) { return static_cast<int>(at - lacking.data()); };
      script.push_back({1, {component}, place(begin), place(end) - 1, bits, bits - 1});
    }
  }
}

std::vector<jpeg_scan_info> random_script(int components, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<jpeg_scan_info> script;
  const auto add_dc_scans = [&](int high, int low) {
    for (int first = 0; first < components; first += script.back().comps_in_scan) {
      const int count = std::uniform_int_distribution(1, components - first)(random);
      script.push_back({count, {first, first + 1, first + 2}, 0, 0, high, low});
    }
  };
  const auto shift = static_cast<int>(random() % 3);
  add_dc_scans(0, shift);
  for (int c = 0; c < components; ++c) {
    add_ac_scans(static_cast<int>(seed % 3 + static_cast<unsigned>(c)) % components, random,
                 script);
  }
  for (int bits = shift; bits > 0; --bits) add_dc_scans(bits, bits - 1);
  return script;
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
  std::vector<jpeg_scan_info> script;
  if (fixture.progressive && fixture.script != 0) {
    script = random_script(state.num_components, fixture.script);
    state.scan_info = script.data();
    state.num_scans = static_cast<int>(script.size());
  }

  std::mt19937 random(state.image_width + (1000 * state.image_height));
  std::vector<JSAMPLE> row;
  jpeg_start_compress(&state, TRUE);
  for (int y = 0; y < fixture.extent.height; ++y) {
    row.clear();
    for (int at = 0; at < fixture.extent.width * state.input_components; ++at) {
      row.push_back(
          sample(fixture, at / state.input_components, y, at % state.input_components, random));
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

Fixture random_fixture(std::mt19937& random, int longest_side, bool progressive) {
  const auto from = [&](int least, int most) {
    return std::uniform_int_distribution(least, most)(random);
  };
  return {.extent = {from(1, longest_side), from(1, longest_side)},
          .sampling = kSamplings.at(random() % kSamplings.size()),
          .quality = from(1, 100),
          .content = static_cast<Content>(from(0, 3)),
          .restart_interval = from(0, 2) == 0 ? static_cast<unsigned>(from(1, 1 << from(0, 6))) : 0,
          .optimized = random() % 2 == 0,
          .shares_tables = random() % 8 == 0,
          .progressive = progressive,
          .script = progressive && from(0, 1) == 0 ? static_cast<unsigned>(from(1, 1 << 20)) : 0};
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
