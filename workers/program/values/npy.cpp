#include <fmt/core.h>

#include <cstring>

#include "base/system/faults.hpp"
#include "data/sources/arrays/stored_array.hpp"
#include "workers/program/values/lazy_value.hpp"

namespace stoker {
namespace {

/// Copies items that are stored with the first axis varying fastest, so that the last one does.
void transpose(const StoredArray& array, Bytes in, MutableBytes out) {
  const std::size_t item = array.type.bytes();
  const std::size_t rank = array.shape.size();
  std::array<std::size_t, Shape::kMaxRank> strides{item};
  for (std::size_t axis = 1; axis < rank; ++axis) {
    strides[axis] = strides[axis - 1] * array.shape[axis - 1];
  }
  std::array<std::size_t, Shape::kMaxRank> place{};
  std::size_t from = 0;
  for (std::size_t to = 0; to < out.size(); to += item) {
    std::memcpy(&out[to], &in[from], item);
    for (std::size_t axis = rank; axis-- > 0;) {
      from += strides[axis];
      if (++place[axis] < array.shape[axis]) break;
      from -= strides[axis] * std::exchange(place[axis], 0);
    }
  }
}

class NpyValue final : public LazyValue {
 public:
  NpyValue(LazyValue& input, WorkerContext context) : LazyValue(context), input_(input) {}

 private:
  void begin(Place /*place*/) override {
    ByteReader reader(input_.bytes());
    meter().enter(Meter::kDecode);
    array_ = parse_npy_header(reader);
    if (array_.shape.size() + (array_.type.complex ? 1 : 0) > Shape::kMaxRank) {
      throw BadData(fmt::format("the array has more than the limit of {} axes", Shape::kMaxRank));
    }
    Shape shape;
    for (const std::uint64_t extent : array_.shape) {
      shape.extents[shape.rank++] = checked_extent(extent);
    }
    if (array_.type.complex) shape.extents[shape.rank++] = 2;
    set_limited_type({array_.type.dtype, shape});
    if (!reader.holds(array_.offset, size())) {
      refuse_cut(reader, fmt::format("array of {} bytes", size()), array_.offset);
    }
    items_ = reader.at(array_.offset, size());
  }

  void make(MutableBytes out) override {
    meter().enter(Meter::kDecode);
    if (array_.fortran_order) {
      transpose(array_, items_, out);
    } else {
      copy_bytes(items_, out.data());
    }
    if (!array_.type.big_endian) return;
    const std::size_t element = size_of(array_.type.dtype);
    for (std::size_t at = 0; at < out.size(); at += element) {
      std::ranges::reverse(out.subspan(at, element));
    }
  }

  LazyValue& input_;
  StoredArray array_;
  Bytes items_;
};

}  // namespace

OwnedValue make_value(const DecodeNpy& /*step*/, LazyValue& input, WorkerContext context) {
  return std::make_unique<NpyValue>(input, context);
}

}  // namespace stoker
