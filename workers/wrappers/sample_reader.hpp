#pragma once

#include <string>
#include <vector>

#include "data/sources/source.hpp"
#include "stoker/extension.hpp"

namespace stoker {

/// Reads whole samples into memory, for a user's function. The source and the index must outlive
/// it.
class SampleReader {
 public:
  /// Reads the columns of these names, or all if there are none. Throws PipelineError about
  /// `where`.
  SampleReader(Source& source, const Index& index, const std::vector<std::string>& names,
               std::string_view where);

  [[nodiscard]] FunctionInput input() const;

  /// Leaves out the columns that the sample lacks. Throws BadData, IoFault or UserFault.
  NamedSample read(std::int64_t sample, Place place);

  /// The latest `Value::written` of the last sample read.
  [[nodiscard]] std::int64_t written() const { return written_; }

  /// Whether any sample so far was read from a file of its own, whose version no index holds.
  [[nodiscard]] bool has_read_own_files() const { return has_read_own_files_; }

  void prefetch(std::int64_t sample);

 private:
  struct Wanted {
    std::string name;
    std::size_t column = 0;
  };

  Datum read_column(std::int64_t sample, std::size_t number);

  Source& source_;
  const Index& index_;
  std::vector<Wanted> stored_;
  std::vector<std::string> name_columns_;
  std::int64_t written_ = 0;
  bool has_read_own_files_ = false;
};

}  // namespace stoker
