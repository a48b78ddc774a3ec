#include "datasets/value.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "core/faults.hpp"
#include "datasets/storage.hpp"

namespace stoker {

void Value::read(MutableBytes out) const {
  if (number_) {
    std::memcpy(out.data(), &*number_, sizeof *number_);
  } else if (!file_) {
    copy_bytes(memory_, out.data());
  } else {
    try {
      file_->read(offset_, out);
    } catch (const IoFault& fault) {
      throw IoFault(fmt::format("{}: {}", file_->path(), fault.what()));
    }
    if (convert_ != nullptr) convert_(out);
  }
}

void Value::prefetch() const {
  if (file_) file_->prefetch(offset_, size_);
}

}  // namespace stoker
