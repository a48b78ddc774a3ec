#include "datasets/manifest_index.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "core/faults.hpp"
#include "core/parse.hpp"
#include "core/text.hpp"
#include "datasets/cell_numbers.hpp"
#include "datasets/characters.hpp"
#include "datasets/class_names.hpp"
#include "datasets/shard_listing.hpp"

namespace stoker::manifest_index {
namespace {

using Flaws = std::vector<CellNumbers::Flaw>;
using Names = std::vector<std::string>;

/// Looking for every file would cost millions of requests at each start. The others are missed
/// when they are read.
constexpr std::size_t kMostFilesChecked = 1024;

std::vector<float> as_float32(const std::vector<double>& numbers) {
  std::vector<float> rounded(numbers.size());
  std::ranges::transform(numbers, rounded.begin(),
                         [](double number) { return static_cast<float>(number); });
  return rounded;
}

class Builder {
 public:
  Builder(Table table, const Manifest& spec, const Advance& advance)
      : table_(std::move(table)), spec_(spec), advance_(advance), roles_(table_.columns.size()) {
    for (const Cells& cells : table_.columns) catalog_.schema.push_back({cells.name});
    catalog_.root = spec.path.string().substr(0, spec.path.string().rfind('/') + 1);
    assign("files", spec.files, Role::file);
    assign("labels", spec.labels, Role::classes);
    assign("text", spec.text, Role::text);
    if (table_.is_file_list && roles_[0] == Role::any) roles_[0] = Role::file;
    const std::string label = spec.labels.empty() ? "label" : spec.labels.front();
    label_ = column_named(catalog_.schema, label);
    if (!spec.classes.empty()) give_classes("classes", label, spec.classes);
    for (const auto& [name, classes] : spec.other_classes) {
      give_classes("other_classes", name, classes);
    }
  }

  std::vector<std::uint8_t> build(const Names& warnings) {
    for (const std::string& warning : warnings) warn(warning);
    for (const std::string& warning : table_.warnings) warn(warning);
    index_.begin_group(spec_.path.filename().string() + ", line ");
    index_.add_numbered(table_.lines.size());
    decimal_mark_ = find_decimal_mark();
    const bool has_files = std::ranges::count(roles_, Role::file) > 0;
    for (std::size_t column = 0; column < roles_.size(); ++column) {
      if (!has_files) add_to_fingerprint(table_.columns[column]);
      add(column, std::exchange(table_.columns[column], {}));
    }
    index_.set_numbers(std::move(table_.lines));
    return index_.finish(catalog_);
  }

 private:
  enum class Role : std::uint8_t { any, file, classes, text };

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
      throw BadData(
          fmt::format("the column {} can be in only one of files, labels and text", shown(name)));
    }
    roles_[column] = role;
    return column;
  }

  void assign(std::string_view key, const Names& names, Role role) {
    for (const std::string& name : names) assign(key, name, role);
  }

  void give_classes(std::string_view key, const std::string& name, const Names& classes) {
    given_[assign(key, name, Role::classes)] = classes;
  }

  void warn(std::string_view text) {
    if (catalog_.notes.size() < 20)
      catalog_.notes.push_back(fmt::format("{}: {}", spec_.path.string(), text));
  }

  /// One for the whole table, so that "1.200" is not taken for a fraction beside a "0,5".
  [[nodiscard]] char find_decimal_mark() const {
    if (spec_.decimal == Manifest::Decimal::comma) return ',';
    if (spec_.decimal == Manifest::Decimal::point || !table_.has_semicolons) return '.';
    for (std::size_t column = 0; column < roles_.size(); ++column) {
      if (roles_[column] != Role::any) continue;
      if (CellNumbers::has_decimal_commas(table_.columns[column], advance_)) return ',';
    }
    return '.';
  }

  void warn_if_other_mark_fits(const Cells& cells) {
    const bool comma = decimal_mark_ == ',';
    if (comma ? CellNumbers::read(cells, '.', advance_).has_value()
              : CellNumbers::has_decimal_commas(cells, advance_)) {
      warn(
          fmt::format("the column {} is read as text, though it would be numbers if source.decimal "
                      "were \"{}\" (if it is text, name it in source.text)",
                      shown(cells.name), comma ? "point" : "comma"));
    }
  }

  /// Where no file names a row, only its cells tell it from the others.
  void add_to_fingerprint(const Cells& cells) {
    for (std::size_t row = 0; row < cells.size(); ++row) {
      if (row % 65536 == 0) advance_(0);
      index_.fingerprint().add(cells[row]);
    }
  }

