#pragma once

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/config.h>

#include <exception>
#include <memory>
#include <optional>
#include <vector>

#include "data/sources/tables/table_file.hpp"

namespace stoker {

/// Lets Arrow read a file through Stoker's storage, and remembers where it put what it read. Arrow
/// does not copy cells that need no decoding, so a cell's address tells its offset in the file.
class ArrowInput final : public arrow::io::RandomAccessFile {
 public:
  explicit ArrowInput(TableFile::Input input) : input_(std::move(input)) {}

  /// Runs code that calls Arrow, and turns Arrow's exceptions into Stoker's.
  void guard(const std::function<void()>& work);

  /// Throws what made a read fail, or else the status, unless it is OK.
  void check(const arrow::Status& status);

  template <class T>
  T check(arrow::Result<T> result) {
    check(result.status());
    return std::move(result).ValueUnsafe();
  }

  /// The offset of bytes that Arrow has given, which must be alive, if it read them to that place.
  std::optional<std::uint64_t> offset_of(Bytes bytes);

  /// Keeps the buffers of the latest `count` reads alive for `offset_of`. By default it is none.
  void remember(std::size_t count);

  [[nodiscard]] std::int64_t size() const { return static_cast<std::int64_t>(input_.size); }

  using RandomAccessFile::ReadAt;
  arrow::Result<std::int64_t> ReadAt(std::int64_t position, std::int64_t count, void* out) override;
  arrow::Result<std::shared_ptr<arrow::Buffer>> ReadAt(std::int64_t position,
                                                       std::int64_t count) override;
  arrow::Result<std::int64_t> Read(std::int64_t count, void* out) override;
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(std::int64_t count) override;
  arrow::Result<std::string_view> Peek(std::int64_t count) override;
  arrow::Status Seek(std::int64_t position) override;
  arrow::Result<std::int64_t> Tell() const override { return position_; }
  arrow::Result<std::int64_t> GetSize() override { return size(); }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

  // Arrow's own would start a pool of threads.
  using RandomAccessFile::ReadAsync;
  arrow::Future<std::shared_ptr<arrow::Buffer>> ReadAsync(const arrow::io::IOContext& context,
                                                          std::int64_t position,
                                                          std::int64_t count) override;
#if ARROW_VERSION_MAJOR >= 25
  arrow::Future<std::shared_ptr<arrow::Buffer>> ReadAsync(const arrow::io::IOContext& context,
                                                          std::int64_t position, std::int64_t count,
                                                          bool allow_short_read) override;
#endif

 private:
  struct Origin {
    Bytes memory;
    std::uint64_t offset = 0;

    /// Null if the memory is Arrow's own. It may have been freed and used again since.
    std::shared_ptr<arrow::Buffer> owner;
  };

  [[nodiscard]] std::int64_t within_file(std::int64_t position, std::int64_t count) const;
  arrow::Status fill(std::int64_t position, MutableBytes out);
  void note(Origin origin);
  bool is_in_file(Bytes bytes, std::uint64_t offset);

  TableFile::Input input_;
  std::int64_t position_ = 0;
  std::exception_ptr fault_;
  std::size_t remembered_ = 0;
  std::vector<Origin> origins_;
  Buffer peeked_;

  /// The part of the file that `is_in_file` read last.
  Buffer compared_;
  Bytes window_;
  std::uint64_t window_offset_ = 0;
};

}  // namespace stoker
