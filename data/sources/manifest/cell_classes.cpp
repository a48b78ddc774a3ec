#include "data/sources/manifest/cell_classes.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "base/system/faults.hpp"
#include "base/text/characters.hpp"
#include "base/text/parse.hpp"
#include "base/text/text.hpp"
#include "data/sources/class_names.hpp"
#include "data/sources/manifest/label_list.hpp"
#include "pipeline/index/index.hpp"

namespace stoker {
namespace {

/// What R, pandas, spreadsheets and databases write for a value that is missing.
bool may_mean_no_class(std::string_view name) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", "\\N", "?"});
  return std::ranges::count(kWords, name) > 0;
}

std::optional<double> whole_number_in(std::string_view name) {
  const auto number = parse_number<double>(name);
  return number && std::isfinite(*number) && *number == std::floor(*number) ? number : std::nullopt;
}

struct NameHash : std::hash<std::string_view> {
  using is_transparent = void;
};

class ClassReader {
 public:
  ClassReader(const Cells& cells, const RowLines& lines, const CellClasses::Keys& keys,
              const Advance& advance)
      : cells_(cells), lines_(lines), keys_(keys), advance_(advance) {
    if (keys.given == nullptr) return;
    for (const std::string& name : *keys.given) {
      if (labels_.contains(name)) {
        throw BadData(
            fmt::format("the classes given for {} have {} twice", shown(cells.name), shown(name)));
      }
      add_class(name);
    }
  }

  CellClasses read() {
    const bool is_separated = keys_.separator && !keys_.separator->empty();
    const bool lists = keys_.separator ? is_separated : has_lists();
    for (std::size_t row = 0; row < cells_.size(); ++row) {
      if (row % 4096 == 0) advance_(0);
      const std::string_view cell = trimmed(cells_[row]);
      if (is_separated && !cell.empty()) {
        add_names(split_labels(cell, *keys_.separator), row);
      } else if (lists && looks_like_label_list(cell) && !labels_.contains(cell)) {
        add_list(cell, row);
      } else {
        column_.labels.push_back(label_of(cell, row));
      }
      if (lists) column_.ends.push_back(column_.labels.size());
    }
    if (lists && column_.names.empty()) {
      throw BadData(fmt::format("every list in the column {} is empty (list the classes in {})",
                                shown(cells_.name), keys_.given_at));
    }
    if (keys_.given == nullptr) {
      sort_classes();
      refuse_missing_values();
      if (!keys_.separator && !lists) refuse_combinations();
      refuse_lookalikes();
      refuse_multi_hot();
      refuse_renumbering();
    }
    return std::move(column_);
  }

 private:
  /// Whether any cell is clearly a list. One word in brackets, such as "[noise]", may be a class's
  /// name, and so may anything that is among the given classes.
  [[nodiscard]] bool has_lists() const {
    if (!cells_.has_references && !cells_.may_hold('[') && !cells_.may_hold('(')) return false;
    for (std::size_t row = 0; row < cells_.size(); ++row) {
      if (row % 4096 == 0) advance_(0);
      const std::string_view cell = trimmed(cells_[row]);
      const auto names = labels_.contains(cell) ? std::nullopt : read_label_list(cell);
      if (!names) continue;
      const bool is_word = names->size() == 1 && !whole_number_in(names->front()) &&
                           trimmed(cell.substr(1, cell.size() - 2)) == names->front();
      if (!is_word) return true;
    }
    return false;
  }

  std::int32_t add_class(std::string_view name) {
    const auto label = static_cast<std::int32_t>(column_.names.size());
    labels_.emplace(name, label);
    column_.names.emplace_back(name);
    return label;
  }

  std::int32_t label_of(std::string_view name, std::size_t row) {
    if (const auto found = labels_.find(name); found != labels_.end()) return found->second;
    if (name.empty()) return Index::kNoLabel;
    if (keys_.given == nullptr) return add_class(name);
    if (may_mean_no_class(name)) return Index::kNoLabel;
    const std::vector<std::string_view> known(column_.names.begin(), column_.names.end());
    lines_.refuse(row, fmt::format("{} is not among the classes given for {}; {:.200}", shown(name),
                                   shown(cells_.name), suggestion(name, known)));
  }

  void add_list(std::string_view cell, std::size_t row) {
    const auto names = read_label_list(cell);
    if (!names) {
      lines_.refuse(row, fmt::format("{} is not a list of classes like others in the column "
                                     "{} (if each cell is one class, list them in {})",
                                     shown(cell), shown(cells_.name), keys_.given_at));
    }
    add_names(*names, row);
  }

  void add_names(const std::vector<std::string>& names, std::size_t row) {
    std::vector<std::int32_t> labels;
    labels.reserve(names.size());
    for (const std::string& name : names) labels.push_back(label_of(name, row));
    if (std::ranges::count(labels, Index::kNoLabel) > 0) labels = {Index::kNoLabel};
    column_.labels.append(labels);
  }

