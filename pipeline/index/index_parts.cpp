#include "pipeline/index/index_parts.hpp"

#include <algorithm>
#include <utility>

namespace stoker {
namespace {

using Home = IndexPart::Home;

/// Samples are counted in doubles too.
constexpr std::uint64_t kMostIndexedSamples = std::uint64_t{1} << 53U;

// The low bits of the number that says what a column means.
constexpr std::uint64_t kIsText = 1;
constexpr std::uint64_t kHasCorners = 2;
constexpr std::uint64_t kHasMirror = 4;

void pack_catalog(const Catalog& catalog, Packer& out) {
  out.texts(catalog.classes);
  out.array(catalog.root);
  out.texts(catalog.notes);
  out.texts(catalog.refusals);
  out.number(catalog.is_stream ? 1 : 0);
  out.number(to_size(catalog.lanes));
  out.number(catalog.schema.size());
  for (const Column& column : catalog.schema) {
    out.array(column.name);
    out.number(static_cast<std::uint64_t>(column.kind));
    out.number(static_cast<std::uint64_t>(column.dtype));
    const bool has_mirror = !column.mirrored_points.empty();
    out.number((std::uint64_t{column.classes} << 32U) | (column.is_text ? kIsText : 0) |
               (column.has_corners ? kHasCorners : 0) | (has_mirror ? kHasMirror : 0));
    out.array(std::span(column.shape.extents).first(column.shape.rank));
    if (has_mirror) out.array(column.mirrored_points);
  }
}

Catalog unpack_catalog(Unpacker& in) {
  Catalog catalog;
  catalog.classes = in.texts();
  catalog.root = in.text();
  catalog.notes = in.texts();
  catalog.refusals = in.texts();
  catalog.is_stream = in.number() != 0;
  catalog.lanes = static_cast<std::int64_t>(in.number());
  for (std::uint64_t left = in.number(); left > 0; --left) {
    Column& column = catalog.schema.emplace_back();
    column.name = in.text();
    column.kind = static_cast<Column::Kind>(in.number());
    column.dtype = static_cast<DType>(in.number());
    const std::uint64_t meaning = in.number();
    column.is_text = (meaning & kIsText) != 0;
    column.has_corners = (meaning & kHasCorners) != 0;
    column.classes = static_cast<std::uint32_t>(meaning >> 32U);
    for (const std::int32_t extent : in.array<std::int32_t>()) {
      column.shape.extents.at(column.shape.rank++) = extent;
    }
    if ((meaning & kHasMirror) == 0) continue;
    const auto points = in.array<std::int32_t>();
    column.mirrored_points.assign(points.begin(), points.end());
  }
  return catalog;
}

bool is_sound_column(const Column& column) {
  if (column.kind > Column::Kind::any_tensor || column.dtype > DType::float64) return false;
  double elements = 1;
  for (std::size_t axis = 0; axis < column.shape.rank; ++axis) {
    const std::int32_t extent = column.shape.extents.at(axis);
    const bool may_vary = axis == 0 || column.kind != Column::Kind::tensor;
    if (extent < (may_vary ? Column::kVaries : 0)) return false;
    elements *= std::max(extent, 1);
  }
  return elements < 0x1p40;
}

}  // namespace

IndexPart& IndexParts::table(std::size_t number) {
  arrays.resize(std::max(arrays.size(), first_table() + number + 1));
  return arrays[first_table() + number];
}

std::vector<std::uint8_t> IndexParts::pack() const {
  Packer out;
  out.number(digests.fingerprint);
  out.number(digests.content);
  out.number(digests.versions);
  out.number(to_size(digests.listed));
  out.number(to_size(digests.last_written));
  out.number(samples);
  pack_catalog(catalog, out);
  out.texts(groups);
  out.array(file);
  std::vector<std::uint64_t> elsewhere;
  std::vector<Bytes> here;
  for (const IndexPart& part : arrays) {
    if (part.home != Home::here) {
      elsewhere.insert(elsewhere.end(),
                       {here.size(), static_cast<std::uint64_t>(part.home), part.at, part.size});
    }
    here.push_back(part.home == Home::here ? part.bytes : Bytes());
  }
  out.array(elsewhere);
  out.number(here.size());
  out.arrays(here);
  return out.finish();
}

IndexParts IndexParts::unpack(Unpacker& in) {
  IndexParts parts;
  parts.digests = {in.number(), in.number(), in.number(), static_cast<std::int64_t>(in.number()),
                   static_cast<std::int64_t>(in.number())};
  parts.samples = in.number();
  parts.catalog = unpack_catalog(in);
  parts.groups = in.texts();
  const Bytes file = in.array<std::uint8_t>();
  parts.file.assign(file.begin(), file.end());
  Unpacker elsewhere(in.array<std::uint8_t>());
  for (std::uint64_t left = in.number(); left > 0; --left) {
    parts.arrays.push_back({in.array<std::uint8_t>()});
  }
  if (parts.arrays.size() < parts.first_table()) throw std::out_of_range("arrays are missing");
  while (!elsewhere.empty()) {
    IndexPart& part = parts.arrays.at(elsewhere.number());
    part = {{}, {}, static_cast<Home>(elsewhere.number()), elsewhere.number(), elsewhere.number()};
  }
  return parts;
}

bool IndexParts::is_sound(std::uint64_t file_size) const {
  const auto is_placed = [&](const IndexPart& part) {
    return part.home == Home::here || (part.home == Home::file && part.at % 8 == 0 &&
                                       part.at <= file_size && part.size <= file_size - part.at);
  };
  const auto bytes_in = [&](std::size_t array) {
    return arrays[array].home == Home::here ? arrays[array].bytes.size() : arrays[array].size;
  };
  const auto is_for_all = [&](std::size_t array, std::size_t item_bytes) {
    return bytes_in(array) == 0 || bytes_in(array) == samples * item_bytes;
  };
  for (std::size_t column = 0; column < catalog.schema.size(); ++column) {
    if (!is_sound_column(catalog.schema[column]) || !is_for_all(values_of(column), 8) ||
        !is_for_all(lengths_of(column), 4)) {
      return false;
    }
  }
  const auto starts = items_of<std::uint64_t>(arrays[kGroupStarts].bytes);
  return samples > 0 && samples < kMostIndexedSamples && !catalog.is_stream && file.empty() &&
         std::ranges::all_of(arrays, is_placed) && !starts.empty() &&
         starts.size() == groups.size() && starts.front() == 0 && starts.back() <= samples &&
         std::ranges::is_sorted(starts) && is_for_all(kNameEnds, 8) && is_for_all(kNumbers, 8) &&
         is_for_all(kLabels, 4) && bytes_in(kInner) == 0 && bytes_in(kMembers) == 0;
}

}  // namespace stoker
