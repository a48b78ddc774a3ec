// What Stoker itself parses for Parquet and Arrow files: Hugging Face's features and cards, and
// chunks, which may come from a listing that is stored beside the data. The files' own formats are
// Arrow's to parse, and tests/data/sources/tables/test_reading.py mutates those.

#include "base/system/faults.hpp"
#include "data/sources/tables/chunk.hpp"
#include "data/sources/tables/dataset_card.hpp"
#include "data/sources/tables/features.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace {

using stoker::Cell;
using stoker::CellPlace;

/// A cell for each word: "n" is null, and one that starts with "f" lies in the file.
std::vector<Cell> cells_in(std::string_view text) {
  std::vector<Cell> cells;
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view word = text.substr(at, text.find(' ', at) - at);
    Cell& cell = cells.emplace_back();
    if (word != "n") cell = {Cell::State::value, stoker::bytes_of(word)};
    if (word.starts_with('f')) cell.offset = at;
    at += word.size() + 1;
  }
  return cells;
}

std::string chunk_of(const std::vector<Cell>& cells) {
  std::string bytes;
  stoker::ChunkWriter writer(0, UINT64_MAX,
                             [&](stoker::Bytes part) { bytes += stoker::text_of(part); });
  for (const Cell& cell : cells) writer.add(cell);
  writer.finish();
  return bytes;
}

void require_round_trip(std::string_view text) {
  const std::vector<Cell> cells = cells_in(text);
  const std::string bytes = chunk_of(cells);
  const stoker::Chunk chunk(stoker::bytes_of(bytes));
  fuzz::require(chunk.rows() == cells.size(), "a chunk has the rows that were written");
  for (std::size_t row = 0; row < cells.size(); ++row) {
    const auto [offset, size, where] = chunk.place_of(row);
    fuzz::require((where == CellPlace::null) == (cells[row].state == Cell::State::null),
                  "a null stays a null");
    const std::string_view read = where == CellPlace::in_file
                                      ? text.substr(offset, size)
                                      : stoker::text_of(*chunk.value(offset, size).in_memory());
    fuzz::require(read == stoker::text_of(cells[row].bytes), "a cell keeps its bytes");
  }
}

}  // namespace

std::vector<std::string> fuzz::seeds() {
  const std::string card =
      "---\nconfigs:\n- &a {config_name: b, data_dir: c, data_files: ['**', {split: d, path: e}]}"
      "\n- {<<: *a, config_name: default}\ndataset_info:\n  features:\n  - name: f\n"
      "    list: [{name: g, dtype: {class_label: {names: {'0': h, 1: ~}}}}]\n---\n";
  return {"ab cd ef",
          "fa fb fc",
          "n n n",
          "a n fbc  d",
          chunk_of(cells_in("a n fbc  d")),
          R"({"info": {"features": {"a": {"_type": "ClassLabel", "names": ["x", 1]}, "b": [{"c":
             {"_type": "List", "feature": {"_type": "ClassLabel", "names": []}}}]}}})",
          card};
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  require_round_trip(fuzz::as_text(data, size));
  try {
    stoker::class_labels_in(fuzz::as_text(data, size));
  } catch (const stoker::BadData&) {  // NOLINT(bugprone-empty-catch): it was refused
  }
  try {
    stoker::DatasetCard::read(fuzz::as_text(data, size), std::nullopt);
  } catch (const stoker::BadData&) {  // NOLINT(bugprone-empty-catch)
  }
  try {
    const stoker::Chunk chunk(stoker::Bytes(data, size));
    stoker::Buffer buffer;
    for (std::uint64_t row = 0; row < std::min<std::uint64_t>(chunk.rows(), 64); ++row) {
      const CellPlace place = chunk.place_of(row);
      chunk.value(place.offset, place.size).read(buffer);
    }
  } catch (const stoker::BadData&) {  // NOLINT(bugprone-empty-catch)
  }
  return 0;
}
