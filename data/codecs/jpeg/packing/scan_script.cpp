#include "data/codecs/jpeg/packing/scan_script.hpp"

#include <algorithm>
#include <numeric>
#include <optional>

#include "data/codecs/jpeg/jpeg_scans.hpp"
#include "data/codecs/jpeg/packing/headers.hpp"
#include "pipeline/pixels/jpeg_progression.hpp"

namespace stoker {
namespace {

class ScriptReader {
 public:
  ScriptReader(const JpegDecompressor& jpeg, std::vector<ScanHeader>& scans)
      : state_(jpeg.state()),
        rest_(jpeg.unread()),
        scans_(scans),
        restart_interval_(state_.restart_interval) {
    for (int number = 0; number < NUM_HUFF_TBLS; ++number) {
      tables_[0][number] = huffman_table(state_, /*is_dc=*/true, number);
      tables_[1][number] = huffman_table(state_, /*is_dc=*/false, number);
    }
    for (auto& bits : lacking_) bits.fill(kAllBits);
  }

  bool read() {
    if (!has_distinct_components() || !add_scan(first_header())) return false;
    while (code_ != JPEG_EOI) {
      if (!read_segment()) return false;
    }
    const auto is_complete = [](const auto& bits) { return std::ranges::max(bits) == 0; };
    return std::all_of(lacking_.begin(), lacking_.begin() + state_.num_components, is_complete);
  }

 private:
  static constexpr std::uint8_t kHuffmanTables = 0xc4;
  static constexpr std::uint8_t kScan = 0xda;
  static constexpr std::uint8_t kRestartInterval = 0xdd;
  static constexpr unsigned kAllBits = 255;
  static constexpr unsigned kMostShift = 13;

  [[nodiscard]] bool has_distinct_components() const {
    const auto id = [&](int c) { return state_.comp_info[c].component_id; };
    return state_.num_components == 1 || (id(0) != id(1) && id(0) != id(2) && id(1) != id(2));
  }

  /// The body of the SOS segment that libjpeg has just read.
  [[nodiscard]] Bytes first_header() const {
    const std::size_t size = 4 + (2 * static_cast<std::size_t>(state_.comps_in_scan));
    return {rest_.data() - size, size};
  }

  /// Reads the segment whose marker was the last thing read, and the marker after it.
  bool read_segment() {
    if (rest_.size() < 2) return false;
    const std::size_t length = (std::size_t{rest_[0]} << 8U) | rest_[1];
    if (length < 2 || length > rest_.size()) return false;
    const Bytes body = rest_.subspan(2, length - 2);
    rest_ = rest_.subspan(length);
    if (code_ == kScan) return add_scan(body);
    if (code_ == kHuffmanTables) return define_tables(body) && read_marker();
    if (code_ == kRestartInterval && body.size() == 2) {
      restart_interval_ = (std::size_t{body[0]} << 8U) | body[1];
      return read_marker();
    }
    return (code_ == JPEG_COM || (code_ >= JPEG_APP0 && code_ < JPEG_APP0 + 16)) && read_marker();
  }

  /// A marker may have any number of 0xff fill bytes before it.
  bool read_marker() {
    const auto code = std::ranges::find_if(rest_, [](std::uint8_t byte) { return byte != 0xff; });
    if (code == rest_.begin() || code == rest_.end()) return false;
    code_ = *code;
    rest_ = {code + 1, rest_.end()};
    return true;
  }

  bool pass_coded_data() {
    do {
      rest_ = rest_.subspan(find_marker(rest_, 0));
      if (!read_marker()) return false;
    } while (code_ == 0 || (code_ >= JPEG_RST0 && code_ < JPEG_RST0 + 8));
    return true;
  }

