// IDX: two zero bytes, a type, the number of axes, and their extents; all numbers are big-endian.

#include <fmt/core.h>

#include <algorithm>

#include "base/system/faults.hpp"
#include "data/sources/arrays/stored_array.hpp"
#include "data/sources/source_kind.hpp"
#include "data/storage/inflate.hpp"
#include "data/storage/zero_runs.hpp"

namespace stoker {
namespace {

StoredArray read_header(ByteReader& reader) {
  constexpr std::string_view kCodes = "\x08\x09\x0b\x0c\x0d\x0e";
  constexpr std::array kTypes = {DType::uint8, DType::int8,    DType::int16,
                                 DType::int32, DType::float32, DType::float64};
  const std::string head = reader.head(4);
  if (head.size() < 4 || head[0] != 0 || head[1] != 0 || kCodes.find(head[2]) >= kTypes.size()) {
    refuse_format(reader, "an IDX file");
  }
  StoredArray array{{kTypes.at(kCodes.find(head[2])), true}, {}, false, 4};
  for (int axes = static_cast<std::uint8_t>(head[3]); axes > 0; --axes, array.offset += 4) {
    if (!reader.holds(array.offset, 4)) refuse_cut(reader, "header", 0);
    array.shape.push_back(__builtin_bswap32(load<std::uint32_t>(reader.at(array.offset, 4))));
  }
  array.check(reader);
  return array;
}

class IdxSource final : public RowSource {
 public:
  IdxSource(Idx spec, const Limits& limits)
      : RowSource(spec.images, spec, limits), spec_(std::move(spec)) {}

 protected:
  Rows find_rows(Progress& progress, Omissions& omissions) override {
    const Advance advance = progress.advance();
    Rows rows;
    blaming("images", spec_.images, [&] { add_images(rows, advance, omissions); });
    if (spec_.labels)
      blaming("labels", *spec_.labels, [&] { add_labels(rows, advance, omissions); });
    return rows;
  }

 private:
  void add_images(Rows& rows, const Advance& advance, Omissions& omissions) const {
    const DataFile file = inflated_if_gzip(examine(spec_.images), limits(), advance);
    ByteReader reader(file, advance);
    StoredArray array = read_header(reader);
    if (array.shape.size() == 1) throw BadData("it has one number a sample: are these the labels?");
    if (array.shape[0] == 0) throw BadData("it has no images");
    if (array.shape.size() == 3) array.shape.push_back(1);
    rows.catalog.schema.push_back(array.column("image"));
    rows.blocks.push_back({array.rows(file, limits(), advance)});
    note_bytes_after(file.path, array.bytes_after(reader), omissions);
    look_for_zero_runs("images", {{file, array.offset, array.shape[0], array.row_bytes()}},
                       RowKind::array, advance, omissions);
  }

  /// QMNIST has several numbers a row, of which the first is the class.
  void add_labels(Rows& rows, const Advance& advance, Omissions& omissions) const {
    const DataFile file = inflated_if_gzip(examine(*spec_.labels), limits(), advance);
    ByteReader reader(file, advance);
    const StoredArray array = read_header(reader);
    if (array.shape.size() > 2 || !array.type.is_integer()) {
      throw BadData("it does not hold a whole number for each sample: are these the images?");
    }
    if (const std::uint64_t images = rows_in(rows.blocks.front()); array.shape[0] != images) {
      throw BadData(fmt::format("it has {} labels, and {} has {} images", array.shape[0],
                                spec_.images.string(), images));
    }
    note_bytes_after(file.path, array.bytes_after(reader), omissions);
    look_for_zero_runs("labels", {{file, array.offset, array.shape[0], array.row_bytes()}},
                       RowKind::label, advance, omissions);
    rows.labels = array.labels(reader);
    const auto bad = std::ranges::find(rows.labels, Index::kNoLabel);
    if (bad != rows.labels.end()) {
      throw BadData(fmt::format("the label in row {} is negative", bad - rows.labels.begin()));
    }
    rows.catalog.schema.push_back({"label", Column::Kind::tensor, DType::int64});
    rows.blocks.emplace_back();
  }

  Idx spec_;
};

}  // namespace

const SourceKind<Idx> kinds::kIdx{
    .summary = "The format of MNIST.",
    .open = open_as<IdxSource>,
};

}  // namespace stoker
