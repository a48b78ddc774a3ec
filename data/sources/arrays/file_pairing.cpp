#include "data/sources/arrays/file_pairing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text/parse.hpp"
#include "data/storage/file_numbers.hpp"

namespace stoker {
namespace {

std::vector<std::string> distinct_parts_of(const std::vector<RowBlock>& blocks) {
  std::vector<std::string> paths;
  paths.reserve(blocks.size());
  for (const RowBlock& block : blocks) paths.push_back(block.file.path);
  return distinct_parts(paths);
}

/// A glob sorts "10" before "2", which is unlikely to be the order of another column's one file.
std::optional<std::string> why_out_of_order(const std::vector<RowBlock>& blocks) {
  const std::vector<std::string> parts = distinct_parts_of(blocks);
  for (std::size_t i = 1; i < parts.size(); ++i) {
    const auto before = parse_number<std::uint64_t>(parts[i - 1]);
    const auto number = parse_number<std::uint64_t>(parts[i]);
    if (!before || !number || *before <= *number) continue;
    return fmt::format("{} comes before {}, which another column does not show",
                       blocks[i - 1].file.path, blocks[i].file.path);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> why_not_paired(const std::vector<RowBlock>& one,
                                          const std::vector<RowBlock>& other) {
  if (one.size() != other.size()) {
    const auto reason = why_out_of_order(one);
    return reason ? reason : why_out_of_order(other);
  }
  const std::vector<std::string> parts = distinct_parts_of(one);
  const std::vector<std::string> other_parts = distinct_parts_of(other);
  const std::set<std::string> known(parts.begin(), parts.end());
  const bool are_named_alike = std::ranges::any_of(
      other_parts, [&](const std::string& part) { return known.contains(part); });
  for (std::size_t i = 0; i < one.size(); ++i) {
    if (one[i].rows == other[i].rows && (!are_named_alike || parts[i] == other_parts[i])) continue;
    return fmt::format("{} ({} rows) is paired with {} ({} rows)", one[i].file.path, one[i].rows,
                       other[i].file.path, other[i].rows);
  }
  return std::nullopt;
}

}  // namespace stoker