  /// pandas writes "3.0".
  void prefer_integers(const Cells& cells, CellNumbers& numbers) {
    if (const auto row = numbers.prefer_integers(cells)) {
      warn(fmt::format("line {}: {} makes the column {} {}, though most of it is whole numbers",
                       table_.lines[*row], shown(cells[*row]), shown(cells.name),
                       name_of(numbers.dtype())));
    }
  }

  /// Or else the further columns of a list would become part of the names of classes.
  void require_single_labels(const Cells& cells) const {
    const auto is_number = [](std::string_view word) {
      return parse_number<double>(word).has_value();
    };
    for (std::size_t row = 0; row < cells.size(); ++row) {
      if (row % 65536 == 0) advance_(0);
      if (cells[row].find_first_of("+-.0123456789") != 0) continue;
      const std::vector<std::string_view> words = words_in(cells[row]);
      if (words.size() < 2 || !std::ranges::all_of(words, is_number)) continue;
      refuse_line(
          table_.lines[row],
          fmt::format("the label {} is several numbers (write an array in brackets, use a table "
                      "with a header, or if it is a class, name \"label\" in source.labels)",
                      shown(cells[row])));
    }
  }

  void add(std::size_t column, Cells cells) {
    Role role = roles_[column];
    if (role == Role::any) {
      if (auto numbers = CellNumbers::read(cells, decimal_mark_, advance_)) {
        if (column == label_) prefer_integers(cells, *numbers);
        add_numbers(column, std::move(*numbers));
        return;
      }
      if (table_.is_file_list) require_single_labels(cells);
      warn_if_other_mark_fits(cells);
      role = table_.is_file_list ? Role::classes : Role::text;
    }
    if (role == Role::classes) add_classes(column, cells);
    if (role == Role::file) add_files(column, cells);
    if (role == Role::text) add_text(column, std::move(cells));
  }

  void add_text(std::size_t column, Cells cells) {
    Flaws flaws;
    for (std::size_t row = 0; row < cells.size(); ++row) {
      if (cells.marks[row] == Cells::Mark::missing) flaws.push_back({row, {}});
    }
    add_flaws(column, flaws);
    index_.set_table(table_of(column, Part::data), std::move(cells.text));
    index_.set_table(table_of(column, Part::ends), std::move(cells.ends));
  }

  void add_files(std::size_t column, const Cells& cells) {
    std::string folder = spec_.root ? spec_.root->string() + "/" : catalog_.root;
    if (folder.empty()) folder = "./";
    Cells names{cells.name};
    names.text.reserve(cells.text.size());
    std::string name;
    for (std::size_t row = 0; row < cells.size(); ++row) {
      if (row % 65536 == 0) advance_(0);
      name = trimmed(cells[row]);
      std::ranges::replace(name, '\\', '/');
      if (name.find("://") != std::string::npos) {
        refuse_line(
            table_.lines[row],
            shown(name) + " is a URL, and sources must be files (download the data, or mount it)");
      }
      if (std::ranges::any_of(name, [](char c) { return c == '\0'; })) {
        refuse_line(table_.lines[row], "a file's name has a zero byte");
      }
      names.add(name, name.empty() ? Cells::Mark::missing : Cells::Mark::plain);
      index_.fingerprint().add(name);
    }
    spot_check(folder, names);
    index_.set_table(table_of(column, Part::folder), std::move(folder));
    add_text(column, std::move(names));
  }

  /// A few missing files are left to reading, so that a check of the data can find them all.
  void spot_check(const std::string& folder, const Cells& names) {
    std::size_t checked = 0;
    std::size_t missing = 0;
    std::string first;
    const std::size_t step = (names.size() + kMostFilesChecked - 1) / kMostFilesChecked;
    for (std::size_t row = 0; row < names.size(); row += step) {
      if (names[row].empty()) continue;
      ++checked;
      const auto problem = problem_with(file_path(folder, names[row]));
      if (problem && missing++ == 0)
        first = fmt::format("line {}: {}", table_.lines[row], *problem);
    }
    if (missing == 0) return;
    const std::string found =
        fmt::format("{}; of {} files tried, {} cannot be read", first, checked, missing);
    if (2 * missing > checked) throw BadData(found + " (source.root says where names start)");
    warn(found + " (stoker check lists them all)");
  }

  [[nodiscard]] std::optional<std::string> problem_with(const std::string& path) const {
    advance_(0);
    try {
      if (kind_of(path) != FolderEntry::Kind::file) examine(path);  // That says what is wrong.
      return std::nullopt;
    } catch (const IoFault& fault) {
      const bool accents = std::ranges::any_of(path, [](char c) { return (c & 0x80) != 0; });
      return fmt::format(
          "{}: {}{}", path, fault.what(),
          accents ? " (if it is there, its accents are in another Unicode form, as on macOS)" : "");
    }
  }

