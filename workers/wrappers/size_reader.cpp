#include "workers/wrappers/size_reader.hpp"

#include "base/system/faults.hpp"
#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "data/codecs/image/image_format.hpp"
#include "data/codecs/image/picture_size.hpp"
#include "data/sources/arrays/stored_array.hpp"
#include "data/storage/byte_reader.hpp"

namespace stoker {

SizeReader::SizeReader(Source& source, const Index& index, const FieldSpec& field,
                       const Limits& limits)
    : source_(source),
      index_(index),
      field_(field),
      limits_(limits),
      columns_(columns_named(index.catalog().schema, field.from)) {
  const Schema& schema = index.catalog().schema;
  if (columns_.empty()) {
    refuse(member_path("fields", field.name),
           fmt::format(R"(the source has no column "{}"; {} (the key "from" names the column))",
                       field.from, suggestion(field.from, names_in(schema))));
  }
  const OpSpec* const first = field.ops.empty() ? nullptr : &field.ops.front();
  const bool is_file = schema[columns_.front()].kind == Column::Kind::bytes;
  if (is_file) decode_ = std::get_if<DecodeImage>(first);
  if (is_file ? decode_ != nullptr || std::get_if<DecodeNpy>(first) != nullptr
              : std::get_if<UserSpec>(first) == nullptr) {
    return;
  }
  refuse("batch_shapes",
         fmt::format(R"(the sizes of "{}" can be read only if it holds pixels, or its first op is )"
                     R"(decode_image or decode_npy; otherwise name the columns of their heights )"
                     R"(and widths in "sizes")",
                     field.name));
}

std::uint64_t SizeReader::identity() const {
  return Hash()
      .add(field_.from)
      .add(decode_ == nullptr ? "array"
           : decode_->exif    ? "upright"
                              : "stored")
      .add(to_size(limits_.image_pixels))
      .add(to_size(limits_.jpeg_scans))
      .add(to_size(limits_.sample_bytes))
      .value();
}

void SizeReader::prefetch(std::int64_t sample) {
  for (const std::size_t column : columns_) source_.prefetch(index_, sample, column);
}

Source::Located SizeReader::locate(std::int64_t sample) {
  source_.turn_to(index_, sample, {0, sample});
  return source_.locate(index_, sample, columns_);
}

Extent SizeReader::size_of(const Source::Located& picture) {
  const Value& value = picture.value;
  if (decode_ != nullptr) {
    const auto read = [&](std::size_t most) {
      return value.slice(0, std::min(most, value.size())).read(buffer_);
    };
    return picture_size(read, decode_->exif ? Exif::apply : Exif::ignore, limits_, decoder_);
  }
  std::vector<std::uint64_t> extents;
  if (const Column& column = index_.catalog().schema[picture.column];
      column.kind == Column::Kind::bytes) {
    ByteReader reader(value.read(buffer_));
    extents = parse_npy_header(reader).shape;
  } else {
    const Shape shape = stored_type(source_, column, picture.column, value.size()).shape;
    extents.assign(shape.extents.begin(), shape.extents.begin() + shape.rank);
  }
  if (extents.size() < 2) throw BadData("the array has no height and width");
  const auto side = [&](std::size_t axis) {
    return static_cast<std::uint32_t>(std::min<std::uint64_t>(extents[axis], UINT32_MAX));
  };
  return checked_extent(side(1), side(0), limits_);
}

}  // namespace stoker
