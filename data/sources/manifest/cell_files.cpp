#include "data/sources/manifest/cell_files.hpp"

#include <algorithm>
#include <atomic>
#include <map>
#include <optional>
#include <utility>

#include "base/system/faults.hpp"
#include "base/text/characters.hpp"
#include "base/text/text.hpp"
#include "data/storage/storage.hpp"

namespace stoker {
namespace {

constexpr std::size_t kMostFilesChecked = 1024;

Cells clean_names(const Cells& cells, const RowLines& lines, const Advance& advance) {
  Cells names{cells.name};
  std::string name;
  for (std::size_t row = 0; row < cells.size(); ++row) {
    if (row % 65536 == 0) advance(0);
    name = trimmed(cells[row]);
    std::ranges::replace(name, '\\', '/');
    if (const std::size_t mark = name.find("://"); mark != kNotFound && !is_url(name)) {
      lines.refuse(row, shown(name.substr(0, mark + 3) + "...") +
                            " is a URL that cannot be read: one must start with s3://, gs://, "
                            "https:// or http://");
    }
    if (name.find('\0') != kNotFound) lines.refuse(row, "a file's name has a zero byte");
    names.add(name, name.empty() ? Cells::Mark::missing : Cells::Mark::plain);
  }
  return names;
}

/// Looks for many files at the cost of listing each of their folders once.
class FolderListings {
 public:
  explicit FolderListings(const Advance& advance) : advance_(advance) {}

  /// The suffixes, such as ".jpg", that turn `path` into the path of a file.
  std::vector<std::string_view> suffixes_of(std::string_view path) {
    const std::string_view name = path.substr(path.rfind('/') + 1);
    const auto& files = files_in(path.substr(0, path.size() - name.size()));
    std::vector<std::string_view> suffixes;
    const std::string start = std::string(name) + '.';
    for (auto file = std::ranges::lower_bound(files, start);
         file != files.end() && file->starts_with(start); ++file) {
      if (file->rfind('.') == name.size()) {
        suffixes.push_back(std::string_view(*file).substr(name.size()));
      }
    }
    return suffixes;
  }

  bool has(std::string_view path) {
    // A row may name any host, and few web servers list their folders.
    if (is_url(path) && UrlParts(path).is_http()) return false;
    const std::size_t start = path.rfind('/') + 1;
    return std::ranges::binary_search(files_in(path.substr(0, start)), path.substr(start),
                                      std::less<>());
  }

 private:
  const std::vector<std::string>& files_in(std::string_view folder) {
    if (const auto known = folders_.find(folder); known != folders_.end()) return known->second;
    std::vector<std::string>& files = folders_[std::string(folder)];
    try {
      for (FolderEntry& entry : list_folder(std::string(folder), [&] { advance_(0); }).entries) {
        if (entry.kind == FolderEntry::Kind::file) files.push_back(std::move(entry.name));
      }
    } catch (const IoFault&) {  // NOLINT(bugprone-empty-catch): files are then checked one by one
    }
    return files;
  }

  const Advance& advance_;
  std::map<std::string, std::vector<std::string>, std::less<>> folders_;
};

class FileFinder {
 public:
  FileFinder(Cells names, const RowLines& lines, const ManifestReading& reading)
      : names_(std::move(names)), lines_(lines), reading_(reading), listings_(reading.advance) {
    for (const std::string& path : lines.paths)
      folders_.push_back(folder_of_names(reading.spec, path));
  }

  NamedFiles find(RowMask& dropped) {
    const std::vector<std::size_t> sample = spread_rows();
    ask_servers_about(sample);
    const bool may_drop = reading_.omissions.allows(omission::kMissing);
    const auto present =
        to_size(std::ranges::count_if(sample, [&](std::size_t row) { return is_file(row, ""); }));
    if (present == sample.size() && !may_drop && reading_.spec.suffixes.empty()) {
      return {std::move(names_)};
    }
    are_ids_ = present == 0;
    if (!may_drop) require_most(sample);

    Cells found{names_.name};
    Spill<std::size_t> missing;
    std::size_t named = 0;
    for (std::size_t row = 0; row < names_.size(); ++row) {
      if (row % 1024 == 0) reading_.advance(0);
      const auto ending = names_[row].empty() ? "" : ending_of(row);
      if (!names_[row].empty()) ++named;
      if (!ending) missing.push_back(row);
      found.add(std::string(names_[row]).append(ending.value_or("")), names_.marks[row]);
    }
    if (missing.empty()) return {std::move(found), true};
    if (missing.size() == named) refuse_root(missing, named);
    reading_.omissions.note(omission::kMissing,
                            lines_.place(missing[0]) + ": " + describe_missing(missing[0]),
                            missing.size());
    if (may_drop) {
      dropped.resize(names_.size());
      for (const std::size_t row : missing) dropped[row] = true;
    }
    return {std::move(found), true};
  }

 private:
  [[nodiscard]] std::vector<std::size_t> spread_rows() const {
    std::vector<std::size_t> rows = rows_to_check(names_.size());
    std::erase_if(rows, [&](std::size_t row) { return names_[row].empty(); });
    return rows;
  }

  [[nodiscard]] std::string path_of(std::size_t row, std::string_view ending) const {
    return file_path(folders_[lines_.file_of(row)], names_[row]).append(ending);
  }

