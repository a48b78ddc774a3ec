#include "data/sources/source.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>
#include <variant>

#include "base/system/faults.hpp"
#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "data/sources/source_kind.hpp"
#include "data/storage/remote/url_secrets.hpp"
#include "data/storage/remote/url_service.hpp"
#include "data/storage/storage.hpp"
#include "pipeline/plan/value_type.hpp"

namespace stoker {
namespace {

std::vector<std::filesystem::path*> paths_among(const Arguments& arguments) {
  using Path = std::filesystem::path;
  std::vector<Path*> paths;
  const auto add_all = [&](std::vector<Path>& list) {
    for (Path& path : list) paths.push_back(&path);
  };
  for (const Arguments::Entry& entry : arguments.entries()) {
    if (const auto* const one = std::get_if<Path*>(&entry.target)) {
      paths.push_back(*one);
    } else if (const auto* const maybe = std::get_if<std::optional<Path>*>(&entry.target)) {
      if (std::optional<Path>& path = **maybe) paths.push_back(&*path);
    } else if (const auto* const several = std::get_if<Paths*>(&entry.target)) {
      add_all((*several)->values);
    } else if (const auto* const list = std::get_if<std::vector<Path>*>(&entry.target)) {
      add_all(**list);
    } else if (const auto* const named =
                   std::get_if<std::map<std::string, Paths>*>(&entry.target)) {
      for (auto& [name, each] : **named) add_all(each.values);
    }
  }
  return paths;
}

}  // namespace

Source::Located Source::locate(const Index& index, std::int64_t sample,
                               std::span<const std::size_t> columns) {
  for (const std::size_t column : columns) {
    if (!has(index, sample, column)) continue;
    Located located{column, open(index, sample, column)};
    require_within_limit(located.value.size());
    return located;
  }
  constexpr std::size_t kMostNamed = 32;
  const Schema& schema = index.catalog().schema;
  std::vector<std::string_view> wanted;
  for (const std::size_t column : columns) wanted.emplace_back(schema[column].name);
  std::vector<std::string_view> found;
  for (std::size_t column = 0; column < schema.size() && found.size() < kMostNamed; ++column) {
    if (has(index, sample, column)) found.emplace_back(schema[column].name);
  }
  throw BadData(fmt::format("the sample has no {}; it has {}", list_of(wanted),
                            found.empty() ? "nothing" : list_of(found, "and")));
}

Value Source::locate_for_slice(const Index& index, std::int64_t sample, std::size_t column) {
  if (has(index, sample, column)) return open(index, sample, column);
  return locate(index, sample, {&column, 1}).value;  // This throws, and lists what the sample has.
}

std::vector<Value> Source::stored_values(const Index& index, std::int64_t sample) {
  std::vector<Value> values;
  for (std::size_t column = 0; column < index.catalog().schema.size(); ++column) {
    if (has(index, sample, column)) values.push_back(open(index, sample, column));
  }
  return values;
}

std::string Source::file_of(const Index& index, std::int64_t sample) {
  const Schema& schema = index.catalog().schema;
  for (std::size_t column = 0; column < schema.size(); ++column) {
    const bool may_be_file = schema[column].kind == Column::Kind::bytes && !schema[column].is_text;
    if (!may_be_file || !has(index, sample, column)) continue;
    const Value value = open(index, sample, column);
    if (value.whole_file() != nullptr) return value.whole_file()->path();
  }
  throw UserFault(kNoFileOfItsOwn);
}

void Source::prefetch(const Index& index, std::int64_t sample, std::size_t column) {
  try {
    hint(index, sample, column);
  } catch (const BadData&) {  // NOLINT(bugprone-empty-catch): the read reports it
  } catch (const IoFault&) {  // NOLINT(bugprone-empty-catch)
  }
}

void Source::require_within_limit(std::uint64_t bytes) const {
  if (std::cmp_less_equal(bytes, limits_.sample_bytes)) return;
  throw BadData(fmt::format("it has {} bytes, more than limits.sample_bytes ({})", bytes,
                            limits_.sample_bytes));
}

Source::SampleType stored_type(const Source& source, const Column& column, std::size_t number,
                               std::size_t stored) {
  if (const Source::SampleType* const given = source.sample_type(number)) return *given;
  TensorType type{column.dtype, column.shape};
  if (column.varies()) {
    type.shape.extents[0] = 1;
    const std::size_t rows = stored / std::max<std::size_t>(type.bytes(), 1);
    type.shape.extents[0] = static_cast<std::int32_t>(std::min<std::size_t>(rows, INT32_MAX));
  }
  if (type.bytes() == stored) return {type.dtype, type.shape};
  throw BadData(fmt::format("the column \"{}\" holds {}, and the source gave {} bytes", column.name,
                            to_string(ValueType::of(column)), stored));
}

std::vector<std::uint8_t> Source::share(const IndexBuilder& index, const Catalog& catalog,
                                        const std::function<void()>& alive) const {
  return listings_.share(index.parts(catalog), [&](std::uint64_t /*bytes*/) { alive(); }).pack();
}

std::vector<std::uint8_t> Source::recipe() const {
  PipelineSpec pipeline;
  pipeline.source = opened_from_.value();
  pipeline.limits = limits_;
  Packer out;
  out.array(pack(pipeline));
  out.texts(use_.named);
  out.number(use_.reads_all ? 1 : 0);
  out.texts(use_.ordered_by);
  out.number(use_.needs_labels ? 1 : 0);
  return out.finish();
}

std::unique_ptr<Source> open_by_recipe(Bytes recipe) {
  Unpacker in(recipe);
  const PipelineSpec pipeline = unpack_pipeline(in.array<std::uint8_t>());
  std::unique_ptr<Source> source = open_source(pipeline.source, pipeline.limits);
  source->prepare({in.texts(), in.number() != 0, in.texts(), in.number() != 0});
  return source;
}

std::unique_ptr<Source> open_source(const SourceSpec& spec, const Limits& limits) {
  reread_network_settings();
  bool accepts_copies = false;
  std::unique_ptr<Source> source = std::visit(
      [&]<class Spec>(const Spec& given) -> std::unique_ptr<Source> {
        if constexpr (requires { given.accept; }) {
          accepts_copies = std::ranges::count(given.accept, suspicion::kCopies) > 0;
        }
        if constexpr (Described<Spec> && !kIsWrapper<Spec>) {
          Spec one = given;
          set_url_secrets_aside(paths_among(arguments_of(one)));
          return kinds::of(one).open(one, limits);
        }
        throw std::invalid_argument(fmt::format("{} is not a built-in source", given.name));
      },
      spec);
  source->opened_from_ = spec;
  source->listings_.settings() = {.accepts_copies = accepts_copies,
                                  .recipe = [&opened = *source] { return opened.recipe(); }};
  return source;
}

}  // namespace stoker
