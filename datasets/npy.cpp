#include <fmt/core.h>

#include "datasets/formats.hpp"
#include "datasets/inflate.hpp"
#include "datasets/stored_array.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

std::string type_of(const Column& column) {
  std::string shape;
  for (const std::int32_t extent : std::span(column.shape.extents).first(column.shape.rank)) {
    shape += fmt::format("{}{}", shape.empty() ? "" : ", ", extent);
  }
  return fmt::format("{} [{}]", name_of(column.dtype), shape);
}

class NpySource final : public RowSource {
 public:
  NpySource(Npy spec, const Limits& limits)
      : RowSource(spec.columns.empty() ? "" : first_of(spec.columns.begin()->second), limits),
        spec_(std::move(spec)) {}

 protected:
  Rows find_rows(Progress& progress) override {
    if (spec_.columns.empty()) {
      throw PipelineError(R"(source.columns: it is empty; expected {"name": "file.npy"})");
    }
    Rows rows;
    for (const auto& [name, paths] : spec_.columns) {
      add_column(name, paths, progress, rows);
      const std::uint64_t count = rows_in(rows.blocks.back());
      const std::uint64_t expected = rows_in(rows.blocks.front());
      if (count == 0) {
        throw PipelineError(
            fmt::format("source.columns.{}: {} has no rows", name, first_of(paths)));
      }
      if (count != expected) {
        throw PipelineError(fmt::format(R"(source.columns: "{}" has {} rows, and "{}" has {})",
                                        rows.catalog.schema.front().name, expected, name, count));
      }
    }
    return rows;
  }

 private:
  void add_column(const std::string& name, const Paths& paths, Progress& progress, Rows& rows) {
    const std::string key = "columns." + name;
    std::vector<DataFile> files = find_files(key, paths, progress);
    std::vector<RowBlock>& blocks = rows.blocks.emplace_back(files.size());
    std::vector<Column> columns(files.size());
    std::vector<std::vector<std::int32_t>> labels(files.size());
    for_each_file(key, files, progress, [&](std::size_t i, const Advance& advance) {
      const DataFile file = inflated_if_gzip(files[i], advance);
      ByteReader reader(file, advance);
      const StoredArray array = read_npy_header(reader);
      columns[i] = array.column(name);
      blocks[i] = array.rows(file, limits(), advance);
      if (name == "label" && array.type.is_integer() && columns[i].shape.elements() == 1) {
        labels[i] = array.labels(reader);
      }
    });
    for (std::size_t i = 0; i < files.size(); ++i) {
      if (columns[i].dtype != columns[0].dtype || columns[i].shape != columns[0].shape) {
        throw PipelineError(fmt::format("source.{}: the rows of {} are {}, and those of {} are {}",
                                        key, files[0].path, type_of(columns[0]), files[i].path,
                                        type_of(columns[i])));
      }
      rows.labels.insert(rows.labels.end(), labels[i].begin(), labels[i].end());
    }
    rows.catalog.schema.push_back(columns[0]);
  }

  Npy spec_;
};

}  // namespace

std::unique_ptr<Source> open_format(const Npy& spec, const Limits& limits) {
  return std::make_unique<NpySource>(spec, limits);
}

}  // namespace stoker
