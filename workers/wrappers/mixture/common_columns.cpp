#include "workers/wrappers/mixture/common_columns.hpp"

#include <algorithm>
#include <optional>
#include <sstream>

#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "base/text/url.hpp"
#include "pipeline/pixels/elements.hpp"
#include "pipeline/plan/value_type.hpp"
#include "pipeline/spec/mixture_spec.hpp"
#include "workers/wrappers/mixture/part_classes.hpp"
#include "workers/wrappers/name_columns.hpp"

namespace stoker {
namespace {

/// The narrowest that changes no number of either. Whole numbers do not mix with floats, since they
/// are seldom on the same scale.
std::optional<DType> dtype_for_both(DType one, DType other) {
  for (std::size_t number = 0; number < names_of(one).size(); ++number) {
    const auto wide = static_cast<DType>(number);
    if (holds_all_of(wide, one) && holds_all_of(wide, other)) return wide;
  }
  return std::nullopt;
}

std::optional<Column> column_for_both(Column one, const Column& other) {
  using Kind = Column::Kind;
  if ((one.kind == Kind::bytes) != (other.kind == Kind::bytes)) return std::nullopt;
  one.is_text = one.is_text && other.is_text;
  one.has_corners = one.has_corners && other.has_corners;
  if (one.classes != other.classes) one.classes = 0;
  if (one.mirrored_points != other.mirrored_points) one.mirrored_points.clear();
  one.kind = std::max(one.kind, other.kind);
  if (one.kind == Kind::bytes) return one;
  if (one.kind == Kind::any_tensor) return Column{one.name, Kind::any_tensor};
  const std::optional<DType> dtype = dtype_for_both(one.dtype, other.dtype);
  if (!dtype || one.shape.rank != other.shape.rank) return std::nullopt;
  one.dtype = *dtype;
  for (std::size_t axis = 0; axis < one.shape.rank; ++axis) {
    if (one.shape.extents.at(axis) == other.shape.extents.at(axis)) continue;
    one.shape.extents.at(axis) = Column::kVaries;
    if (axis > 0) one.kind = Kind::any_shape;
  }
  return one;
}

Column with_renumbered_labels(Column column, std::size_t classes) {
  if (is_integer(column.dtype)) {
    column.dtype = DType::int64;
  } else {
    column.shape = Shape::of({static_cast<std::int32_t>(classes)});
  }
  column.classes = 0;
  return column;
}

class PartJoiner {
 public:
  PartJoiner(const Mixture& mixture, std::span<const Catalog> parts, const std::string& where)
      : mixture_(mixture), parts_(parts), where_(where) {
    found_.catalog.classes = common_classes(mixture, parts);
  }

  /// A field may name alternatives, as "jpg;png". Each part needs only one of them.
  void add_named(const std::string& alternatives) {
    std::vector<std::string> names;
    std::istringstream list(alternatives);
    for (std::string name; std::getline(list, name, ';');) names.push_back(name);
    if (names.size() == 1 && (names[0] == kPartColumn || is_name_column(names[0], {}))) {
      if (!is_in_all(names[0])) return;
      if (names[0] == kPartColumn) {
        refuse(where_, R"(the parts have a column "part" of their own, which the mixture's would )"
                       "hide; rename it with a map");
      }
    }
    for (std::size_t part = 0; part < parts_.size(); ++part) {
      const Schema& schema = parts_[part].schema;
      if (!columns_named(schema, alternatives).empty()) continue;
      refuse(where_,
             fmt::format(R"(the part "{}" has no column "{}"; {})", name_at(part),
                         printable(alternatives), suggestion(names.at(0), names_in(schema))));
    }
    for (const std::string& name : names) add(name);
  }

  /// A field's alternatives must have one dtype. Returns whether that has changed any column.
  bool widen_alternatives(std::string_view alternatives) {
    Schema& schema = found_.catalog.schema;
    std::vector<std::size_t> columns = columns_named(schema, alternatives);
    std::erase_if(columns, [&](std::size_t at) { return schema[at].kind != Column::Kind::tensor; });
    bool has_changed = false;
    for (const std::size_t at : columns) {
      DType& dtype = schema[at].dtype;
      for (const std::size_t other : columns) {
        const DType both = dtype_for_both(dtype, schema[other].dtype).value_or(dtype);
        has_changed = has_changed || both != dtype;
        dtype = both;
      }
    }
    return has_changed;
  }

