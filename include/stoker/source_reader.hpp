#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "stoker/arguments.hpp"
#include "stoker/export.hpp"
#include "stoker/extension.hpp"

namespace stoker {

/// Reads single samples of a built-in source in this process, for a look at the data. One thread
/// may use it at a time.
class STOKER_API SourceReader {
 public:
  /// Lists the source, and throws `PipelineError` where a loader would. `interrupt` is polled
  /// meanwhile, and true ends the listing with `Interrupted`.
  explicit SourceReader(const Description& source, const std::function<bool()>& interrupt = {});
  SourceReader(const SourceReader&) = delete;
  SourceReader& operator=(const SourceReader&) = delete;
  ~SourceReader();

  [[nodiscard]] std::int64_t size() const;
  [[nodiscard]] const std::vector<std::string>& classes() const;

  /// The columns, and which of them hold text.
  [[nodiscard]] FunctionInput columns(const std::vector<std::string>& names = {}) const;

  /// A sample as it is stored: an image is the bytes of its file. `names` are the columns to read,
  /// or empty for all of them. Throws `SampleError`, or `Error` if there is no such sample.
  [[nodiscard]] NamedSample read(std::int64_t index, const std::vector<std::string>& names = {});

 private:
  struct Listed;
  std::unique_ptr<Listed> listed_;
};

}  // namespace stoker
