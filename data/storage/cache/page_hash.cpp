#include "data/storage/cache/page_hash.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace stoker {

std::uint64_t page_hash(const void* bytes, std::size_t size) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return page_hash_avx2(bytes, size);
#endif
  return XXH3_64bits(bytes, size);
}

}  // namespace stoker
