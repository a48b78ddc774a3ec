#pragma once

// What the targets for sources share.

#include <algorithm>
#include <cstdlib>
#include <string>

#include "base/system/faults.hpp"
#include "data/listings/open_index.hpp"
#include "data/sources/source.hpp"
#include "stoker/errors.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace fuzz {

/// Call it before `try_source`. The cache makes each new file wait for the clock's next tick, so
/// it is only for sources that seldom use it.
inline void set_cache(bool wanted) {
  [[maybe_unused]] static const bool done = [&] {
    const std::string file = scratch_file("file", "");
    ::setenv("XDG_CACHE_HOME", (wanted ? file + "-cache" : file).c_str(), 1);
    ::setenv("TMPDIR", file.c_str(), 1);
    ::setenv("STOKER_LOG", "off", 1);
    return true;
  }();
}

inline void try_value(stoker::Source& source, const stoker::Index& index, std::int64_t sample,
                      std::size_t column) {
  using stoker::Column;
  stoker::Buffer buffer;
  const std::size_t size = source.locate(index, sample, {&column, 1}).value.read(buffer).size();
  Column type = index.catalog().schema[column];
  if (type.kind != Column::Kind::tensor || (type.varies() && !index.has_lengths(column))) return;
  if (type.varies()) type.shape.extents[0] = index.length(sample, column);
  require(size == type.shape.elements() * size_of(type.dtype), "a tensor has its column's shape");
}

/// Lists a source, and reads its first and last samples. False if it was refused.
inline bool try_source(const stoker::SourceSpec& spec) {
  const auto source = stoker::open_source(spec, {.sample_bytes = 1 << 20});
  std::vector<std::uint8_t> listed;
  try {
    listed = source->list([] {});
  } catch (const stoker::PipelineError&) {
    return false;
  }
  const stoker::Index index = stoker::open_index(listed);
  require(index.size() > 0, "a source that is listed has samples");
  require(index.labels().empty() || std::ssize(index.labels()) == index.size(),
          "labels are for all");
  const std::size_t columns = std::min<std::size_t>(index.catalog().schema.size(), 16);
  for (std::int64_t sample = 0; sample < index.size(); ++sample) {
    if (sample == 8) sample = std::max(sample, index.size() - 2);
    require(!index.key(sample).empty(), "a sample has a key");
    for (std::size_t column = 0; column < columns; ++column) {
      try {
        try_value(*source, index, sample, column);
      } catch (const stoker::BadData&) {  // NOLINT(bugprone-empty-catch): a bad sample
      } catch (const stoker::IoFault& fault) {
        require(std::holds_alternative<stoker::Manifest>(spec), fault.what());
      }
    }
  }
  return true;
}

/// A number as its little-endian bytes.
template <class T>
std::string raw(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace fuzz