  void add_classes(std::size_t column, const Cells& cells) {
    Names classes = given_.contains(column) ? given_[column] : classes_in(cells, advance_);
    const std::vector<std::int32_t> labels = labels_in(cells, table_.lines, classes, advance_);
    if (const auto pair = given_.contains(column) ? std::nullopt : find_lookalikes(classes)) {
      const auto line_of = [&](std::size_t label) {
        const auto found = std::ranges::find(labels, static_cast<std::int32_t>(label));
        return table_.lines[to_size(found - labels.begin())];
      };
      warn(
          fmt::format("{} (line {}) and {} (line {}) look alike, but are two classes (if that is "
                      "meant, list the classes in the pipeline)",
                      shown(classes[pair->first]), line_of(pair->first),
                      shown(classes[pair->second]), line_of(pair->second)));
    }
    CellNumbers numbers;
    numbers.integers.assign(labels.begin(), labels.end());
    for (std::size_t row = 0; row < labels.size(); ++row) {
      if (labels[row] == Index::kNoLabel) numbers.flaws.push_back({row, {}});
    }
    if (column == label_) catalog_.classes = std::move(classes);
    add_numbers(column, std::move(numbers));
  }

  void add_numbers(std::size_t column, CellNumbers numbers) {
    Column& type = catalog_.schema[column];
    type = {type.name, Column::Kind::tensor, numbers.dtype(), numbers.shape};
    type.shape.rank == 0 ? add_values(column, numbers)
                         : add_lengths(column, std::move(numbers.lengths));
    add_flaws(column, numbers.flaws);
    const std::size_t data = table_of(column, Part::data);
    if (type.dtype == DType::int64) index_.set_table(data, std::move(numbers.integers));
    if (type.dtype == DType::float64) index_.set_table(data, std::move(numbers.floats));
    if (type.dtype == DType::float32) index_.set_table(data, as_float32(numbers.floats));
  }

  void add_values(std::size_t column, const CellNumbers& numbers) {
    std::vector<double> values = numbers.floats;
    if (catalog_.schema[column].dtype == DType::float32) {
      std::ranges::copy(as_float32(numbers.floats), values.begin());
    }
    values.reserve(table_.lines.size());
    for (const std::int64_t integer : numbers.integers)
      values.push_back(static_cast<double>(integer));
    for (const auto& flaw : numbers.flaws)
      values[flaw.row] = std::numeric_limits<double>::quiet_NaN();
    if (column == label_) {
      std::vector<std::int32_t> labels(values.size());
      std::ranges::transform(values, labels.begin(), as_label);
      const auto fraction = [](double value) { return value > std::floor(value); };
      if (std::ranges::none_of(values, fraction)) index_.set_labels(std::move(labels));
    }
    index_.set_values(column, std::move(values));
  }

  void add_lengths(std::size_t column, std::vector<std::int32_t> lengths) {
    const Column& type = catalog_.schema[column];
    Shape one = type.shape;
    one.extents[0] = 1;
    const std::uint64_t step = one.elements() * size_of(type.dtype);
    std::vector<std::uint64_t> ends;
    ends.reserve(lengths.size());
    std::uint64_t end = 0;
    for (const std::int32_t length : lengths) ends.push_back(end += to_size(length) * step);
    index_.set_table(table_of(column, Part::ends), std::move(ends));
    if (type.varies()) index_.set_lengths(column, std::move(lengths));
  }

  void add_flaws(std::size_t column, const Flaws& flaws) {
    std::vector<Flaw> table;
    std::string problems;
    for (const auto& [row, problem] : flaws) {
      if (problems.empty() && !problem.empty()) {
        warn(fmt::format("line {}: {} (if the column is text, name it in source.text)",
                         table_.lines[row], problem));
      }
      table.push_back({row, problems.size(), problem.size()});
      problems += problem;
    }
    index_.set_table(table_of(column, Part::flaws), std::move(table));
    index_.set_table(table_of(column, Part::problems), std::move(problems));
  }

  Table table_;
  const Manifest& spec_;
  const Advance& advance_;
  std::vector<Role> roles_;
  std::map<std::size_t, Names> given_;

  /// The column that gives each sample its class. There may be none.
  std::size_t label_ = 0;
  char decimal_mark_ = '.';

  Catalog catalog_;
  IndexBuilder index_;
};

}  // namespace

std::vector<std::uint8_t> build(Table table, const Manifest& spec, const Names& warnings,
                                const Advance& advance) {
  if (table.lines.empty() || table.columns.empty()) throw BadData("it has no rows of data");
  return Builder(std::move(table), spec, advance).build(warnings);
}

}  // namespace stoker::manifest_index
