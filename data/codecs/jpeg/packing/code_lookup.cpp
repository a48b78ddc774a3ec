#include "data/codecs/jpeg/packing/code_lookup.hpp"

#include <algorithm>

namespace stoker {

CodeLookup::Code CodeLookup::code_of(unsigned length, std::uint8_t symbol) const {
  Code code{.length = static_cast<std::uint8_t>(length), .symbol = symbol};
  code.bits = static_cast<std::uint8_t>(length + (code.ends_band() ? symbol / 16U : code.size()));
  if (code.size() != 0 && code.size() <= most_size_) code.zeros = symbol / 16U;
  return code;
}

void CodeLookup::set(const HuffmanTable& table, unsigned most_size) {
  table_ = table;
  most_size_ = most_size;
  short_symbols_ = 0;
  Code* next = short_codes_.data();
  for (unsigned length = 1; length <= kShortBits; ++length) {
    for (unsigned left = table.counts[length - 1]; left > 0; --left) {
      next = std::fill_n(next, 1U << (kShortBits - length),
                         code_of(length, table.symbols[short_symbols_++]));
    }
  }
  first_long_code_ = 2 * static_cast<unsigned>(next - short_codes_.data());
  std::fill(next, short_codes_.data() + short_codes_.size(), Code{});
}

CodeLookup::Code CodeLookup::find_long(std::uint64_t bits) const {
  unsigned first = first_long_code_;
  unsigned shorter = short_symbols_;
  for (unsigned length = kShortBits + 1; length <= 16; ++length) {
    const unsigned count = table_.counts[length - 1];
    const std::uint64_t place = leading_bits(bits, length) - first;
    if (place < count) return code_of(length, table_.symbols[shorter + place]);
    first = 2 * (first + count);
    shorter += count;
  }
  return {};
}

}  // namespace stoker
