#include "data/sources/manifest/cell_reader.hpp"

#include "base/system/faults.hpp"
#include "data/sources/manifest/rows/cells.hpp"

namespace stoker {
namespace {

constexpr std::size_t kMostFlags = std::size_t{1} << 28U;

const CellFlaw* flaw_of(const Index& index, std::size_t row, std::size_t column) {
  const auto flaws = index.items<CellFlaw>(table_of(column, CellPart::flaws));
  std::size_t low = 0;
  for (std::size_t high = flaws.size(); low < high;) {
    const std::size_t middle = low + ((high - low) / 2);
    flaws[middle].row < row ? low = middle + 1 : high = middle;
  }
  return low < flaws.size() && flaws[low].row == row ? &flaws[low] : nullptr;
}

std::optional<CellReference> reference_in(const Index& index, std::size_t column, Bytes cell) {
  if (!index.catalog().schema[column].is_text) return std::nullopt;
  const auto reference = CellReference::in(text_of(cell));
  const bool has_files = !index.items<std::uint8_t>(FileSet::kTables - 1).empty();
  if (reference && (!has_files || reference->file >= index.groups())) refuse_index();
  return reference;
}

/// Expands a sample's labels to a 0 or 1 for each class. The index stores only the labels, since
/// thousands of flags for each sample would fill it.
void set_flags(Bytes labels, std::size_t classes, std::vector<float>& flags) {
  if (classes > kMostFlags) refuse_index();
  flags.assign(classes, 0);
  for (; labels.size() >= sizeof(std::uint32_t); labels = labels.subspan(sizeof(std::uint32_t))) {
    const auto label = load<std::uint32_t>(labels);
    if (label >= classes) refuse_index();
    flags[label] = 1;
  }
}

}  // namespace

bool CellReader::has(const Index& index, std::int64_t sample, std::size_t column) {
  const CellFlaw* const flaw = flaw_of(index, to_size(sample), column);
  return flaw == nullptr || flaw->problem_size > 0;
}

Bytes CellReader::stored(const Index& index, std::int64_t sample, std::size_t column) {
  const std::size_t row = to_size(sample);
  if (const CellFlaw* const flaw = flaw_of(index, row, column)) {
    const auto problems = index.items<std::uint8_t>(table_of(column, CellPart::problems));
    throw BadData(std::string(text_of(problems.slice(flaw->problem_begin, flaw->problem_size))));
  }
  const auto data = index.items<std::uint8_t>(table_of(column, CellPart::data));
  const auto ends = index.items<std::uint64_t>(table_of(column, CellPart::ends));
  if (!ends.empty()) return data.row(ends, row);
  const std::size_t size = size_of(index.catalog().schema[column].dtype);
  return data.slice(row * size, size);
}

Value CellReader::open(const Index& index, std::int64_t sample, std::size_t column) {
  const Bytes cell = stored(index, sample, column);
  if (has_part(index, column, CellPart::is_hot)) {
    set_flags(cell, index.catalog().schema[column].shape.elements(), flags_[column]);
    return Value(bytes_of(flags_[column]));
  }
  const auto reference = reference_in(index, column, cell);
  if (!reference) return Value(cell);
  const auto& file = files_.open(index, reference->file);
  if (reference->size > file->size()) refuse_index();
  Value written(file, reference->offset, reference->size);
  if (reference->form == CellReference::Form::verbatim) return written;
  return Value(bytes_of(reference->decode(text_of(written.read(written_)), decoded_[column])));
}

void CellReader::hint(const Index& index, std::int64_t sample, std::size_t column) {
  if (!index.catalog().schema[column].is_text) return;
  if (const auto reference = reference_in(index, column, stored(index, sample, column))) {
    files_.open(index, reference->file)->prefetch(reference->offset, reference->size);
  }
}

}  // namespace stoker
