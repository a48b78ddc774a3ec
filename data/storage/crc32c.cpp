#include "data/storage/crc32c.hpp"

#include <isa-l/crc.h>

#include <algorithm>

namespace stoker {

std::uint32_t crc32c(Bytes bytes) {
  constexpr std::size_t kMostAtOnce = 1 << 30;  // ISA-L takes the size as an int.
  std::uint32_t crc = ~0U;
  while (!bytes.empty()) {
    const std::size_t size = std::min(bytes.size(), kMostAtOnce);
    // ISA-L only reads the bytes.
    crc = ::crc32_iscsi(const_cast<std::uint8_t*>(bytes.data()), static_cast<int>(size), crc);
    bytes = bytes.subspan(size);
  }
  return ~crc;
}

}  // namespace stoker
