#pragma once

// A stream's steps are planned from how many items it has given. So it is packed where its
// documents are drawn, and its items are rows.

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "stoker/extension.hpp"
#include "workers/wrappers/wrapper.hpp"

namespace stoker {

struct LanePacking {
  Packed spec;
  std::string where;
  std::vector<std::string> read;  ///< The columns that the pipeline reads.
  Hash key;                       ///< Of the stream's random numbers, as in `filter_stream`.
  std::function<void()> alive;    ///< Called after each document.
};

/// Packs each lane by itself.
std::unique_ptr<UserStream> pack_stream(std::unique_ptr<UserStream> stream, LanePacking packing);

/// Whether the innermost source is a stream that the loader's own process draws.
bool is_around_drawn(const Packed& spec);

/// Passes on the items of such a stream, which that process must have packed.
std::unique_ptr<Wrapper> open_drawn_rows(Opener& opener, const Packed& spec,
                                         const std::string& where);

}  // namespace stoker
