#include "data/storage/checksum.hpp"

#include <zlib.h>

namespace stoker {

std::uint32_t checksum(Bytes bytes) {
  return static_cast<std::uint32_t>(::crc32_z(0, bytes.data(), bytes.size()));
}

}  // namespace stoker
