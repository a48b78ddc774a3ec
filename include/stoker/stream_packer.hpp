#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "stoker/export.hpp"
#include "stoker/extension.hpp"
#include "stoker/wrappers.hpp"

namespace stoker {

/// Packs a stream of documents into rows, as `Packed` does for a stream with lanes. Use it for a
/// stream that your own thread draws: put its rows in the `ItemQueue`, and give the pipeline the
/// same `Packed` around `Drawn`.
///
/// It packs a window of documents at a time, and draws the next window's little by little while it
/// gives the rows of the last. The rows depend only on the documents and the arguments.
class STOKER_API StreamPacker {
 public:
  struct Documents {
    /// Gives nothing at the end, and throws `BadData` in the place of a bad document. At least
    /// `more` calls follow before any `save`, unless the packer is dropped.
    std::function<std::optional<Sample>(std::int64_t more)> next;

    /// What would bring the documents back to this point, if anything can.
    std::function<std::optional<std::string>()> save;
  };

  /// `columns` are the documents'. The spec's `source` is not used. Throws `PipelineError`.
  StreamPacker(const Packed& spec, const Columns& columns);
  StreamPacker(const StreamPacker&) = delete;
  StreamPacker& operator=(const StreamPacker&) = delete;
  ~StreamPacker();

  /// Those of the rows.
  [[nodiscard]] Columns columns() const;

  /// The next row, or nothing at the end. Throws `BadData` once for each bad document, after which
  /// it can go on, and whatever else the documents throw.
  std::optional<Sample> next(const Documents& documents);

  /// What `load` needs to bring a new packer to this point. It holds at most one row's tokens.
  /// Nothing if the documents cannot be saved, or before the first row.
  [[nodiscard]] std::optional<std::string> save() const;

  /// Call it before `next`, and bring the documents to `documents_in(saved)`. Both throw `Error` if
  /// `saved` is damaged, and this one also if it is of other arguments or columns.
  void load(std::string_view saved);
  static std::string documents_in(std::string_view saved);

 private:
  class Windows;

  std::unique_ptr<Windows> windows_;
};

}  // namespace stoker
