#pragma once

// Every read from the cache is verified, so its pages have XXH3, which is several times as fast as
// a CRC. It is compiled from xxHash's header, since only some builds of that library use AVX2.

#include <cstddef>
#include <cstdint>

namespace stoker {

std::uint64_t page_hash(const void* bytes, std::size_t size);

/// The same, for a CPU that has AVX2.
std::uint64_t page_hash_avx2(const void* bytes, std::size_t size);

}  // namespace stoker