  bool define_tables(Bytes body) {
    while (!body.empty()) {
      HuffmanTable table{};
      constexpr std::size_t kHead = 1 + sizeof table.counts;
      if (body.size() < kHead || body[0] / 16 > 1 || body[0] % 16 >= NUM_HUFF_TBLS) return false;
      std::copy_n(&body[1], sizeof table.counts, table.counts);
      const auto symbols = std::accumulate(table.counts, std::end(table.counts), std::size_t{0});
      if (symbols > sizeof table.symbols || kHead + symbols > body.size()) return false;
      std::ranges::copy(body.subspan(kHead, symbols), table.symbols);
      tables_[body[0] / 16][body[0] % 16] = table;
      body = body.subspan(kHead + symbols);
    }
    return true;
  }

  bool add_scan(Bytes header) {
    if (header.empty() || header[0] == 0 || header[0] > state_.num_components ||
        header.size() != 4 + (2 * std::size_t{header[0]})) {
      return false;
    }
    ScanHeader& scan = scans_.emplace_back();
    const Bytes band = header.last(3);
    scan.count = header[0];
    scan.first = band[0];
    scan.last = band[1];
    scan.shift = band[2] % 16U;
    scan.refines = band[2] >= 16;
    scan.restart_interval = restart_interval_;
    const bool has_band = scan.is_dc() ? scan.last == 0
                                       : scan.first <= scan.last && scan.last < DCTSIZE2 &&
                                             scan.count == 1 && ++ac_scans_ <= kMostAcScans;
    if (!has_band || scan.shift > kMostShift || (scan.refines && band[2] / 16U != scan.shift + 1)) {
      return false;
    }
    int component = 0;  // They must come in the frame's order.
    for (std::size_t i = 0; i < scan.count; ++i, ++component) {
      while (component < state_.num_components &&
             state_.comp_info[component].component_id != header[1 + (2 * i)]) {
        ++component;
      }
      scan.parts.at(i).component = component;
      if (component == state_.num_components || !continues(scan, component) ||
          !find_table(scan, header[2 + (2 * i)], scan.parts.at(i).table)) {
        return false;
      }
    }
    const std::uint8_t* const coded = rest_.data();
    if (!pass_coded_data()) return false;
    scan.coded = {coded, rest_.data()};
    return true;
  }

  /// Notes the bits that the scan gives. Returns whether they are the next ones.
  bool continues(const ScanHeader& scan, int component) {
    auto& lacking = lacking_.at(static_cast<std::size_t>(component));
    if (!scan.is_dc() && lacking[0] == kAllBits) return false;
    for (unsigned at = scan.first; at <= scan.last; ++at) {
      if (lacking[at] != (scan.refines ? scan.shift + 1 : kAllBits)) return false;
      lacking[at] = scan.shift;
    }
    return true;
  }

  bool find_table(const ScanHeader& scan, unsigned numbers, HuffmanTable& table) const {
    if (numbers / 16 >= NUM_HUFF_TBLS || numbers % 16 >= NUM_HUFF_TBLS) return false;
    if (scan.is_dc() && scan.refines) return true;
    const auto& found = scan.is_dc() ? tables_[0][numbers / 16] : tables_[1][numbers % 16];
    if (!found) return false;
    table = *found;
    return is_valid(table, scan.is_dc());
  }

  const jpeg_decompress_struct& state_;
  Bytes rest_;
  std::vector<ScanHeader>& scans_;
  std::size_t restart_interval_;
  std::uint8_t code_ = 0;  ///< Of the last marker read.
  int ac_scans_ = 0;
  std::optional<HuffmanTable> tables_[2][NUM_HUFF_TBLS];  ///< DC, then AC.

  /// How many low bits of each component's coefficients are still to come.
  std::array<std::array<unsigned, DCTSIZE2>, 3> lacking_{};
};

}  // namespace

bool read_scan_script(const JpegDecompressor& jpeg, std::vector<ScanHeader>& scans) {
  scans.clear();
  return ScriptReader(jpeg, scans).read();
}

}  // namespace stoker
