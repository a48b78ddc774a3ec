#include "pipeline/index/index_array.hpp"

#include <atomic>
#include <stdexcept>

#include "base/system/faults.hpp"

namespace stoker {

void refuse_index() {
  throw LastingFault(
      "its listing is malformed (remove the folder .stoker beside the data, or run stoker index "
      "again)");
}

Bytes IndexBytes::read(std::uint64_t offset, std::uint64_t size) const {
  if (size == 0) return {};
  const std::atomic_ref known(data_);
  if (const std::uint8_t* const data = known.load(std::memory_order_acquire)) {
    return {data + offset, size};
  }
  if (file_ == nullptr) throw std::logic_error("this index was opened without its file");
  const Bytes bytes = file_->read(offset_ + offset, size);
  if (size == size_) known.store(bytes.data(), std::memory_order_release);
  return bytes;
}

}  // namespace stoker
