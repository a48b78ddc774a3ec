#include "loader/streams/lanes/lane_snapshots.hpp"

#include <fmt/core.h>

#include "base/text/parse.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

constexpr std::string_view kSnapshotDigits = "0123456789abcdef";

[[noreturn]] void refuse_snapshots() {
  throw PipelineError(
      R"(the state's "snapshots" are damaged; remove them, and the lanes are replayed instead)");
}

std::string_view take_until(std::string_view& text, char separator) {
  const std::size_t end = text.find(separator);
  if (end == std::string_view::npos) refuse_snapshots();
  const std::string_view part = text.substr(0, end);
  text.remove_prefix(end + 1);
  return part;
}

std::int64_t take_entry_number(std::string_view& text) {
  const auto number = parse_number<std::int64_t>(take_until(text, ':'));
  if (!number || *number < 0) refuse_snapshots();
  return *number;
}

std::string bytes_from_digits(std::string_view digits) {
  if (digits.size() % 2 != 0) refuse_snapshots();
  std::string bytes(digits.size() / 2, '\0');
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    const std::size_t high = kSnapshotDigits.find(digits[2 * at]);
    const std::size_t low = kSnapshotDigits.find(digits[(2 * at) + 1]);
    if (high == std::string_view::npos || low == std::string_view::npos) refuse_snapshots();
    bytes[at] = static_cast<char>((high * 16) + low);
  }
  return bytes;
}

}  // namespace

std::string write_snapshot(std::int64_t epoch, std::int64_t lane, const LaneSnapshot& snapshot) {
  std::string text = fmt::format("{}:{}:{}:", epoch, lane, snapshot.item);
  text.reserve(text.size() + (2 * snapshot.saved.size()) + 1);
  for (const char each : snapshot.saved) {
    const auto byte = static_cast<std::uint8_t>(each);
    text += kSnapshotDigits[byte / 16U];
    text += kSnapshotDigits[byte % 16U];
  }
  return text += ';';
}

std::vector<SnapshotEntry> read_snapshots(std::string_view text) {
  std::vector<SnapshotEntry> entries;
  while (!text.empty()) {
    entries.push_back({take_entry_number(text),
                       take_entry_number(text),
                       {take_entry_number(text), bytes_from_digits(take_until(text, ';'))}});
  }
  return entries;
}

}  // namespace stoker
