#include "loader/streams/drawn/bookmark.hpp"

#include <fmt/core.h>

#include <sstream>

#include "pipeline/order/batcher.hpp"
#include "stoker/errors.hpp"

namespace stoker {

// The two texts may be empty, so each has a colon before it.
std::string Bookmark::to_text() const {
  std::string text = fmt::format("drawn {} {} {} {}", rank, world, epoch, turn);
  if (mark) text += fmt::format(" {} :{} :{}", mark->item, mark->digest, mark->saved);
  return text;
}

Bookmark Bookmark::from_text(const std::string& text) {
  constexpr std::int64_t kBeyondAnyTurn = std::int64_t{1} << 53;
  std::istringstream in(text);
  Bookmark found;
  std::string kind;
  in >> kind >> found.rank >> found.world >> found.epoch >> found.turn;
  bool is_valid = in && kind == "drawn" && found.epoch >= 0 && found.epoch <= kMaxEpoch &&
                  found.turn >= 0 && found.turn < kBeyondAnyTurn;
  if (is_valid && !in.eof()) {
    ItemQueue::Mark& mark = found.mark.emplace();
    in >> mark.item >> mark.digest >> mark.saved;
    is_valid = in && in.eof() && mark.item >= 0 && mark.item <= found.turn &&
               mark.digest.starts_with(':') && mark.saved.starts_with(':');
    mark.digest.erase(0, 1);
    mark.saved.erase(0, 1);
  }
  if (is_valid) return found;
  throw PipelineError("the state's snapshots are damaged, or are not those of a drawn stream");
}

}  // namespace stoker
