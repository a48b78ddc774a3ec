#pragma once

// Streams that are drawn on a thread of your own process. Their items go through shared memory to
// the workers, which decode them and run the ops. See docs/reference/streams.md.
//
//     st::Loader loader(st::Pipeline(st::Drawn{}).field("image", st::DecodeImage{}),
//                       {.items = st::draw({.columns = columns, .next = next})});

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/arguments.hpp"
#include "stoker/export.hpp"
#include "stoker/extension.hpp"

namespace stoker {

class ItemQueue;

/// The source whose items come from `Options::items`.
struct Drawn {
  static constexpr std::string_view name = "drawn";
  void describe(Arguments& /*argument*/) {}
};

/// How the streams of several ranks are related.
enum class DrawnRanks : std::uint8_t {
  own,   ///< Each rank has items of its own. The pipeline needs `steps`, so that all end together.
  same,  ///< Every rank draws the same items, and takes its share of each step.
};

/// Set either `next` or `begin`.
///
/// One thread of the loader's calls them, and what they throw is thrown in the place of the batch
/// that needed the item. A loader that is destroyed waits a second for a call to return, and then
/// leaves the thread behind. So a function that may block for longer must own what it uses.
struct DrawnStream {
  /// Gives the next sample, or nothing at the end.
  using Next = std::function<std::optional<Sample>()>;

  Columns columns{};

  /// A stream that can be read only once. Each epoch goes on where the last one stopped, and no
  /// state can be resumed.
  Next next{};

  /// Starts the stream anew for each epoch. A state is resumed by drawing the epoch's items again.
  std::function<Next(std::int64_t epoch)> begin{};

  DrawnRanks ranks = DrawnRanks::own;
  std::vector<std::string> classes{};
};

/// The value of `Options::items` for one loader. Throws `PipelineError`.
STOKER_API std::shared_ptr<ItemQueue> draw(DrawnStream stream);

}  // namespace stoker
