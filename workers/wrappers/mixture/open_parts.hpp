#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "workers/wrappers/mixture/part_reader.hpp"

namespace stoker {

/// The readers of a mixture's parts. Each is opened at its first use, and stays open while all of
/// them together cannot exceed the process's limit on open files.
class OpenParts {
 public:
  struct Opened {
    std::unique_ptr<PartReader> reader;
    bool may_close = true;
  };

  OpenParts(std::size_t parts, std::function<Opened(std::size_t part)> open);

  /// The result stays open until `use` is called for another part.
  PartReader& use(std::size_t part) { return at(in_use_ = part); }

  /// The result stays open until the next call.
  PartReader& at(std::size_t part);

 private:
  struct Slot {
    std::unique_ptr<PartReader> reader;
    std::size_t files = 0;
  };

  void make_room(std::size_t files);

  std::function<Opened(std::size_t)> open_;
  std::vector<Slot> slots_;
  std::vector<std::size_t> closable_;
  std::size_t in_use_ = 0;
  std::size_t files_ = 0;  ///< The most that the closable readers can have open.
  std::size_t most_files_;
};

/// Raises this process's soft limit on open files to its hard limit.
void allow_most_open_files();

}  // namespace stoker
