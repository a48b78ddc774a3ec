#include "data/codecs/jpeg/jpeg_packer.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <algorithm>
#include <cstring>
#include <span>

#include "data/codecs/jpeg/jpeg_decompressor.hpp"

namespace stoker {
namespace {

constexpr std::uint8_t kPrefix = 0xff;

#ifdef __x86_64__
constexpr std::ptrdiff_t kChunk = sizeof(__m256i);

/// The output is a ring that is not in the processor's cache, so it is prefetched this far ahead.
constexpr std::uintptr_t kWriteAhead = 3072;

[[gnu::target("avx2")]] __m256i load(const std::uint8_t* from) {
  return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
}

/// Copies until it is within one chunk of the next marker, or two chunks of the end. `from[-1]`
/// must be readable. About one byte in 250 is stuffed, so a branch on that would often be
/// mispredicted: the step that removes a chunk's first stuffed byte runs even if there is none.
[[gnu::target("avx2,bmi,prfchw")]] void copy_chunks(const std::uint8_t*& from,
                                                    const std::uint8_t* end, std::uint8_t*& to) {
  const std::uint8_t* in = from;
  std::uint8_t* out = to;
  for (; end - in > 2 * kChunk; in += kChunk, out += kChunk) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it may be past the end, which a hint allows.
    __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(out) + kWriteAhead),
                       1);
    const __m256i bytes = load(in);
    const __m256i after_prefix = _mm256_cmpeq_epi8(load(in - 1), _mm256_set1_epi8(-1));
    if (_mm256_testz_si256(after_prefix, bytes) == 0) break;
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(out), bytes);
    auto stuffed = static_cast<unsigned>(_mm256_movemask_epi8(after_prefix));
    do {
      const unsigned at = _tzcnt_u32(stuffed);
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(out + at), load(in + at + 1));
      out -= static_cast<int>(stuffed != 0);
      stuffed &= stuffed - 1;
    } while (stuffed != 0);
  }
  // If the last byte copied is 0xff, step back so that the caller looks at what follows it.
  const int again = in[-1] == kPrefix ? 1 : 0;
  from = in - again;
  to = out - again;
}
#endif

/// Copies a JPEG's coded data up to its next marker, leaving out the zero that follows each 0xff.
/// Moves `rest` past the marker and `to` past the copy, after which it may write 64 more bytes.
/// Returns the marker's code, or 0 if there is none.
std::uint8_t copy_unstuffed(Bytes& rest, std::uint8_t*& to) {
  const std::uint8_t* in = rest.data();
  const std::uint8_t* const end = in + rest.size();
#ifdef __x86_64__
  if (in != end && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi")) {
    *to++ = *in++;
    copy_chunks(in, end, to);
  }
#endif
  for (;; in += 2) {
    const void* const found = std::memchr(in, kPrefix, static_cast<std::size_t>(end - in));
    if (found == nullptr || found == end - 1) return 0;
    to = std::copy(in, static_cast<const std::uint8_t*>(found), to);
    in = static_cast<const std::uint8_t*>(found);
    if (in[1] != 0) break;
    *to++ = kPrefix;
  }
  // A marker may have any number of 0xff fill bytes before it.
  in = std::find_if(in, end, [](std::uint8_t byte) { return byte != kPrefix; });
  if (in == end) return 0;
  rest = {in + 1, end};
  return *in;
}

/// Copies a table, unless libjpeg would refuse it.
bool copy_table(const JHUFF_TBL* from, bool is_dc, HuffmanTable& to) {
  if (from == nullptr) return false;
  unsigned codes = 0;
  std::size_t symbols = 0;
  for (unsigned length = 1; length <= 16; ++length) {
    codes = (2 * codes) + from->bits[length];
    symbols += from->bits[length];
    if (codes >= 1U << length) return false;  // No code may be all ones.
  }
  if (symbols > std::size(to.symbols)) return false;
  const std::span used(from->huffval, symbols);
  if (is_dc && std::ranges::any_of(used, [](unsigned size) { return size > 15; })) return false;
  to = {};
  std::copy_n(from->bits + 1, std::size(to.counts), to.counts);
  std::ranges::copy(used, to.symbols);
  return true;
}

bool copy_tables(const jpeg_decompress_struct& state, JpegTables& tables) {
  const auto same = [](const auto& one, const auto& other) {
    return std::memcmp(&one, &other, sizeof one) == 0;
  };
  for (int c = 0; c < 3; ++c) {
    const jpeg_component_info& component = state.comp_info[std::min(c, state.num_components - 1)];
    if (component.quant_tbl_no >= NUM_QUANT_TBLS || component.dc_tbl_no >= NUM_HUFF_TBLS ||
        component.ac_tbl_no >= NUM_HUFF_TBLS) {
      return false;
    }
    const JQUANT_TBL* const quant = state.quant_tbl_ptrs[component.quant_tbl_no];
    if (quant == nullptr) return false;
    std::ranges::copy(quant->quantval, tables.quant[c]);

    HuffmanTable dc;
    HuffmanTable ac;
    if (!copy_table(state.dc_huff_tbl_ptrs[component.dc_tbl_no], /*is_dc=*/true, dc) ||
        !copy_table(state.ac_huff_tbl_ptrs[component.ac_tbl_no], /*is_dc=*/false, ac)) {
      return false;
    }
    if (c == 2) return same(dc, tables.huffman[1][0]) && same(ac, tables.huffman[1][1]);
    tables.huffman[c][0] = dc;
    tables.huffman[c][1] = ac;
  }
  return false;
}

