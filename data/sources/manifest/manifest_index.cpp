// Decides what each column of a manifest is.

#include "data/sources/manifest/manifest_index.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "base/system/faults.hpp"
#include "base/text/characters.hpp"
#include "base/text/parse.hpp"
#include "base/text/text.hpp"
#include "data/sources/manifest/cell_files.hpp"
#include "data/sources/manifest/cell_numbers.hpp"
#include "data/sources/manifest/manifest_columns.hpp"
#include "data/storage/remote/url_secrets.hpp"

namespace stoker::manifest_index {
namespace {

using Names = std::vector<std::string>;

/// The rows that hold a number with this decimal mark. Empty unless it makes the column numbers.
Spill<std::size_t> rows_with_mark(const Cells& cells, char mark, const Advance& advance) {
  Spill<std::size_t> rows;
  if (!cells.may_hold(mark)) return rows;
  for (std::size_t row = 0; row < cells.size(); ++row) {
    if (row % 65536 == 0) advance(0);
    const std::string_view cell = trimmed(cells.gist(row));
    if (cell.find(mark) != kNotFound && CellNumbers::is_number(cell, mark)) rows.push_back(row);
  }
  if (!rows.empty() && !CellNumbers::read(cells, mark, advance)) return {};
  return rows;
}

/// Whether the mark may be a thousands separator, as in "1.200" and "-12,345".
bool may_group_thousands(std::string_view number) {
  if (number.starts_with('-')) number.remove_prefix(1);
  const std::size_t mark = number.find_first_of(".,");
  return mark >= 1 && mark <= 3 && number.size() == mark + 4 && !number.starts_with('0') &&
         std::ranges::count_if(number, is_digit) + 1 == std::ssize(number);
}

/// Decides between a decimal point and a decimal comma.
/// One mark serves the whole table, so that "1.200" is not taken for a fraction beside a "0,5".
/// `columns` are those that may be numbers.
char find_decimal_mark(const Table& table, std::span<const Cells* const> columns,
                       const ManifestReading& reading) {
  if (reading.spec.decimal == Manifest::Decimal::comma) return ',';
  if (reading.spec.decimal == Manifest::Decimal::point || !table.has_semicolons) return '.';
  const Cells* ambiguous = nullptr;
  Spill<std::size_t> ambiguous_rows;
  for (const char mark : {',', '.'}) {
    for (const Cells* const cells : columns) {
      Spill<std::size_t> rows = rows_with_mark(*cells, mark, reading.advance);
      const auto is_unclear = [&](std::size_t row) {
        return may_group_thousands(trimmed((*cells)[row]));
      };
      if (!std::ranges::all_of(rows, is_unclear)) return mark;
      if (ambiguous != nullptr || rows.empty()) continue;
      ambiguous = cells;
      ambiguous_rows = std::move(rows);
    }
  }
  if (ambiguous == nullptr) return '.';
  table.lines.refuse(
      ambiguous_rows[0],
      fmt::format(R"({} in the column {} may be a fraction or thousands ({} in all; set )"
                  R"(source.decimal to "point" or "comma", and write thousands with no mark))",
                  shown(trimmed((*ambiguous)[ambiguous_rows[0]])), shown(ambiguous->name),
                  ambiguous_rows.size()));
}

/// Refuses a column that is not numbers with `mark`, but would be with the other.
void require_no_other_mark(const Cells& cells, char mark, const RowLines& lines,
                           const Advance& advance) {
  const Spill<std::size_t> rows = rows_with_mark(cells, mark == ',' ? '.' : ',', advance);
  if (rows.empty()) return;
  lines.refuse(
      rows[0],
      fmt::format(R"({} in the column {} is a number only if source.decimal is "{}" ({} in )"
                  "all; set that, or if the column is text, name it in source.text)",
                  shown(trimmed(cells[rows[0]])), shown(cells.name),
                  mark == ',' ? "point" : "comma", rows.size()));
}

/// Any query in the name of a file may be a secret. Other text is often public URLs, with queries
/// that only choose a picture's size.
bool holds_secrets(const Cells& cells, bool names_files, const Advance& advance) {
  for (std::size_t row = 0; row < cells.size(); ++row) {
    if (row % 65536 == 0) advance(0);
    const std::string_view cell = trimmed(cells.stored(row));
    if (!is_url(cell)) continue;
    const UrlParts url(cell);
    if (is_signed(url) || (names_files && !url.query.empty())) return true;
  }
  return false;
}

class Builder {
 public:
  Builder(Table table, const ManifestReading& reading)
      : table_(std::move(table)),
        reading_(reading),
        spec_(reading.spec),
        roles_(table_.columns.size()) {
    for (const Cells& cells : table_.columns) catalog_.schema.push_back({cells.name});
    assign("files", spec_.files, Role::file);
    assign("labels", spec_.labels, Role::classes);
    assign("text", spec_.text, Role::text);
    assign("floats", spec_.floats, Role::floats);
    if (table_.is_file_list && roles_[0] == Role::any) roles_[0] = Role::file;
    const std::string label = spec_.labels.empty() ? "label" : spec_.labels.front();
    label_ = column_named(catalog_.schema, label);
    if (!spec_.classes.empty()) given_[assign("classes", label, Role::classes)] = &spec_.classes;
    for (const auto& [name, classes] : spec_.other_classes) {
      given_[assign("other_classes", name, Role::classes)] = &classes;
    }
  }

