#include "data/sources/tables/table_columns.hpp"

#include <algorithm>
#include <map>

#include "base/system/faults.hpp"
#include "base/text/json.hpp"
#include "base/text/parse.hpp"
#include "base/text/text.hpp"

namespace stoker {
namespace {

using LeafKind = Leaf::Kind;
using Need = JoinedColumn::Use;

constexpr std::size_t kMostTableColumns = 65'536;

/// A column, before it is known whether the pipeline needs it.
struct ColumnDraft : JoinedColumn {
  /// The file that gave it its type.
  std::size_t first = 0;

  /// Why it cannot be read, if that is so.
  std::string problem{};
  bool differs = false;

  /// The `bytes` of an image or audio struct, which the struct's own column gives too.
  bool is_alias = false;
};

/// A file in which every cell is null, or an empty list, says no more about the type than that.
bool says_no_more(const Leaf& leaf, const Leaf& other) {
  if (leaf.kind == LeafKind::nulls && leaf.shape.rank == 0) return true;
  const bool is_like = leaf.kind == LeafKind::nulls
                           ? other.kind == LeafKind::numbers || other.kind == LeafKind::nulls
                           : leaf.kind == other.kind && leaf.dtype == other.dtype;
  // The same integers may count seconds in one file, and nanoseconds in another.
  const bool is_time = (leaf.type + other.type).find('[') != kNotFound;
  // The lists around text are no part of its shape.
  const bool is_as_deep = std::ranges::count(leaf.type, '<') == std::ranges::count(other.type, '<');
  return is_like && is_as_deep && leaf.shape == other.shape &&
         (leaf.kind != LeafKind::numbers || !is_time || leaf.type == other.type);
}

class ColumnJoiner {
 public:
  explicit ColumnJoiner(std::span<const TablePart> parts) : parts_(parts) {
    for (std::size_t file = 0; file < parts.size(); ++file) {
      for (std::size_t leaf = 0; leaf < parts[file].outline->leaves.size(); ++leaf) {
        add_leaf(file, leaf);
      }
    }
    add_partitions();
    add_media();
  }

  std::vector<ColumnDraft> finish() { return std::move(found_); }

 private:
  ColumnDraft& named(const Leaf& leaf, std::size_t file) {
    const auto [known, is_new] = numbers_.try_emplace(leaf.name, found_.size());
    if (!is_new) return found_[known->second];
    if (found_.size() == kMostTableColumns) {
      refuse("source.path", fmt::format("the files have more than {} columns", kMostTableColumns));
    }
    return found_.emplace_back(
        ColumnDraft{{leaf, std::vector(parts_.size(), JoinedColumn::kAbsent)}, file});
  }

  void add_leaf(std::size_t file, std::size_t number) {
    const Leaf& leaf = parts_[file].outline->leaves[number];
    ColumnDraft& column = named(leaf, file);
    if (!column.problem.empty()) return;
    if (column.leaves[file] != JoinedColumn::kAbsent) {
      column.problem = fmt::format("{} has two columns of that name", parts_[file].name);
    } else if (leaf.kind == LeafKind::unreadable) {
      column.problem = fmt::format("it holds {}, which no tensor can hold", leaf.type);
    } else if (says_no_more(column.type, leaf)) {
      column.type = leaf;
      column.first = file;
    } else if (!says_no_more(leaf, column.type)) {
      column.differs = true;
      column.problem = fmt::format("it holds {} in {}, but {} in {}", column.type.type,
                                   parts_[column.first].name, leaf.type, parts_[file].name);
    }
    if (leaf.kind != LeafKind::nulls || leaf.shape.rank > 0) {
      column.leaves[file] = static_cast<std::int32_t>(number);
    }
  }

  // As in pyarrow, a partition is int32 if all its values are, and otherwise text.
  void add_partitions() {
    const std::size_t stored = found_.size();
    for (std::size_t file = 0; file < parts_.size(); ++file) {
      for (const auto& [name, value] : parts_[file].partitions) {
        ColumnDraft& column = named({name, LeafKind::numbers, DType::int32, {}, "int32"}, file);
        if (numbers_[name] < stored) continue;
        column.constants.resize(parts_.size());
        if (value == "__HIVE_DEFAULT_PARTITION__") continue;
        column.constants[file] = value;
        if (!parse_number<std::int32_t>(value)) column.type = {name, LeafKind::text};
      }
    }
    for (ColumnDraft& column : found_) {
      for (std::optional<std::string>& value : column.constants) {
        if (!value || column.type.kind != LeafKind::numbers) continue;
        const std::int32_t number = *parse_number<std::int32_t>(*value);
        value = text_of(bytes_of(std::span(&number, 1)));
      }
    }
  }