/// Whether this is one Huffman-coded sequential scan of gray, or of YCbCr in a usual sampling.
bool is_usual(const JpegDecompressor& jpeg) {
  constexpr int kBaseline = 0xc0;
  constexpr int kExtended = 0xc1;
  const jpeg_decompress_struct& state = jpeg.state();
  if ((jpeg.frame_marker() != kBaseline && jpeg.frame_marker() != kExtended) ||
      state.data_precision != 8 || state.Ss != 0 || state.Se != DCTSIZE2 - 1 || state.Ah != 0 ||
      state.Al != 0 || state.comps_in_scan != state.num_components) {
    return false;
  }
  if (state.jpeg_color_space == JCS_GRAYSCALE) return true;
  if (state.jpeg_color_space != JCS_YCbCr) return false;
  for (int c = 0; c < 3; ++c) {
    const jpeg_component_info& component = state.comp_info[c];
    const int most = c == 0 ? 2 : 1;
    if (state.cur_comp_info[c] != &component || component.h_samp_factor > most ||
        component.v_samp_factor > most) {
      return false;
    }
  }
  return true;
}

std::size_t parts(int length, int each) {
  return static_cast<std::size_t>((length + each - 1) / each);
}

}  // namespace

std::optional<Packing> JpegPacker::open(const JpegDecompressor& jpeg, const PackRequest& request) {
  const jpeg_decompress_struct& state = jpeg.state();
  scan_ = jpeg.unread();
  if (scan_.size() > kMostScanBytes || !is_usual(jpeg) || !copy_tables(state, tables_)) {
    return std::nullopt;
  }
  frame_.size = {static_cast<int>(state.image_width), static_cast<int>(state.image_height)};
  frame_.window = request.window;
  frame_.components = state.num_components;
  // A scan of one component has one block to an MCU, whatever its sampling factors.
  frame_.luma = state.num_components == 1
                    ? Extent{1, 1}
                    : Extent{state.max_h_samp_factor, state.max_v_samp_factor};
  frame_.shares_tables = static_cast<int>(
      std::memcmp(tables_.huffman[0], tables_.huffman[1], sizeof tables_.huffman[0]) == 0);
  frame_.restart_interval = static_cast<int>(state.restart_interval);

  const std::size_t mcus = parts(frame_.size.width, DCTSIZE * frame_.luma.width) *
                           parts(frame_.size.height, DCTSIZE * frame_.luma.height);
  intervals_ = state.restart_interval == 0 ? 1 : ((mcus - 1) / state.restart_interval) + 1;
  // An MCU takes two bits at least, and an interval a byte and a marker.
  if (mcus > 4 * scan_.size() || 3 * intervals_ > scan_.size()) return std::nullopt;
  return Packing{DeviceDecoder::jpeg,
                 packed_scan_bytes(scan_.size(), (scan_.size() / kStretchBytes) + intervals_)};
}

void JpegPacker::cut_interval(std::uint32_t begin, std::uint32_t end) {
  stretches_.push_back(begin | kBeginsInterval);
  for (std::uint32_t at = begin + kStretchBytes; at < end; at += kStretchBytes) {
    stretches_.push_back(std::min(at, end - kLeastStretchBytes));
  }
}

bool JpegPacker::pack(MutableBytes out) {
  std::uint8_t* const scan = out.data() + kScanOffset;
  std::uint8_t* to = scan;
  Bytes rest = scan_;
  stretches_.clear();
  for (std::size_t interval = 0; interval < intervals_; ++interval) {
    const auto begin = static_cast<std::uint32_t>(to - scan);
    const std::size_t expected = interval + 1 == intervals_ ? JPEG_EOI : JPEG_RST0 + (interval % 8);
    if (copy_unstuffed(rest, to) != expected || to == scan + begin) return false;
    cut_interval(begin, static_cast<std::uint32_t>(to - scan));
  }
  frame_.scan_bytes = static_cast<std::uint32_t>(to - scan);
  frame_.stretches = static_cast<std::uint32_t>(stretches_.size());
  stretches_.push_back(frame_.scan_bytes | kBeginsInterval);

  std::uint8_t* const offsets = out.data() + stretches_offset(frame_.scan_bytes);
  std::fill(to, offsets, 0);
  std::memcpy(offsets, stretches_.data(), std::span(stretches_).size_bytes());
  std::memcpy(out.data(), &frame_, sizeof frame_);
  std::memcpy(out.data() + sizeof frame_, &tables_, sizeof tables_);
  return true;
}

}  // namespace stoker