  /// Types and classes come from all the rows, so they do not depend on which files are missing.
  Listings::Made build(std::string_view root) {
    find_files();
    add_groups(root);
    if (index_.size() == 0) throw BadData("every row names a file that is missing");
    decimal_mark_ = find_decimal_mark(table_, possible_numbers(), reading_);
    const bool has_files = std::ranges::count(roles_, Role::file) > 0;
    for (std::size_t column = 0; column < roles_.size(); ++column) {
      Cells cells = std::exchange(table_.columns[column], {});
      // Without file names to identify the rows, the fingerprint covers all their cells.
      if (!has_files) add_to_fingerprint(cells, index_.fingerprint(), reading_.advance);
      add(column, std::move(cells));
    }
    drop_rows(table_.lines.numbers, dropped_);
    index_.set_numbers(std::move(table_.lines.numbers));
    reading_.omissions.report(catalog_);
    return {index_.parts(catalog_), is_reusable_, has_secrets_};
  }

 private:
  enum class Role : std::uint8_t { any, file, classes, text, floats };

  std::size_t assign(std::string_view key, const std::string& name, Role role) {
    const std::size_t column = column_named(catalog_.schema, name);
    if (column == roles_.size()) {
      std::vector<std::string_view> known;
      for (const Column& other : catalog_.schema) known.emplace_back(other.name);
      const std::string where =
          table_.header_line == 0
              ? "it"
              : fmt::format("line {}, which is taken as the header,", table_.header_line);
      throw BadData(fmt::format("{} has no column {}, which source.{} needs; {:.400}", where,
                                shown(name), key, suggestion(name, known)));
    }
    if (roles_[column] != Role::any && roles_[column] != role) {
      throw BadData(fmt::format(
          "the column {} can be in only one of files, labels, text and floats", shown(name)));
    }
    roles_[column] = role;
    return column;
  }

  void assign(std::string_view key, const Names& names, Role role) {
    for (const std::string& name : names) assign(key, name, role);
  }

  void find_files() {
    for (std::size_t column = 0; column < roles_.size(); ++column) {
      if (roles_[column] != Role::file) continue;
      Cells& cells = table_.columns[column];
      NamedFiles found = find_named_files(cells, table_.lines, reading_, dropped_);
      cells = std::move(found.names);
      is_reusable_ = is_reusable_ && !found.were_all_looked_for;
    }
  }

  void add_groups(std::string_view root) {
    const RowLines& lines = table_.lines;
    for (std::size_t file = 0; file < lines.paths.size(); ++file) {
      const std::size_t end =
          file + 1 < lines.starts.size() ? lines.starts[file + 1] : lines.size();
      std::size_t rows = end - lines.starts[file];
      for (std::size_t row = lines.starts[file]; row < end && !dropped_.empty(); ++row) {
        if (dropped_[row]) --rows;
      }
      index_.begin_group(lines.paths[file].substr(root.size()) + ", line ");
      index_.add_numbered(rows);
    }
    // How the rows are divided among files is no part of what a saved state must match.
    index_.fingerprint() = Hash().add(index_.size());
  }

  [[nodiscard]] bool may_be_numbers(std::size_t column) const {
    return roles_[column] == Role::any || roles_[column] == Role::floats;
  }

  [[nodiscard]] std::vector<const Cells*> possible_numbers() const {
    std::vector<const Cells*> columns;
    for (std::size_t column = 0; column < roles_.size(); ++column) {
      if (may_be_numbers(column)) columns.push_back(&table_.columns[column]);
    }
    return columns;
  }

