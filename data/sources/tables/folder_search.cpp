#include "data/sources/tables/folder_search.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <set>

#include "base/system/faults.hpp"
#include "base/text/characters.hpp"
#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "data/sources/class_names.hpp"
#include "data/storage/byte_reader.hpp"
#include "data/storage/path_pattern.hpp"

namespace stoker {
namespace {

constexpr std::size_t kMostTableFiles = 1'000'000;
constexpr std::size_t kDeepestFolder = 32;
constexpr std::size_t kMostSniffedTables = 16;

/// The split of a file, or of all in a folder.
struct FoundSplit {
  std::string name{};  ///< Empty if nothing names one.

  /// The folder in which it is named. Each of those has another dataset.
  std::string home{};
};

struct FoundFile {
  std::string name;  ///< Its path inside the folder.
  FoundSplit split;
};

/// "train" for "train-00003-of-00010-5f2c.parquet", and nullopt for a name of another form.
std::optional<std::string> before_shard_number(std::string_view name) {
  constexpr std::size_t kDigits = 5;
  const auto is_number = [&](std::size_t at) {
    return std::ranges::count_if(name.substr(at, kDigits), is_digit) == kDigits;
  };
  const std::size_t of = name.rfind("-of-");
  if (of == kNotFound || of < kDigits + 2 || name[of - kDigits - 1] != '-') return std::nullopt;
  if (!is_number(of - kDigits) || !is_number(of + 4)) return std::nullopt;
  return std::string(name.substr(0, of - kDigits - 1));
}

/// The word that Hugging Face's Hub would take for a split, as in "val" or "seg_train".
std::string split_in(std::string_view name) {
  switch (split_named(name)) {
    case SplitName::train: return "train";
    case SplitName::validation: return "validation";
    case SplitName::test: return "test";
    default: return "";
  }
}

/// A folder's path without its partitions, which divide one dataset.
std::string home_of(std::string_view folder) {
  std::string home;
  for (std::size_t end = 0; (end = folder.find('/')) != kNotFound; folder.remove_prefix(end + 1)) {
    if (folder.find('=') > end) home += folder.substr(0, end + 1);
  }
  return home;
}

class FolderSearch {
 public:
  FolderSearch(TableFormat format, std::string folder, std::string wanted,
               const std::function<void()>& alive, Omissions& omissions)
      : format_(format),
        folder_(std::move(folder)),
        wanted_(std::move(wanted)),
        alive_(alive),
        omissions_(omissions) {
    walk("", {});
  }

  /// The files of the split that is wanted, or of the only one, by their paths inside the folder.
  [[nodiscard]] std::vector<std::string> files() const {
    if (found_.empty()) {
      omissions_.stop_if_refused();
      throw BadData(format_ == TableFormat::parquet
                        ? "the folder has no .parquet file (for .arrow files, use the source arrow)"
                        : "the folder has no .arrow or .feather file (for .parquet files, use the "
                          "source parquet)");
    }
    std::vector<std::string_view> splits;
    splits.reserve(found_.size());
    for (const FoundFile& file : found_) splits.emplace_back(file.split.name);
    const std::string split = choose_split(std::move(splits), wanted_);
    std::vector<std::string> names;
    std::set<std::string> homes;
    for (const FoundFile& file : found_) {
      if (file.split.name != split) continue;
      names.push_back(file.name);
      homes.insert(file.split.home.empty() ? "./" : file.split.home);
    }
    if (homes.size() > 1) {
      throw BadData(fmt::format(
          R"({} folders in it have a dataset's files, such as "{}" and "{}" (name the one to read )"
          "in source.path, or list several)",
          homes.size(), *homes.begin(), *std::next(homes.begin())));
    }
    return names;
  }

 private:
  void walk(const std::string& inside, const FoundSplit& split) {
    if (std::ranges::count(inside, '/') > std::int64_t{kDeepestFolder}) {
      throw BadData(fmt::format("{} is more than {} folders deep", inside, kDeepestFolder));
    }
    const std::vector<FolderEntry> entries = list_folder(folder_ + inside, alive_).entries;
    const auto has = [&](std::string_view name) {
      return std::ranges::count(entries, name, &FolderEntry::name) > 0;
    };
    if (has("_delta_log") || inside.ends_with("/metadata/") || inside == "metadata/") {
      refuse_table_with_history(entries);
    }
    const bool is_dataset = has("dataset_info.json");
    const bool has_splits = has("dataset_dict.json");
    if (format_ == TableFormat::arrow && is_dataset && has("state.json")) {
      add_saved(inside, split);
      return;
    }
    for (const auto& [name, kind] : entries) {
      if (name.starts_with('.') || name.starts_with('_')) continue;
      if (kind == FolderEntry::Kind::folder) {
        const bool is_split = name == wanted_ || has_splits;
        const std::string own = is_split ? name : split_of_folder(name);
        const bool is_new = !own.empty() && own != split.name;
        walk(inside + name + "/", is_new ? FoundSplit{own, home_of(inside)} : split);
      } else if (has_suffix_of(format_, name)) {
        // Beside a dataset that it has loaded, Hugging Face keeps the results of `map`.
        if (!is_dataset || !name.starts_with("cache-")) add_file(inside, name, split, is_dataset);
      } else if (kind == FolderEntry::Kind::file) {
        note_misnamed(inside, name);
      } else if (kind == FolderEntry::Kind::broken_link && name.find('.') == kNotFound) {
        omissions_.note(omission::kLinks, folder_ + inside + name + " is a link to nowhere");
      }
    }
  }

