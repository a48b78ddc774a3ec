#include "data/sources/arrays/row_source.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace stoker {
namespace {

/// A `RowBlock` in the index.
struct IndexedBlock {
  std::int64_t first;
  std::uint64_t offset;
  std::uint64_t stride;
  std::uint32_t file;
  std::uint32_t form;
};

template <std::size_t Size>
void swap_bytes(MutableBytes bytes) {
  for (std::uint8_t* item = bytes.data(); item != bytes.data() + bytes.size(); item += Size) {
    for (std::size_t i = 0; i < Size / 2; ++i) std::swap(item[i], item[Size - 1 - i]);
  }
}

void interleave_planes(MutableBytes bytes) {
  constexpr std::size_t kPlane = 32 * 32;
  std::array<std::uint8_t, 3 * kPlane> planes;  // NOLINT(*-member-init)
  std::memcpy(planes.data(), bytes.data(), planes.size());
  for (std::size_t i = 0; i < kPlane; ++i) {
    for (std::size_t c = 0; c < 3; ++c) bytes[(3 * i) + c] = planes[(c * kPlane) + i];
  }
}

/// Hashes the files' names without the folder that they share, so that the data can be moved.
void add_names(const std::vector<RowBlock>& blocks, Hash& fingerprint) {
  if (blocks.empty()) return;
  std::vector<DataFile> files;
  files.reserve(blocks.size());
  for (const RowBlock& block : blocks) files.push_back(block.file);
  const std::size_t shared = common_folder(files).size();
  for (const DataFile& file : files) fingerprint.add(std::string_view(file.path).substr(shared));
}

}  // namespace

Value::Convert converter_of(RowBlock::Form form, std::size_t item_bytes) {
  if (form == RowBlock::Form::cifar_planes) return interleave_planes;
  if (form == RowBlock::Form::plain || item_bytes == 1) return nullptr;
  return item_bytes == 2 ? swap_bytes<2> : item_bytes == 4 ? swap_bytes<4> : swap_bytes<8>;
}

std::vector<std::uint8_t> RowSource::list(const std::function<void()>& alive) {
  Progress progress(what_, alive);
  Omissions omissions(leave_out_, accept_);
  Rows rows = find_rows(progress, omissions);
  IndexBuilder index;
  index.content() = rows.content;
  std::vector<DataFile> files;
  for (std::size_t column = 0; column < rows.blocks.size(); ++column) {
    std::vector<IndexedBlock> table;
    std::int64_t first = 0;
    for (const RowBlock& block : rows.blocks[column]) {
      table.push_back({first, block.offset, block.stride, static_cast<std::uint32_t>(files.size()),
                       static_cast<std::uint32_t>(block.form)});
      files.push_back(block.file);
      first += static_cast<std::int64_t>(block.rows);
    }
    index.set_table(FileSet::kTables + column, std::move(table));
    add_names(rows.blocks[column], index.fingerprint());
  }
  FileSet::store(files, index);
  rows.catalog.root = common_folder(files);
  for (const RowBlock& block : rows.blocks.front()) {
    index.begin_group(block.file.path.substr(rows.catalog.root.size()) + block.part);
    index.add_numbered(block.rows);
  }
  index.set_labels(std::move(rows.labels));
  omissions.report(rows.catalog);
  progress.finish(index.size());
  return share(index, rows.catalog, alive);
}

Value RowSource::open(const Index& index, std::int64_t sample, std::size_t column) {
  const auto blocks = index.table<IndexedBlock>(FileSet::kTables + column);
  if (blocks.empty()) return Value(index.label(sample));
  const IndexedBlock& block =
      *(std::ranges::upper_bound(blocks, sample, {}, &IndexedBlock::first) - 1);
  const Column& type = index.catalog().schema[column];
  const std::size_t item_bytes = size_of(type.dtype);
  return {files_.open(index, block.file),
          block.offset + (to_size(sample - block.first) * block.stride),
          type.shape.elements() * item_bytes,
          converter_of(static_cast<RowBlock::Form>(block.form), item_bytes)};
}

std::uint64_t rows_in(const std::vector<RowBlock>& blocks) {
  std::uint64_t rows = 0;
  for (const RowBlock& block : blocks) rows += block.rows;
  return rows;
}

}  // namespace stoker