  void add(std::size_t column, Cells cells) {
    ColumnWriter writer(index_, &index_.content(), catalog_, column, column == label_,
                        reading_.advance);
    Role role = roles_[column];
    if (may_be_numbers(column)) {
      if (auto numbers = read_numbers(column, cells)) {
        numbers->drop(dropped_);
        writer.write_numbers(std::move(*numbers));
        return;
      }
      role = table_.is_file_list ? Role::classes : Role::text;
    }
    if (role == Role::classes) {
      CellClasses classes = CellClasses::read(
          cells, table_.lines,
          {.given = given_[column],
           .given_at = column == label_ ? "source.classes" : "source.other_classes",
           .separator = spec_.label_separator},
          reading_.advance);
      classes.drop(dropped_);
      writer.write_classes(std::move(classes));
      return;
    }
    if (role == Role::text) cells.finish_as_text();
    cells.drop(dropped_);
    has_secrets_ = has_secrets_ || holds_secrets(cells, role == Role::file, reading_.advance);
    if (cells.has_references) index_.set_table(kHasReferences, std::string(1, '1'));
    role == Role::file ? writer.write_files(std::move(cells)) : writer.write_text(std::move(cells));
  }

  /// Returns nullopt if the column is clearly not numbers.
  std::optional<CellNumbers> read_numbers(std::size_t column, const Cells& cells) {
    auto numbers = CellNumbers::read(cells, decimal_mark_, reading_.advance);
    if (!numbers) {
      if (table_.is_file_list) require_single_labels(cells);
      require_no_other_mark(cells, decimal_mark_, table_.lines, reading_.advance);
      if (roles_[column] != Role::floats) return std::nullopt;
      throw BadData(fmt::format("the column {} is in source.floats, but does not hold numbers",
                                shown(cells.name)));
    }
    if (roles_[column] == Role::floats) {
      numbers->make_floats();
    } else if (column == label_) {
      require_no_stray_fraction(cells, numbers->prefer_integers(cells));
    }
    note_bad_number(*numbers);
    return numbers;
  }

  void require_no_stray_fraction(const Cells& cells, const Spill<std::size_t>& rows) const {
    if (rows.empty()) return;
    table_.lines.refuse(
        rows[0], fmt::format("{} is a fraction, and the rest of the column {} is whole numbers ({} "
                             "in all; correct it, or if the labels are floats, name the column in "
                             "source.floats)",
                             shown(trimmed(cells[rows[0]])), shown(cells.name), rows.size()));
  }

  /// A bad cell is an error only when its sample is read, so log the first one now.
  void note_bad_number(const CellNumbers& numbers) {
    constexpr std::size_t kMostNotes = 20;
    const auto& [rows, problems] = numbers.flaws;
    const CellFlaw* const bad =
        std::ranges::find_if(rows, [](const CellFlaw& flaw) { return flaw.problem_size > 0; });
    if (bad == rows.end() || catalog_.notes.size() == kMostNotes) return;
    const RowLines& lines = table_.lines;
    catalog_.notes.push_back(
        fmt::format("{}: line {}: {} (if the column is text, name it in source.text)",
                    lines.paths[lines.file_of(bad->row)], lines.numbers[bad->row],
                    std::string_view(&problems[bad->problem_begin], bad->problem_size)));
  }

  /// Refuses a line such as "a.jpg 1 2", whose extra columns would become the class "1 2".
  void require_single_labels(const Cells& cells) const {
    const auto is_number = [](std::string_view word) {
      return parse_number<double>(word).has_value();
    };
    for (std::size_t row = 0; row < cells.size(); ++row) {
      if (row % 65536 == 0) reading_.advance(0);
      if (cells[row].find_first_of("+-.0123456789") != 0) continue;
      const std::vector<std::string_view> words = words_in(cells[row]);
      if (words.size() < 2 || !std::ranges::all_of(words, is_number)) continue;
      table_.lines.refuse(
          row,
          fmt::format("the label {} is several numbers (write an array in brackets, use a table "
                      "with a header, or if it is a class, name \"label\" in source.labels)",
                      shown(cells[row])));
    }
  }

  Table table_;
  const ManifestReading& reading_;
  const Manifest& spec_;
  std::vector<Role> roles_;

  /// By column: the classes that the pipeline lists, or null.
  std::map<std::size_t, const Names*> given_;

  bool is_reusable_ = true;
  bool has_secrets_ = false;

  /// The rows that are left out for a missing file.
  RowMask dropped_;

  /// The column that gives each sample its class, or the number of columns if there is none.
  std::size_t label_ = 0;
  char decimal_mark_ = '.';

  Catalog catalog_;
  IndexBuilder index_;
};

}  // namespace

Listings::Made build(Table table, std::string_view root, const ManifestReading& reading) {
  if (table.lines.size() == 0 || table.columns.empty()) {
    const std::string& omitted = reading.omissions.first_example();
    throw BadData("it has no rows of data" + (omitted.empty() ? "" : "; " + omitted));
  }
  return Builder(std::move(table), reading).build(root);
}

}  // namespace stoker::manifest_index
