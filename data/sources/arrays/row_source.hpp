#pragma once

#include <string>
#include <vector>

#include "data/sources/source.hpp"
#include "data/storage/file_set.hpp"

namespace stoker {

/// Rows of equal size, `stride` bytes apart in one file.
struct RowBlock {
  enum class Form : std::uint8_t { plain, big_endian, cifar_planes };

  DataFile file;
  std::uint64_t rows = 0;
  std::uint64_t offset = 0;
  std::uint64_t stride = 0;
  Form form = Form::plain;

  /// Put between the file's name and a row's number, in keys.
  std::string part = ", row ";
};

/// What turns stored items of this size into a column's. Null if they are the same.
Value::Convert converter_of(RowBlock::Form form, std::size_t item_bytes);

/// A source whose columns are rows of fixed size, so that the index needs nothing for each sample.
class RowSource : public Source {
 public:
  /// `what` names the data in the log.
  template <class Spec>
  RowSource(std::string what, const Spec& spec, const Limits& limits)
      : Source(limits), what_(std::move(what)), leave_out_(spec.leave_out), accept_(spec.accept) {}

  std::vector<std::uint8_t> list(const std::function<void()>& alive) final;

 protected:
  struct Rows {
    Catalog catalog;

    /// Each column's blocks. All columns have the same number of rows, at least one, and the first
    /// gives the samples' keys. A column without blocks is read from `labels`, as int64.
    std::vector<std::vector<RowBlock>> blocks;

    /// One for each row, or none.
    std::vector<std::int32_t> labels;

    /// For the index's content digest.
    Hash content;
  };

  /// Throws PipelineError.
  virtual Rows find_rows(Progress& progress, Omissions& omissions) = 0;

  Value open(const Index& index, std::int64_t sample, std::size_t column) final;

 private:
  std::string what_;
  LeaveOut leave_out_;
  Accept accept_;
  FileSet files_{[this] { return list_again(); }};
};

std::uint64_t rows_in(const std::vector<RowBlock>& blocks);

}  // namespace stoker
