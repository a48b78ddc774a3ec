#include "data/sources/tables/table_paths.hpp"

#include <charconv>

#include "base/system/faults.hpp"
#include "base/text/text.hpp"
#include "data/sources/tables/dataset_card.hpp"
#include "data/sources/tables/folder_search.hpp"
#include "data/storage/data_file.hpp"
#include "data/storage/path_pattern.hpp"

namespace stoker {
namespace {

std::string without_percents(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    unsigned char code = 0;
    const char* const digits = std::to_address(text.begin()) + at + 1;
    const bool is_escape = text[at] == '%' && at + 2 < text.size() &&
                           std::from_chars(digits, digits + 2, code, 16).ptr == digits + 2;
    plain += is_escape ? static_cast<char>(code) : text[at];
    if (is_escape) at += 2;
  }
  return plain;
}

TablePaths::Partitions partitions_in(std::string_view name) {
  TablePaths::Partitions found;
  for (std::size_t end = 0; (end = name.find('/')) != kNotFound; name.remove_prefix(end + 1)) {
    const std::size_t equals = name.find('=');
    if (equals == 0 || equals > end) continue;
    found.emplace_back(without_percents(name.substr(0, equals)),
                       without_percents(name.substr(equals + 1, end - equals - 1)));
  }
  return found;
}

class PathFinder {
 public:
  PathFinder(const TableSpec& spec, const std::function<void()>& alive, Omissions& omissions)
      : spec_(spec), alive_(alive), omissions_(omissions) {}

  TablePaths find() {
    for (const std::filesystem::path& path : spec_.path.values) {
      blaming("path", path, [&] { add(path); });
    }
    return std::move(found_);
  }

 private:
  void add(const std::filesystem::path& path) {
    const auto kind = kind_of(path);
    if (kind == FolderEntry::Kind::folder) {
      add_folder(path / "");
    } else if (spec_.split || spec_.config) {
      throw BadData(fmt::format("{}, and source.{} needs {}",
                                kind ? "it is a file" : "there is no such folder",
                                spec_.split ? "split" : "config", kind ? "a folder" : "one"));
    } else {
      found_.files.values.push_back(path);
    }
  }

  void add_folder(const std::string& top) {
    DatasetCard card = card_in(top);
    const std::string folder = top + card.folder;
    const std::vector<std::string> files =
        card.splits.empty()
            ? search_folder(spec_.format, folder, spec_.split.value_or(""), alive_, omissions_)
            : files_of_card(card, folder);
    for (const std::string& file : files) {
      found_.partitions[folder + file] = partitions_in(file);
      found_.files.values.emplace_back(folder + file);
    }
    if (!card.classes.empty()) {
      found_.described.push_back({top + "README.md", std::move(card.classes)});
    } else if (!files.empty()) {
      const std::string first = folder + files.front();
      add_dataset_info(first.substr(0, first.rfind('/') + 1), top);
    }
  }

  static bool has_file(const std::string& folder, const char* name) {
    return kind_of(folder + name).has_value();
  }

  [[nodiscard]] DatasetCard card_in(const std::string& folder) const {
    // A card beside what `save_to_disk` wrote is about the files that those were made from.
    const bool is_saved = spec_.format == TableFormat::arrow &&
                          (has_file(folder, "dataset_dict.json") || has_file(folder, "state.json"));
    if (is_saved || !has_file(folder, "README.md")) {
      if (spec_.config) throw BadData("no README.md describes it, and source.config needs one");
      return {};
    }
    const std::string path = folder + "README.md";
    DatasetCard card;
    blaming("path", path,
            [&] { card = DatasetCard::read(read_description(path, alive_), spec_.config); });
    return card;
  }

  /// They are in the order of the card's patterns, as in `datasets`.
  [[nodiscard]] std::vector<std::string> files_of_card(const DatasetCard& card,
                                                       const std::string& folder) const {
    std::vector<std::string_view> names;
    names.reserve(card.splits.size());
    for (const DatasetCard::Split& split : card.splits) names.emplace_back(split.name);
    const std::string chosen = choose_split(names, spec_.split.value_or(""));
    std::vector<std::string> files;
    for (const auto& [name, patterns] : card.splits) {
      for (const std::string& pattern : patterns) {
        if (name == chosen) add_matches(folder, pattern, files);
      }
    }
    return files;
  }

  void add_matches(const std::string& folder, const std::string& pattern,
                   std::vector<std::string>& files) const try {
    const std::size_t before = files.size();
    for (const std::string& path : expand_pattern(folder + pattern, alive_, omissions_)) {
      if (!has_suffix_of(spec_.format, path) || !path.starts_with(folder)) continue;
      files.push_back(path.substr(folder.size()));
    }
    if (files.size() > before) return;
    throw BadData(fmt::format("none of those is {} file",
                              spec_.format == TableFormat::parquet ? "a Parquet" : "an Arrow"));
  } catch (const BadData& fault) {
    throw BadData(fmt::format(R"(its README.md names the files "{}": {})", pattern, fault.what()));
  }

  /// It lies beside the files, or at the top.
  void add_dataset_info(const std::string& beside, const std::string& top) {
    for (const std::string& folder : {beside, top}) {
      if (!has_file(folder, "dataset_info.json")) continue;
      const std::string path = folder + "dataset_info.json";
      blaming("path", path, [&] {
        found_.described.push_back({path, class_labels_in(read_description(path, alive_))});
      });
      return;
    }
  }

  const TableSpec& spec_;
  const std::function<void()>& alive_;
  Omissions& omissions_;
  TablePaths found_;
};

}  // namespace

TablePaths find_table_paths(const TableSpec& spec, const std::function<void()>& alive,
                            Omissions& omissions) {
  return PathFinder(spec, alive, omissions).find();
}

}  // namespace stoker