  void sort_classes() {
    std::vector<std::string>& names = column_.names;
    std::ranges::sort(names);
    const auto number = [](const std::string& name) { return parse_number<std::int64_t>(name); };
    if (std::ranges::all_of(names, [&](const auto& name) { return number(name).has_value(); })) {
      std::ranges::stable_sort(names, {}, number);
    }
    std::vector<std::int32_t> sorted(names.size());
    for (std::size_t i = 0; i < names.size(); ++i) {
      sorted[to_size(labels_.at(names[i]))] = static_cast<std::int32_t>(i);
    }
    for (std::int32_t& label : column_.labels) {
      if (label != Index::kNoLabel) label = sorted[to_size(label)];
    }
  }

  /// Describes a class for a message, as in `"cat" (line 2; 50 in all)`.
  [[nodiscard]] std::string describe(std::size_t place) const {
    const auto label = static_cast<std::int32_t>(place);
    std::size_t row = to_size(std::ranges::find(column_.labels, label) - column_.labels.begin());
    if (column_.has_lists()) {
      row = to_size(std::ranges::upper_bound(column_.ends, row) - column_.ends.begin());
    }
    return fmt::format("{} ({}; {} in all)", shown(column_.names[place]), lines_.name(row),
                       std::ranges::count(column_.labels, label));
  }

  void refuse_missing_values() const {
    const auto found = std::ranges::find_if(column_.names, may_mean_no_class);
    if (found == column_.names.end()) return;
    throw BadData(fmt::format(
        "in the column {}, {} may be a class or a missing value (list the classes in {}: with it "
        "if it is one, and without it to make its rows bad samples)",
        shown(cells_.name), describe(to_size(found - column_.names.begin())), keys_.given_at));
  }

  void refuse_combinations() const {
    const auto found = find_combinations(column_.names);
    if (!found) return;
    throw BadData(fmt::format(
        "in the column {}, {} may be one class or several, as may {} of the {} names (if they are "
        R"(several, set source.label_separator to "{}"; if not, to ""))",
        shown(cells_.name), describe(found->first), found->count, column_.names.size(),
        found->separator));
  }

  void refuse_lookalikes() const {
    const Lookalikes alike = find_lookalikes(column_.names);
    if (alike.pairs == 0) return;
    throw BadData(
        fmt::format("in the column {}, {} and {} look alike ({} in all; spell them the same, or if "
                    "they are two classes, list the classes in {})",
                    shown(cells_.name), describe(alike.first), describe(alike.second),
                    alike.count_in_words(), keys_.given_at));
  }

  /// Lists of equal length that hold only 0 and 1 may be multi-hot vectors, not lists of classes.
  void refuse_multi_hot() const {
    const auto is_flag = [](const std::string& name) {
      const auto number = whole_number_in(name);
      return number == 0.0 || number == 1.0;
    };
    if (!column_.has_lists() || !std::ranges::all_of(column_.names, is_flag)) return;
    std::uint64_t length = 0;
    std::uint64_t begin = 0;
    for (const std::uint64_t end : column_.ends) {
      const bool is_missing = end > begin && column_.labels[begin] == Index::kNoLabel;
      const std::uint64_t count = end - std::exchange(begin, end);
      if (is_missing) continue;
      if (count < 2 || (length != 0 && count != length)) return;
      length = count;
    }
    throw BadData(fmt::format(
        "every list in the column {} is {} zeros and ones (if they are a flag for each class, take "
        "the column out of source.labels; if they name classes, list those in {})",
        shown(cells_.name), length, keys_.given_at));
  }

  /// Refuses numeric names whose labels would differ from the numbers, as when 2 is absent from 0
  /// to 9. Two manifests of one dataset would then disagree about the labels.
  void refuse_renumbering() const {
    const std::vector<std::string>& names = column_.names;
    std::size_t numbers = 0;
    std::vector<std::size_t> moved;
    for (std::size_t i = 0; i < names.size(); ++i) {
      const auto number = whole_number_in(names[i]);
      if (number) ++numbers;
      if (number && *number != static_cast<double>(i)) moved.push_back(i);
    }
    if (moved.empty() || 2 * numbers <= names.size()) return;
    throw BadData(fmt::format(
        "in the column {}, the class {} would get the label {}, and {} of {} classes would be "
        "renumbered (list the classes in {}, or to read the numbers as they are, take the column "
        "out of source.labels)",
        shown(cells_.name), describe(moved.front()), moved.front(), moved.size(), names.size(),
        keys_.given_at));
  }

  const Cells& cells_;
  const RowLines& lines_;
  const CellClasses::Keys& keys_;
  const Advance& advance_;

  /// Each name's label, as it was before `sort_classes`.
  std::unordered_map<std::string, std::int32_t, NameHash, std::equal_to<>> labels_;
  CellClasses column_;
};

}  // namespace

CellClasses CellClasses::read(const Cells& cells, const RowLines& lines, const Keys& keys,
                              const Advance& advance) {
  return ClassReader(cells, lines, keys, advance).read();
}

void CellClasses::drop(const RowMask& rows) {
  has_lists() ? drop_rows(labels, ends, rows) : drop_rows(labels, rows);
}

}  // namespace stoker
