#include "loader/cpu/pages.hpp"

#include <sys/mman.h>

#include <cerrno>

#include "base/tensor/shape.hpp"
#include "base/text/text.hpp"
#include "stoker/errors.hpp"

namespace stoker {

Pages::~Pages() {
  if (size_ > 0) ::munmap(data_, size_);
}

void Pages::grow(std::size_t bytes) {
  const std::size_t size = round_up(bytes + (bytes / 4), 4096);
  // The new place always comes from mmap. ThreadSanitizer does not follow mremap, and would take
  // the writes of whoever had those addresses before for a race.
  void* data = ::mmap(nullptr, size, size_ > 0 ? PROT_NONE : PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data != MAP_FAILED && size_ > 0) {
    data = ::mremap(data_, size_, size, MREMAP_MAYMOVE | MREMAP_FIXED, data);
  }
  if (data == MAP_FAILED) {
    throw Error(fmt::format("cannot take {} for a batch: {} (lower batch_size, or prefetch)",
                            format_bytes(size), system_message(errno)));
  }
  ::madvise(data, size, MADV_HUGEPAGE);
  data_ = static_cast<std::uint8_t*>(data);
  size_ = size;
}

}  // namespace stoker