  /// Hive and Athena give Parquet files no suffix, and a download that is not done has one more.
  void note_misnamed(const std::string& inside, const std::string& name) {
    const bool may_be_table = name.find('.') == kNotFound || name.find(".parquet.") != kNotFound;
    if (format_ != TableFormat::parquet || !may_be_table || sniffed_++ >= kMostSniffedTables)
      return;
    const std::string path = folder_ + inside + name;
    if (ByteReader(examine(path), [&](std::uint64_t /*bytes*/) { alive_(); }).head(4) != "PAR1")
      return;
    omissions_.note(omission::kUnlisted, path +
                                             " is a Parquet file, but its name does not end as "
                                             "one's does; a pattern can name it");
  }

  static void refuse_table_with_history(const std::vector<FolderEntry>& entries) {
    for (const FolderEntry& entry : entries) {
      if (entry.name != "_delta_log" && !entry.name.ends_with(".metadata.json")) continue;
      throw BadData(
          "it is a Delta or Iceberg table, whose files may hold rows that were deleted or replaced "
          "(export it, or name the files)");
    }
  }

  static std::string split_of_folder(const std::string& name) {
    if (name.starts_with("split=")) return name.substr(name.find('=') + 1);
    return name.find('=') == kNotFound ? split_in(name) : "";
  }

  void add_file(const std::string& inside, const std::string& name, FoundSplit split,
                bool is_dataset) {
    if (found_.size() == kMostTableFiles) throw BadData("it has more than a million files");
    const auto shard = before_shard_number(name);
    std::string own = shard.value_or(name.substr(0, name.find('.')));
    // In Hugging Face's cache, the dataset's name comes first, as in "food-train".
    if (format_ == TableFormat::arrow) own.erase(0, own.rfind('-') + 1);
    const bool is_split = own == wanted_ || (shard && split.name.empty() && own != "data");
    if (!is_split) own = split.name.empty() ? split_in(name) : split.name;
    if (own != split.name || shard || is_dataset) split = {own, home_of(inside)};
    found_.push_back({inside + name, std::move(split)});
  }

  /// A folder that `save_to_disk` wrote lists its files.
  void add_saved(const std::string& inside, const FoundSplit& split) try {
    const Json state = parse_json(read_description(folder_ + inside + "state.json", alive_));
    const bool has_split =
        split.name.empty() && state.contains("_split") && state["_split"].is_string();
    for (const Json& file : state.at("_data_files")) {
      found_.push_back({inside + file.at("filename").get<std::string>(),
                        {has_split ? state["_split"].get<std::string>() : split.name, inside}});
    }
  } catch (const PipelineError& error) {
    throw BadData(fmt::format("{}state.json: {}", inside, error.what()));
  } catch (const Json::exception&) {
    throw BadData(inside + "state.json does not list the files, as Hugging Face's does");
  }

  TableFormat format_;
  std::string folder_;
  std::string wanted_;
  const std::function<void()>& alive_;
  Omissions& omissions_;
  std::vector<FoundFile> found_;
  std::size_t sniffed_ = 0;
};

}  // namespace

bool has_suffix_of(TableFormat format, std::string_view name) {
  const std::string suffix = suffix_of(name);
  if (format == TableFormat::arrow) {
    return suffix == ".arrow" || suffix == ".arrows" || suffix == ".feather" || suffix == ".ipc";
  }
  // The manual of pandas names a file for the codec inside it, as in "df.parquet.gzip".
  constexpr auto kCodecs = std::to_array<std::string_view>(
      {".br", ".brotli", ".gz", ".gzip", ".lz4", ".snappy", ".zst", ".zstd"});
  if (std::ranges::count(kCodecs, suffix) > 0) {
    return suffix_of(name.substr(0, name.size() - suffix.size())) == ".parquet";
  }
  return suffix == ".parquet" || suffix == ".parq" || suffix == ".pq";
}

std::string choose_split(std::vector<std::string_view> splits, const std::string& wanted) {
  std::ranges::sort(splits);
  splits.erase(std::ranges::unique(splits).begin(), splits.end());
  if (wanted.empty() && splits.size() == 1) return std::string(splits.front());
  const bool has_others = std::erase(splits, "") > 0;
  if (std::ranges::count(splits, wanted) > 0) return wanted;
  if (splits.empty()) {
    throw BadData("the names of its files and folders show no split (leave out source.split)");
  }
  if (!wanted.empty()) {
    throw BadData(
        fmt::format(R"(it has no split "{}"; it has {})", wanted, list_of(splits, "and")));
  }
  throw BadData(fmt::format(
      "it has files of {}{} (choose one with source.split, or name the files with a pattern)",
      list_of(splits, "and"), has_others ? ", and files of no split" : ""));
}

std::vector<std::string> search_folder(TableFormat format, const std::string& folder,
                                       const std::string& split, const std::function<void()>& alive,
                                       Omissions& omissions) {
  std::vector<std::string> files = FolderSearch(format, folder, split, alive, omissions).files();
  std::ranges::sort(files);
  if (const auto gap = find_gap(files, "*")) {
    omissions.note(omission::kMissing,
                   gap->first + " is missing among the files that are numbered like it",
                   gap->count);
  }
  return files;
}

std::string read_description(const std::string& path, const std::function<void()>& alive) {
  constexpr std::size_t kLargest = 64 << 20;
  return ByteReader(examine(path), [&](std::uint64_t /*bytes*/) { alive(); }).head(kLargest);
}

}  // namespace stoker
