#include "data/sources/value.hpp"

#include <algorithm>
#include <cstring>

#include "base/system/faults.hpp"
#include "data/storage/storage.hpp"

namespace stoker {

void Value::read(MutableBytes out) const {
  if (number_) {
    std::memcpy(out.data(), &*number_, sizeof *number_);
  } else if (!file_) {
    copy_bytes(memory_, out.data());
  } else {
    try {
      file_->read(offset_, out);
    } catch (const IoFault&) {
      rethrow_naming(file_->path());
    }
    if (convert_ != nullptr) convert_(out);
  }
}

Value Value::slice(std::size_t offset, std::size_t size) const {
  if (file_) return {file_, offset_ + offset, size, convert_};
  return number_ ? *this : Value(memory_.subspan(offset, size), written_);
}

Value Value::middle(std::size_t most) const {
  if (number_) return *this;
  const std::size_t size = std::min(size_, most);
  const std::size_t begin = (size_ - size) / 2;
  return file_ ? Value(file_, offset_ + begin, size) : Value(memory_.subspan(begin, size));
}

const StoredFile* Value::whole_file() const {
  return file_ && size_ == file_->size() ? file_.get() : nullptr;
}

std::int64_t Value::written(std::int64_t since) const {
  return whole_file() != nullptr ? file_->written(since) : written_;
}

void Value::prefetch() const {
  if (file_) file_->prefetch(offset_, size_);
}

}  // namespace stoker
