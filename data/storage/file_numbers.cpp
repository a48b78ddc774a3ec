// Reads the numbers in the names of shards, to find those that are missing.

#include "data/storage/path_pattern.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <ranges>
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
      const auto differing =
          std::ranges::mismatch(std::views::reverse(end), std::views::reverse(rest));
      end = {differing.in1.base(), end.end()};
    }
    while (!end.empty() && is_digit(end.front())) end.remove_prefix(1);
  }

  [[nodiscard]] std::string_view between(std::string_view path) const {
    return path.substr(start.size(), path.size() - start.size() - end.size());
  }

  std::string_view start;
  std::string_view end;
};

/// The offset of an "-of-" or "_of_" between two digits in a file's name, or kNotFound.
std::size_t find_total(std::string_view path) {
  for (const std::string_view word : {"-of-", "_of_"}) {
    const std::size_t at = path.rfind(word);
    if (at == kNotFound || at == 0) continue;
    if (is_digit(path[at - 1]) && at + 4 < path.size() && is_digit(path[at + 4])) return at;
  }
  return kNotFound;
}

std::string last_part_of(const std::string& path) { return path.substr(path.rfind('/') + 1); }

/// Files whose names differ in one number.
struct Series {
  void add(std::string_view digits) {
    const auto number = parse_number<std::uint64_t>(digits);
    if (!number || *number > kMostNumbered) is_count = false;
    if (!is_count) return;
    numbers.insert(*number);
    if (digits.front() == '0') width = std::max(width, digits.size());
  }

  /// The first and the last number that should be there.
  [[nodiscard]] std::optional<std::pair<std::uint64_t, std::uint64_t>> expected() const {
    if (!is_count) return std::nullopt;
    const std::uint64_t least = *numbers.begin();
    const std::uint64_t most = *numbers.rbegin();
    if (total) {
      if (*total < std::max<std::uint64_t>(most, 1) || *total > kMostNumbered) return std::nullopt;
      const std::uint64_t first = most == *total && least > 0 ? 1 : 0;
      return std::pair(first, std::max(most, first + *total - 1));
    }
    // Tell counters from years and sizes, which start high or are far apart. A counter that starts
    // high is taken to continue another split's, so no lower numbers are expected.
    const bool starts_as_count =
        least <= 1 && numbers.contains(least + 1) && numbers.contains(least + 2);
    const bool is_dense = most - least < 2 * numbers.size();
    if (!starts_as_count && !(is_dense && (least <= 1 || width > 1))) return std::nullopt;
    return std::pair(least > 1 && least <= numbers.size() ? 1 : least, most);
  }

  std::string start{};
  std::string end{};
  std::optional<std::uint64_t> total{};
  std::set<std::uint64_t> numbers{};
  std::size_t width = 1;
  bool is_count = true;
};

/// Groups files into series: one for each total, as in "a-0-of-2", and one for the rest. Each
/// folder has its own series, unless all names differ, which means one set spread over folders.
std::vector<Series> series_among(const std::vector<std::string>& paths) {
  constexpr std::string_view kDigits = "0123456789";
  std::set<std::string> names;
  for (const std::string& path : paths) names.insert(last_part_of(path));
  const bool is_one_set = names.size() == paths.size();

  std::map<std::string, Series> with_totals;
  std::map<std::string, std::vector<std::string>> others;
  for (const std::string& path : paths) {
    const std::string name = last_part_of(path);
    const std::string& home = is_one_set ? paths.front() : path;
    const std::string folder = home.substr(0, home.rfind('/') + 1);
    const std::size_t at = find_total(name);
    if (at == kNotFound) {
      others[folder].push_back(folder + name);
      continue;
    }
    const std::size_t begin = name.find_last_not_of(kDigits, at - 1) + 1;
    const std::string total = name.substr(at + 4, name.find_first_not_of(kDigits, at + 4) - at - 4);
    const Series first{folder + name.substr(0, begin), name.substr(at),
                       parse_number<std::uint64_t>(total).value_or(0)};
    Series& series = with_totals.try_emplace(first.start + '/' + total, first).first->second;
    // Each file may have a hash of its own after the total.
    if (series.end != first.end) series.end = name.substr(at, 4) + total + "*" + suffix_of(name);
    series.add(name.substr(begin, at - begin));
  }
  std::vector<Series> all;
  all.reserve(with_totals.size() + others.size());
  for (const auto& [key, series] : with_totals) all.push_back(series);
  for (const auto& [folder, files] : others) {
    if (files.size() < 2) continue;
    const SharedEnds shared(files);
    Series& series = all.emplace_back(Series{std::string(shared.start), std::string(shared.end)});
    for (const std::string& path : files) series.add(shared.between(path));
  }
  return all;
}

}  // namespace

std::optional<NumberingGap> find_gap(const std::vector<std::string>& matches,
                                     const std::string& pattern) {
  const std::string wanted = last_part_of(pattern);
  NumberingGap gap;
  for (const Series& series : series_among(matches)) {
    const auto range = series.expected();
    if (!range) continue;
    for (std::uint64_t number = range->first; number <= range->second; ++number) {
      if (series.numbers.contains(number)) continue;
      const std::string path =
          fmt::format("{}{:0{}}{}", series.start, number, series.width, series.end);
      if (::fnmatch(wanted.c_str(), last_part_of(path).c_str(), 0) != 0) continue;
      if (gap.count++ == 0) gap.first = path;
    }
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
