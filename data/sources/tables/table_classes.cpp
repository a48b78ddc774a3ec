#include "data/sources/tables/table_classes.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/text/characters.hpp"
#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "data/storage/data_file.hpp"

namespace stoker {
namespace {

using ClassUse = JoinedColumn::Use;

bool is_single_text(const Leaf& leaf) {
  return leaf.kind == Leaf::Kind::text && !leaf.type.starts_with("list<");
}

/// The classes of each column, which all who name them must agree on if it is used.
class AgreedClasses {
 public:
  explicit AgreedClasses(const std::vector<JoinedColumn>& columns) : columns_(columns) {}

  void add(const std::string& origin, const ClassLabels& labels) {
    for (std::size_t number = 0; number < columns_.size(); ++number) {
      const JoinedColumn& column = columns_[number];
      const auto label = labels.find(column.type.name);
      if (label == labels.end()) continue;
      if (column.type.kind != Leaf::Kind::numbers && !is_single_text(column.type)) continue;
      const std::string& first = origins_.try_emplace(number, origin).first->second;
      const ClassNames& classes = found_.try_emplace(number, label->second).first->second;
      if (classes == label->second || column.use == ClassUse::none) continue;
      refuse("source", fmt::format(R"(the column "{}" has other classes in {} than in {}, so its )"
                                   "numbers would mean two things",
                                   label->first, origin, first));
    }
  }

  std::map<std::size_t, ClassNames> finish() { return std::move(found_); }

 private:
  const std::vector<JoinedColumn>& columns_;
  std::map<std::size_t, ClassNames> found_;
  std::map<std::size_t, std::string> origins_;
};

/// The classes of each `ClassLabel`. As in `datasets`, a description comes before the files.
std::map<std::size_t, ClassNames> class_labels_of(std::span<const TablePart> parts,
                                                  std::span<const DescribedClasses> described,
                                                  const std::vector<JoinedColumn>& columns) {
  AgreedClasses in_files(columns);
  std::set<const TableOutline*> seen;
  for (const TablePart& part : parts) {
    if (!seen.insert(part.outline.get()).second) continue;
    blaming("path", part.name,
            [&] { in_files.add(part.name, class_labels_in(part.outline->features)); });
  }
  AgreedClasses in_descriptions(columns);
  for (const auto& [path, labels] : described) in_descriptions.add(path, labels);
  std::map<std::size_t, ClassNames> found = in_descriptions.finish();
  found.merge(in_files.finish());
  return found;
}

/// Makes a column of text one of classes, and returns its number. `key` is what asks for that.
std::size_t read_as_classes(std::vector<JoinedColumn>& columns, std::string_view key,
                            const std::string& name, const ClassNames& given) {
  Schema schema;
  for (const JoinedColumn& column : columns) schema.push_back({column.type.name});
  const std::size_t number = column_named(schema, name);
  if (number == schema.size()) {
    refuse(key, fmt::format("there is no column {}; {:.400}", shown(name),
                            suggestion(name, names_in(schema))));
  }
  JoinedColumn& column = columns[number];
  if (!is_single_text(column.type)) {
    refuse(key, fmt::format("the column {} holds {}, and not one class's name in each row (numbers "
                            "are labels as they are)",
                            shown(name), column.type.type));
  }
  if (!column.text_classes || !given.empty()) column.text_classes = given;
  return number;
}

/// Of the columns that are read, or else of all: the only `ClassLabel`, or the one called "label"
/// or "labels".
std::optional<std::size_t> label_among(const std::vector<JoinedColumn>& columns,
                                       const std::map<std::size_t, ClassNames>& classes) {
  for (const ClassUse least : {ClassUse::always, ClassUse::none}) {
    std::vector<std::size_t> found;
    for (const auto& [column, names] : classes) {
      if (columns[column].use >= least) found.push_back(column);
    }
    if (found.size() == 1) return found[0];
    for (const std::string_view name : {"label", "labels"}) {
      for (std::size_t number = 0; number < columns.size(); ++number) {
        const JoinedColumn& column = columns[number];
        const bool is_among = found.empty() ? column.use >= least && column.type.is_single_number()
                                            : std::ranges::count(found, number) > 0;
        if (is_among && column.type.name == name) return number;
      }
    }
    if (!found.empty()) break;
  }
  return std::nullopt;
}

}  // namespace

void find_table_classes(const TableSpec& spec, std::span<const TablePart> parts,
                        std::span<const DescribedClasses> described, bool needs_labels,
                        JoinedColumns& joined) {
  std::vector<JoinedColumn>& columns = joined.columns;
  std::map<std::size_t, ClassNames> classes = class_labels_of(parts, described, columns);
  for (const auto& [column, names] : classes) {
    columns[column].classes = hash_of_classes(names);
    if (is_single_text(columns[column].type)) columns[column].text_classes = names;
  }
  for (const std::string& name : spec.labels) read_as_classes(columns, "source.labels", name, {});
  for (const auto& [name, given] : spec.other_classes) {
    read_as_classes(columns, "source.other_classes", name, given);
  }

  const bool is_named = !spec.label_column().empty();
  const std::optional<std::size_t> label =
      is_named ? read_as_classes(columns, "source.classes", spec.label_column(), spec.classes)
               : label_among(columns, classes);
  // Names become numbers while the files are listed, or not at all.
  for (JoinedColumn& column : columns) {
    if (column.text_classes && column.use == ClassUse::seldom) column.use = ClassUse::always;
  }
  if (!label) return;
  joined.classes = std::move(classes[*label]);
  JoinedColumn& column = columns[*label];
  if (!column.type.is_single_number() && !column.text_classes) return;
  if (needs_labels || is_named) column.use = ClassUse::always;
  if (column.use == ClassUse::always) joined.label = label;
}

}  // namespace stoker