  /// Asks many at a time. The listing remembers the answers, for `kind_at`.
  void ask_servers_about(const std::vector<std::size_t>& rows) const {
    std::vector<std::string> urls;
    for (const std::size_t row : rows) {
      if (std::string path = path_of(row, ""); is_url(path)) urls.push_back(std::move(path));
    }
    std::atomic<bool> has_failed = false;
    in_parallel(urls.size(), reading_.advance, [&](std::size_t i, const Advance& /*advance*/) {
      try {
        if (!has_failed && !kind_of(urls[i])) has_failed = true;
      } catch (const IoFault&) {
        has_failed = true;
      }
    });
  }

  /// A storage failure is thrown, since it does not show that the file is missing.
  [[nodiscard]] std::optional<FolderEntry::Kind> kind_at(std::size_t row,
                                                         std::string_view ending) const {
    reading_.advance(0);
    try {
      return kind_of(path_of(row, ending));
    } catch (const IoFault& fault) {
      lines_.refuse(row,
                    fmt::format("{}: {}", without_secrets(path_of(row, ending)), fault.what()));
    }
  }

  [[nodiscard]] bool is_file(std::size_t row, std::string_view ending) const {
    return kind_at(row, ending) == FolderEntry::Kind::file;
  }

  /// The suffix, perhaps empty, that makes a row's name a file. Returns nullopt if none does.
  std::optional<std::string_view> ending_of(std::size_t row) {
    const std::vector<std::string>& suffixes = reading_.spec.suffixes;
    if (listings_.has(path_of(row, ""))) return "";
    for (const std::string& suffix : suffixes) {
      if (listings_.has(path_of(row, suffix))) return suffix;
    }
    if (are_ids_ && suffixes.empty() && !has_file_suffix(names_[row])) {
      const auto found = listings_.suffixes_of(path_of(row, ""));
      if (found.size() > 1) refuse_suffixes(row, found);
      if (!found.empty()) return found.front();
    }
    // Check directly too: the folder may not be listable, or its file system may ignore case.
    if (is_file(row, "")) return "";
    for (const std::string& suffix : suffixes) {
      if (is_file(row, suffix)) return suffix;
    }
    return std::nullopt;
  }

  /// Fails early if most of the sample is missing, before looking for millions in the wrong folder.
  void require_most(const std::vector<std::size_t>& sample) {
    std::vector<std::size_t> missing;
    for (const std::size_t row : sample) {
      if (!ending_of(row)) missing.push_back(row);
    }
    if (2 * missing.size() > sample.size()) refuse_root(missing, sample.size());
  }

  std::string describe_missing(std::size_t row) {
    const std::string path = without_secrets(path_of(row, ""));
    if (const auto kind = kind_at(row, "")) {
      if (kind == FolderEntry::Kind::broken_link) return path + " is a link to nowhere";
      return path + " is not a regular file";
    }
    const auto others = listings_.suffixes_of(path);
    if (!others.empty()) {
      return fmt::format(
          "{} is missing, though there is one with the suffix {}, which "
          "source.suffixes can add",
          path, shown(others.front()));
    }
    return path + " is missing" +
           (is_ascii(path) ? "" : ", or its accents are in another Unicode form, as on macOS");
  }

  [[noreturn]] void refuse_root(std::span<const std::size_t> missing, std::size_t tried) {
    const bool some_exist = missing.size() < tried;
    lines_.refuse(
        missing.front(),
        fmt::format(
            "{}; of {} files tried, {} cannot be found (source.root says where "
            "names start{})",
            describe_missing(missing.front()), tried, missing.size(),
            some_exist ? R"(; to skip their rows, add "missing" to source.leave_out)" : ""));
  }

  [[noreturn]] void refuse_suffixes(std::size_t row,
                                    const std::vector<std::string_view>& found) const {
    lines_.refuse(
        row, fmt::format("{} has no suffix, and {} files fit it, with {:.200} (put "
                         "the one that is meant in source.suffixes)",
                         shown(without_secrets(names_[row])), found.size(), list_of(found, "and")));
  }

  Cells names_;
  std::vector<std::string> folders_;  ///< For each manifest.
  const RowLines& lines_;
  const ManifestReading& reading_;
  FolderListings listings_;

  /// True if none of the sampled names is a file by itself, so the names must be ids. Only then are
  /// suffixes guessed. Otherwise a missing file could be replaced by its ".part" or its ".xmp".
  bool are_ids_ = false;
};

}  // namespace

std::string folder_of_names(const Manifest& spec, std::string_view manifest) {
  if (spec.root) return spec.root->string() + "/";
  const std::string_view folder = manifest.substr(0, manifest.rfind('/') + 1);
  return std::string(folder.empty() ? "./" : folder);
}

std::vector<std::size_t> rows_to_check(std::size_t rows) {
  const std::size_t step = (rows + kMostFilesChecked - 1) / kMostFilesChecked;
  std::vector<std::size_t> some;
  for (std::size_t row = 0; row < rows; row += step) some.push_back(row);
  return some;
}

NamedFiles find_named_files(const Cells& cells, const RowLines& lines,
                            const ManifestReading& reading, RowMask& dropped) {
  return FileFinder(clean_names(cells, lines, reading.advance), lines, reading).find(dropped);
}

}  // namespace stoker
