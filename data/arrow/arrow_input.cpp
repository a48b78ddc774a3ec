#include "data/arrow/arrow_input.hpp"

#include <arrow/memory_pool.h>
#include <arrow/util/future.h>
#include <parquet/exception.h>

#include <algorithm>
#include <cstring>
#include <ranges>
#include <utility>

#include "base/system/faults.hpp"

namespace stoker {

using BufferResult = arrow::Result<std::shared_ptr<arrow::Buffer>>;

void ArrowInput::guard(const std::function<void()>& work) {
  fault_ = nullptr;
  try {
    work();
  } catch (const parquet::ParquetStatusException& error) {
    check(error.status());
  } catch (const parquet::ParquetException& error) {
    check(arrow::Status::Invalid(error.what()));
  } catch (const std::logic_error& error) {
    check(arrow::Status::Invalid(error.what()));
  }
  remember(0);
}

void ArrowInput::check(const arrow::Status& status) {
  if (status.ok()) return;
  remember(0);
  if (fault_) std::rethrow_exception(std::exchange(fault_, nullptr));
  const std::string message = status.message().substr(0, status.message().find('\n'));
  if (status.IsOutOfMemory() || status.IsNotImplemented()) {
    throw LastingFault("Arrow " ARROW_VERSION_STRING " cannot read it: " + message);
  }
  throw BadData("the file is damaged: " + message);
}

std::optional<std::uint64_t> ArrowInput::offset_of(Bytes bytes) {
  const auto address = reinterpret_cast<std::uintptr_t>(bytes.data());
  for (const Origin& origin : std::views::reverse(origins_)) {
    const std::uint64_t inside = address - reinterpret_cast<std::uintptr_t>(origin.memory.data());
    if (inside > origin.memory.size() || bytes.size() > origin.memory.size() - inside) continue;
    const std::uint64_t offset = origin.offset + inside;
    if (origin.owner || is_in_file(bytes, offset)) return offset;
  }
  return std::nullopt;
}

bool ArrowInput::is_in_file(Bytes bytes, std::uint64_t offset) {
  constexpr std::uint64_t kWindow = 1 << 20;
  if (bytes.empty()) return true;
  if (offset < window_offset_ || offset + bytes.size() > window_offset_ + window_.size()) {
    window_ = {};
    const MutableBytes window =
        compared_.take(std::min(std::max(kWindow, bytes.size()), input_.size - offset));
    input_.read(offset, window);
    window_ = window;
    window_offset_ = offset;
  }
  return std::memcmp(&window_[offset - window_offset_], bytes.data(), bytes.size()) == 0;
}

void ArrowInput::remember(std::size_t count) {
  remembered_ = count;
  origins_.clear();
}

void ArrowInput::note(Origin origin) {
  origins_.push_back(std::move(origin));
  if (origins_.size() > remembered_) origins_.erase(origins_.begin());
}

std::int64_t ArrowInput::within_file(std::int64_t position, std::int64_t count) const {
  return position < 0 || position > size() ? 0
                                           : std::clamp<std::int64_t>(count, 0, size() - position);
}

// Arrow would turn an exception into a status of its own, so it is kept here for `check`.
arrow::Status ArrowInput::fill(std::int64_t position, MutableBytes out) {
  try {
    if (!out.empty()) input_.read(to_size(position), out);
    return arrow::Status::OK();
  } catch (...) {
    fault_ = std::current_exception();
    return arrow::Status::IOError("the read failed");
  }
}

arrow::Result<std::int64_t> ArrowInput::ReadAt(std::int64_t position, std::int64_t count,
                                               void* out) {
  const MutableBytes memory(static_cast<std::uint8_t*>(out), to_size(within_file(position, count)));
  ARROW_RETURN_NOT_OK(fill(position, memory));
  note({memory, to_size(position), nullptr});
  return std::ssize(memory);
}

BufferResult ArrowInput::ReadAt(std::int64_t position, std::int64_t count) {
  ARROW_ASSIGN_OR_RAISE(
      std::shared_ptr<arrow::Buffer> buffer,
      arrow::AllocateBuffer(within_file(position, count), arrow::system_memory_pool()));
  const MutableBytes memory(buffer->mutable_data(), to_size(buffer->size()));
  ARROW_RETURN_NOT_OK(fill(position, memory));
  note({memory, to_size(position), buffer});
  return buffer;
}

arrow::Result<std::int64_t> ArrowInput::Read(std::int64_t count, void* out) {
  return ReadAt(std::exchange(position_, position_ + within_file(position_, count)), count, out);
}

BufferResult ArrowInput::Read(std::int64_t count) {
  return ReadAt(std::exchange(position_, position_ + within_file(position_, count)), count);
}

arrow::Result<std::string_view> ArrowInput::Peek(std::int64_t count) {
  const MutableBytes memory = peeked_.take(to_size(within_file(position_, count)));
  ARROW_RETURN_NOT_OK(fill(position_, memory));
  return text_of(memory);
}

arrow::Status ArrowInput::Seek(std::int64_t position) {
  position_ = position;
  return arrow::Status::OK();
}

arrow::Future<std::shared_ptr<arrow::Buffer>> ArrowInput::ReadAsync(
    const arrow::io::IOContext& /*context*/, std::int64_t position, std::int64_t count) {
  return arrow::Future<std::shared_ptr<arrow::Buffer>>::MakeFinished(ReadAt(position, count));
}

#if ARROW_VERSION_MAJOR >= 25
arrow::Future<std::shared_ptr<arrow::Buffer>> ArrowInput::ReadAsync(
    const arrow::io::IOContext& /*context*/, std::int64_t position, std::int64_t count,
    bool allow_short_read) {
  return arrow::Future<std::shared_ptr<arrow::Buffer>>::MakeFinished(
      ReadAt(position, count, allow_short_read));
}
#endif

}  // namespace stoker