  void add_media() {
    constexpr std::string_view kMember = ".bytes";
    const auto holds = [](const ColumnDraft& column, LeafKind kind) {
      return column.type.kind == kind || column.type.type == "null";
    };
    std::vector<ColumnDraft> all;
    for (ColumnDraft& column : found_) {
      const std::string& name = column.type.name;
      const std::string outer = name.substr(0, name.size() - kMember.size());
      const auto paths = numbers_.find(outer + ".path");
      if (name.ends_with(kMember) && holds(column, LeafKind::bytes) && !numbers_.contains(outer) &&
          paths != numbers_.end() && holds(found_[paths->second], LeafKind::text)) {
        all.push_back(column);
        all.back().type.name = outer;
        all.back().paths = 0;  // Its number is known once the columns are chosen.
        column.is_alias = true;
      }
      all.push_back(column);
    }
    found_ = std::move(all);
  }

  std::span<const TablePart> parts_;
  std::vector<ColumnDraft> found_;
  std::map<std::string, std::size_t> numbers_;
};

void mark_use(const ColumnUse& use, std::vector<ColumnDraft>& found) {
  Schema names;
  for (const ColumnDraft& column : found) names.push_back({column.type.name});
  for (ColumnDraft& column : found) {
    const bool counts = !column.is_alias && (column.problem.empty() || column.differs);
    if (use.reads_all && counts) column.use = Need::always;
  }
  for (const std::string& name : use.named) {
    const std::vector<std::size_t> columns = columns_named(names, name);
    for (const std::size_t column : columns) found[column].use = Need::always;
    // A list of images is no column, but its bytes can say why.
    const std::size_t bytes = column_named(names, name + ".bytes");
    if (columns.empty() && bytes < found.size()) found[bytes].use = Need::always;
  }
  for (const std::string& name : use.ordered_by) {
    for (const std::size_t column : columns_named(names, name)) {
      found[column].use = Need::always;
      found[column].is_ordered_by = true;
    }
  }
  if (std::ranges::count(use.ordered_by, "*") == 0) return;
  for (ColumnDraft& column : found) {
    if (column.use == Need::always && column.type.shape.rank > 0) column.is_ordered_by = true;
  }
}

JoinedColumns choose_columns(std::vector<ColumnDraft> found, bool knows_use) {
  JoinedColumns joined;
  std::map<std::string, std::size_t> numbers;
  for (ColumnDraft& column : found) {
    const bool is_used = column.use == Need::always;
    if (!column.problem.empty()) {
      const std::string message =
          fmt::format("the column \"{}\" cannot be read: {}", column.type.name, column.problem);
      if (is_used) refuse("source", message);
      joined.notes.push_back(message);
    } else if (is_used || !column.is_alias) {
      if (!knows_use) column.use = Need::seldom;
      numbers[column.type.name] = joined.columns.size();
      joined.columns.push_back(std::move(column));
    }
  }
  for (JoinedColumn& column : joined.columns) {
    if (!column.paths) continue;
    const auto paths = numbers.find(column.type.name + ".path");
    column.paths = paths == numbers.end() ? std::nullopt : std::optional(paths->second);
    if (!column.paths || column.use == Need::none) continue;
    Need& use = joined.columns[*column.paths].use;
    use = std::max(use, Need::seldom);
  }
  return joined;
}

}  // namespace

JoinedColumns join_columns(std::span<const TablePart> parts, const ColumnUse& use) {
  std::vector<ColumnDraft> found = ColumnJoiner(parts).finish();
  mark_use(use, found);
  JoinedColumns joined = choose_columns(std::move(found), use.reads_all || !use.named.empty());
  if (joined.columns.empty()) refuse("source.path", "the files have no column that can be read");
  if (!use.reads_all && !use.named.empty()) joined.notes.clear();
  return joined;
}

}  // namespace stoker