  void add_the_rest(bool are_used) {
    for (const Column& column : parts_[0].schema) {
      if (!is_in_all(column.name)) continue;
      try {
        add(column.name);
      } catch (const PipelineError&) {
        if (are_used) throw;
      }
    }
  }

  CommonColumns finish() {
    Catalog& catalog = found_.catalog;
    catalog.schema.push_back({std::string(kPartColumn), Column::Kind::tensor, DType::int64});
    for (std::size_t part = 0; part < parts_.size(); ++part) {
      const auto about = [&](const std::string& text) {
        return fmt::format(R"(the part "{}": {})", name_at(part), text);
      };
      std::ranges::transform(parts_[part].notes, std::back_inserter(catalog.notes), about);
      std::ranges::transform(parts_[part].refusals, std::back_inserter(catalog.refusals), about);
      // A URL there has reads announced ahead from the start.
      if (is_url(parts_[part].root)) catalog.root = parts_[part].root;
    }
    shorten(catalog.notes);
    shorten(catalog.refusals);
    return std::move(found_);
  }

 private:
  static void shorten(std::vector<std::string>& lines) {
    constexpr std::size_t kMostLines = 20;
    if (lines.size() <= kMostLines + 1) return;
    const std::string rest = fmt::format("and {} more about the parts", lines.size() - kMostLines);
    lines.resize(kMostLines);
    lines.push_back(rest);
  }

  [[nodiscard]] const std::string& name_at(std::size_t part) const {
    return mixture_.parts[part].name;
  }

  [[nodiscard]] bool is_in_all(std::string_view name) const {
    return std::ranges::all_of(parts_, [&](const Catalog& part) {
      return column_named(part.schema, name) < part.schema.size();
    });
  }

  void add(const std::string& name) {
    Schema& schema = found_.catalog.schema;
    if (name == kPartColumn || column_named(schema, name) < schema.size()) return;
    std::vector<std::size_t> columns;
    bool is_anywhere = false;
    for (const Catalog& part : parts_) {
      is_anywhere |= columns.emplace_back(column_named(part.schema, name)) < part.schema.size();
    }
    if (!is_anywhere) return;
    const bool renumbers =
        needs_renumbering(mixture_, parts_, columns, found_.catalog.classes, where_);
    Column common = common_type(columns, renumbers);
    common.name = name;
    schema.push_back(std::move(common));
    found_.renumbered.push_back(renumbers ? 1 : 0);
  }

  [[nodiscard]] Column common_type(std::span<const std::size_t> columns, bool renumbers) const {
    std::optional<Column> common;
    std::size_t decider = 0;  // The last part that changed the type.
    for (std::size_t part = 0; part < parts_.size(); ++part) {
      if (columns[part] >= parts_[part].schema.size()) continue;
      Column own = parts_[part].schema[columns[part]];
      if (renumbers && holds_classes(parts_[part], columns[part])) {
        own = with_renumbered_labels(own, found_.catalog.classes.size());
      }
      const std::optional<Column> both = common ? column_for_both(*common, own) : own;
      if (!both) {
        const Column& other = parts_[decider].schema[columns[decider]];
        refuse(where_, fmt::format(R"(the column "{}" holds {} in the part "{}" and {} in "{}"; )"
                                   "give them one type with a map",
                                   own.name, to_string(ValueType::of(other)), name_at(decider),
                                   to_string(ValueType::of(own)), name_at(part)));
      }
      if (!common || both->dtype != common->dtype) decider = part;
      common = both;
    }
    return common.value();
  }

  const Mixture& mixture_;
  std::span<const Catalog> parts_;
  const std::string& where_;
  CommonColumns found_;
};

}  // namespace

CommonColumns find_common_columns(const Mixture& mixture, std::span<const Catalog> parts,
                                  const ColumnUse& use, const std::string& where) {
  PartJoiner joiner(mixture, parts, where);
  for (const std::string& name : use.named) {
    if (!name.empty()) joiner.add_named(name);
  }
  for (bool has_changed = true; has_changed;) {  // A column may be among several fields' choices.
    has_changed = false;
    for (const std::string& name : use.named) has_changed |= joiner.widen_alternatives(name);
  }
  joiner.add_the_rest(use.reads_all);
  return joiner.finish();
}

}  // namespace stoker
