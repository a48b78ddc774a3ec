// On x86-64 this file is compiled for AVX2, so it must share no inline function with another.

#include "data/storage/cache/page_hash.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace stoker {

std::uint64_t page_hash_avx2(const void* bytes, std::size_t size) {
  return XXH3_64bits(bytes, size);
}

}  // namespace stoker
