#include "workers/wrappers/name_columns.hpp"

#include <algorithm>
#include <array>

#include "workers/wrappers/opener.hpp"

namespace stoker {
namespace {

constexpr std::string_view kKeyColumn = "__key__";
constexpr std::string_view kFileColumn = "__file__";

class NamedSource final : public Wrapper {
 public:
  NamedSource(Opener& opener, std::vector<std::string> names)
      : Wrapper(opener, opener.pipeline().source, "source"), names_(std::move(names)) {}

  std::vector<std::uint8_t> list(const std::function<void()>& alive) override {
    const std::vector<std::uint8_t> bytes = list_inner(alive);
    const Index inner(bytes);
    Catalog catalog = inner.catalog();
    for (const std::string& name : names_) {
      if (is_name_column(name, catalog.schema)) catalog.schema.push_back({name});
    }
    return finish_around(with_samples_of(inner), catalog, inner);
  }

 private:
  static bool is_added(const Index& index, std::size_t column) {
    return column >= index.inner().catalog().schema.size();
  }

  bool has(const Index& index, std::int64_t sample, std::size_t column) override {
    return is_added(index, column) || Wrapper::has(index, sample, column);
  }

  Value open(const Index& index, std::int64_t sample, std::size_t column) override {
    if (!is_added(index, column)) return Wrapper::open(index, sample, column);
    const std::string& name = index.catalog().schema[column].name;
    std::string& text = texts_[name == kKeyColumn ? 0 : 1];
    text = read_name(name, *this, index, sample);
    return Value(bytes_of(text));
  }

  void hint(const Index& index, std::int64_t sample, std::size_t column) override {
    if (!is_added(index, column)) Wrapper::hint(index, sample, column);
  }

  std::vector<std::string> names_;
  std::array<std::string, 2> texts_;  ///< The current sample's key and file.
};

}  // namespace

bool is_name_column(std::string_view name, const Schema& schema) {
  return (name == kKeyColumn || name == kFileColumn) &&
         std::ranges::count(schema, name, &Column::name) == 0;
}

std::string read_name(std::string_view column, Source& source, const Index& index,
                      std::int64_t sample) {
  return column == kKeyColumn ? index.key(sample) : source.file_of(index, sample);
}

bool reads_name_columns(const PipelineSpec& pipeline) {
  return std::ranges::any_of(pipeline.fields,
                             [](const FieldSpec& field) { return is_name_column(field.from, {}); });
}

std::unique_ptr<Wrapper> with_name_columns(Opener& opener) {
  std::vector<std::string> names;
  for (const FieldSpec& field : opener.pipeline().fields) {
    if (is_name_column(field.from, {})) names.push_back(field.from);
  }
  return std::make_unique<NamedSource>(opener, std::move(names));
}

}  // namespace stoker
