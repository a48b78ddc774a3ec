#include "data/storage/file_numbers.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <set>
#include <string_view>

#include "base/text/characters.hpp"
#include "base/text/parse.hpp"
#include "base/text/text.hpp"

namespace stoker {
namespace {

constexpr std::uint64_t kMostNumbered = 1'000'000;

/// The start and the end that all paths share. Neither ends or begins within a number.
struct SharedEnds {
  explicit SharedEnds(const std::vector<std::string>& paths) : start(paths.front()), end(start) {
    for (const std::string& path : paths) {
      start = {start.begin(), std::ranges::mismatch(start, path).in1};
    }
    while (!start.empty() && is_digit(start.back())) start.remove_suffix(1);
    for (const std::string& path : paths) {
      const std::string_view rest = std::string_view(path).substr(start.size());
      end = {std::mismatch(end.rbegin(), end.rend(), rest.rbegin(), rest.rend()).first.base(),
             end.end()};
    }
    while (!end.empty() && is_digit(end.front())) end.remove_prefix(1);
  }

  [[nodiscard]] std::string_view between(std::string_view path) const {
    return path.substr(start.size(), path.size() - start.size() - end.size());
  }

  std::string_view start;
  std::string_view end;
};

/// Where "-of-" or "_of_" stands between two digits in the last part of a path.
std::size_t find_total(std::string_view path) {
  for (const std::string_view word : {"-of-", "_of_"}) {
    const std::size_t at = path.rfind(word);
    if (at == kNotFound || at == 0 || path.find('/', at) != kNotFound) continue;
    if (is_digit(path[at - 1]) && at + 4 < path.size() && is_digit(path[at + 4])) return at;
  }
  return kNotFound;
}

std::string last_part_of(const std::string& path) { return path.substr(path.rfind('/') + 1); }

}  // namespace

std::optional<NumberingGap> find_gap(const std::vector<std::string>& matches,
                                     const std::string& pattern) {
  SharedEnds shared(matches);
  const std::string_view first = matches.front();
  if (const std::size_t at = find_total(first); matches.size() == 1 && at != kNotFound) {
    shared.start = first.substr(0, first.find_last_not_of("0123456789", at - 1) + 1);
    shared.end = first.substr(at);
  }
  if (shared.end.find('/') != kNotFound) return std::nullopt;
  std::set<std::uint64_t> numbers;
  std::size_t width = 1;
  for (const std::string& path : matches) {
    const std::string_view digits = shared.between(path);
    const auto number = parse_number<std::uint64_t>(digits);
    if (!number || *number > kMostNumbered) return std::nullopt;
    numbers.insert(*number);
    if (digits.front() == '0') width = std::max(width, digits.size());
  }

  std::uint64_t least = *numbers.begin();
  std::uint64_t most = *numbers.rbegin();
  if (shared.end.starts_with("-of-") || shared.end.starts_with("_of_")) {
    const std::string_view rest = shared.end.substr(4);
    const std::uint64_t total =
        parse_number<std::uint64_t>(rest.substr(0, rest.find_first_not_of("0123456789")))
            .value_or(0);
    if (total < std::max<std::uint64_t>(most, 1) || total > kMostNumbered) return std::nullopt;
    least = most == total && least > 0 ? 1 : 0;
    most = std::max(most, least + total - 1);
  } else if ((least > 1 && width == 1) || most - least >= 2 * numbers.size()) {
    return std::nullopt;
  }

  NumberingGap gap;
  const std::string wanted = last_part_of(pattern);
  for (std::uint64_t number = least; number <= most; ++number) {
    if (numbers.contains(number)) continue;
    const std::string path = fmt::format("{}{:0{}}{}", shared.start, number, width, shared.end);
    if (::fnmatch(wanted.c_str(), last_part_of(path).c_str(), 0) != 0) continue;
    if (gap.count++ == 0) gap.first = path;
  }
  return gap.count > 0 ? std::optional(gap) : std::nullopt;
}

std::vector<std::string> distinct_parts(const std::vector<std::string>& paths) {
  const SharedEnds shared(paths);
  std::vector<std::string> parts;
  for (const std::string& path : paths) {
    std::string& part = parts.emplace_back();
    for (const char c : shared.between(path)) {
      const bool after_leading_zero =
          part.ends_with('0') && (part.size() == 1 || !is_digit(part[part.size() - 2]));
      if (after_leading_zero && is_digit(c)) part.pop_back();
      part += c;
    }
  }
  return parts;
}

}  // namespace stoker
