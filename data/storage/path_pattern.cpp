#include "data/storage/path_pattern.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <optional>
#include <set>

#include "base/system/faults.hpp"
#include "base/text/parse.hpp"
#include "base/text/text.hpp"
#include "data/storage/storage.hpp"

namespace stoker {
namespace {

using Names = std::vector<std::string>;

constexpr std::size_t kLongestPattern = 4096;
constexpr std::size_t kMostPaths = 1'000'000;
constexpr std::size_t kMostBytes = std::size_t{256} << 20;

void require_within_limit(std::uint64_t paths, std::uint64_t bytes = 0) {
  if (paths > kMostPaths || bytes > kMostBytes) {
    throw BadData(fmt::format("the pattern names more than the limit of {} files", kMostPaths));
  }
}

/// Expands "8..11". If either end has a leading zero, all are padded to the same width.
std::optional<Names> range_in(std::string_view text) {
  const std::size_t dots = text.find("..");
  if (dots == kNotFound || text.size() > 40) return std::nullopt;
  const std::string_view from = text.substr(0, dots);
  const std::string_view to = text.substr(dots + 2);
  const auto first = parse_number<std::uint64_t>(from);
  const auto last = parse_number<std::uint64_t>(to);
  if (!first || !last) return std::nullopt;
  const auto padded = [](std::string_view end) { return end.size() > 1 && end[0] == '0'; };
  const std::size_t width = padded(from) || padded(to) ? std::max(from.size(), to.size()) : 1;
  const std::uint64_t steps = std::max(*first, *last) - std::min(*first, *last);
  require_within_limit(steps);
  Names numbers;
  for (std::uint64_t i = 0; i <= steps; ++i) {
    numbers.push_back(fmt::format("{:0{}}", *first < *last ? *first + i : *first - i, width));
  }
  return numbers;
}

/// The parts between the commas of the braces that open `text`; none if they do not close.
std::vector<std::string_view> parts_of(std::string_view text) {
  std::vector<std::string_view> parts;
  std::size_t begin = 1;
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    depth += static_cast<int>(text[at] == '{') - static_cast<int>(text[at] == '}');
    if (depth > 1 || (depth == 1 && text[at] != ',')) continue;
    parts.push_back(text.substr(begin, at - begin));
    begin = at + 1;
    if (depth == 0) return parts;
  }
  return {};
}

/// Removes one group of braces, or plain text, from the start of `text`, and returns its choices.
Names take_choices(std::string_view& text) {
  const auto parts = text[0] == '{' ? parts_of(text) : std::vector<std::string_view>();
  std::optional<Names> choices = parts.size() == 1 ? range_in(parts[0]) : std::nullopt;
  if (parts.size() > 1) {
    choices.emplace();
    std::size_t bytes = 0;
    for (const std::string_view part : parts) {
      for (std::string& choice : expand_braces(part)) {
        require_within_limit(choices->size() + 1, bytes += choice.size());
        choices->push_back(std::move(choice));
      }
    }
  }
  std::size_t length = std::min(text.find('{', 1), text.size());
  if (choices) length = static_cast<std::size_t>(parts.back().end() - text.begin()) + 1;
  if (!choices) choices = Names{std::string(text.substr(0, length))};
  text.remove_prefix(length);
  return std::move(*choices);
}

/// The offset of the first `*`, `?` or `[`. A URL's host has none, even if it is written in
/// brackets.
std::size_t first_wildcard(std::string_view path) {
  return path.find_first_of("*?[", is_url(path) ? UrlParts(path).origin().size() : 0);
}

/// What is at a path that may be a pattern. A server may deny a name that is not there, so it is
/// not asked about one that is surely a pattern.
std::optional<FolderEntry::Kind> kind_if_literal(const std::string& path) {
  if (is_url(path) && path.find_first_of("*?{") != kNotFound) return std::nullopt;
  return kind_of(path);
}

struct Search {
  const std::function<void()>& alive;
  std::vector<FileIdentity> ancestors{};
  Names found{};

