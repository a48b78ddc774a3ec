#include "data/sources/tables/text_classes.hpp"

#include "data/sources/manifest/cell_classes.hpp"
#include "pipeline/index/index.hpp"

namespace stoker {

void TextClasses::begin_file(std::string path) {
  rows_.paths.push_back(std::move(path));
  rows_.starts.push_back(rows_.size());
}

void TextClasses::add(const Chunk& chunk) {
  for (std::uint64_t row = 0; row < chunk.rows(); ++row) {
    rows_.numbers.push_back(rows_.size() - rows_.starts.back());
    const auto [offset, size, where] = chunk.place_of(row);
    const std::string_view name =
        where == CellPlace::in_chunk ? text_of(*chunk.value(offset, size).in_memory()) : "";
    if (CellReference::in(name)) rows_.refuse(rows_.size() - 1, "a class's name is not UTF-8");
    cells_.add(name);
  }
  ends_.push_back(cells_.size());
}

ClassNames TextClasses::finish(const ClassNames& given, std::string_view given_at,
                               const Advance& advance, const std::function<void(Bytes)>& take) {
  CellClasses classes = CellClasses::read(
      cells_, rows_,
      {.given = given.empty() ? nullptr : &given, .given_at = given_at, .separator = ""}, advance);
  std::vector<std::uint8_t> chunk;
  for (std::size_t row = 0; const std::uint64_t end : ends_) {
    ChunkWriter writer(0, UINT64_MAX,
                       [&](Bytes bytes) { chunk.insert(chunk.end(), bytes.begin(), bytes.end()); });
    for (; row < end; ++row) {
      const std::int64_t label = classes.labels[row];
      writer.add(label == Index::kNoLabel
                     ? Cell()
                     : Cell{Cell::State::value, bytes_of(std::span(&label, 1))});
    }
    writer.finish();
    take(chunk);
    chunk.clear();
    advance(0);
  }
  return std::move(classes.names);
}

}  // namespace stoker