  /// Broken links that may have led to folders with more matches.
  std::set<std::string> broken_links{};
};

/// Adds the matches of `rest` in `folder`, which is empty or ends with a slash.
void glob(const std::string& folder, std::string_view rest, Search& search) {
  const std::size_t slash = rest.find('/');
  const std::string part(rest.substr(0, slash));
  const auto take = [&](const std::string& name, FolderEntry::Kind kind) {
    if (slash == kNotFound && kind != FolderEntry::Kind::folder)
      search.found.push_back(folder + name);
    if (slash != kNotFound && kind == FolderEntry::Kind::folder) {
      glob(folder + name + "/", rest.substr(slash + 1), search);
    }
    if (slash != kNotFound && kind == FolderEntry::Kind::broken_link) {
      search.broken_links.insert(folder + name);
    }
    require_within_limit(search.found.size());
  };
  if (const auto kind = part.empty() ? FolderEntry::Kind::folder : kind_if_literal(folder + part)) {
    take(part, *kind);
    return;
  }
  if (part.find_first_of("*?[") == kNotFound) return;
  const Folder listed = list_folder(folder.empty() ? "." : folder, search.alive);
  const bool any_depth = part == "**" && slash != kNotFound;
  if (any_depth) {
    if (std::ranges::count(search.ancestors, listed.identity) > 0) return;
    glob(folder, rest.substr(slash + 1), search);
    search.ancestors.push_back(listed.identity);
  }
  for (const auto& [name, kind] : listed.entries) {
    if (::fnmatch(part.c_str(), name.c_str(), FNM_PERIOD) != 0) continue;
    if (!any_depth) take(name, kind);
    if (any_depth && kind == FolderEntry::Kind::folder) glob(folder + name + "/", rest, search);
    if (any_depth && kind == FolderEntry::Kind::broken_link && name.find('.') == kNotFound) {
      search.broken_links.insert(folder + name);
    }
  }
  if (any_depth) search.ancestors.pop_back();
}

}  // namespace

Names expand_braces(std::string_view pattern) {
  if (pattern.size() > kLongestPattern || std::ranges::count(pattern, '{') > 64) {
    throw BadData("the pattern is too long");
  }
  Names results = {""};
  while (!pattern.empty()) {
    const Names choices = take_choices(pattern);
    require_within_limit(results.size() * choices.size());
    std::size_t bytes = 0;
    if (choices.size() == 1) {
      for (std::string& path : results)
        require_within_limit(0, bytes += path.append(choices[0]).size());
      continue;
    }
    Names longer;
    for (const std::string& start : results) {
      for (const std::string& choice : choices) {
        require_within_limit(0, bytes += start.size() + choice.size());
        longer.push_back(start + choice);
      }
    }
    results = std::move(longer);
  }
  return results;
}

Names expand_pattern(const std::string& pattern, const std::function<void()>& alive,
                     Omissions& omissions) {
  if (const auto kind = kind_if_literal(pattern)) {
    if (kind != FolderEntry::Kind::folder) return {pattern};
    throw BadData("it is a folder; name its files, with a glob such as \"*\" after the folder");
  }
  Names paths;
  for (std::string& path : expand_braces(pattern)) {
    if (first_wildcard(path) == kNotFound) {
      paths.push_back(std::move(path));
      continue;
    }
    Search search{alive};
    const std::size_t start = is_url(path) ? path.rfind('/', first_wildcard(path)) + 1 : 0;
    glob(path.substr(0, start), std::string_view(path).substr(start), search);
    Names& found = search.found;
    if (found.empty())
      throw BadData(path == pattern ? "no file matches" : "no file matches " + path);
    std::ranges::sort(found);
    for (const std::string& link : search.broken_links) {
      omissions.note(omission::kLinks, link + " is a link to nowhere");
    }
    if (const auto gap = find_gap(found, path)) {
      omissions.note(omission::kMissing,
                     gap->first + " is missing among the files that are numbered like it",
                     gap->count);
    }
    paths.insert(paths.end(), found.begin(), found.end());
    require_within_limit(paths.size());
  }
  return paths;
}

}  // namespace stoker
