#include "data/sources/shards/shard_listing.hpp"

#include <algorithm>

#include "base/tensor/packing.hpp"
#include "pipeline/index/index.hpp"

namespace stoker {
namespace {

template <class T>
void take(Unpacker& in, std::vector<T>& items) {
  const std::span<const T> packed = in.array<T>();
  items.assign(packed.begin(), packed.end());
}

}  // namespace

void ShardColumn::note_length(std::uint64_t sample, std::int64_t length) {
  if (runs.empty() || runs.back().length != length ||
      runs.back().first + runs.back().count != sample) {
    runs.push_back({sample, 0, length});
  }
  ++runs.back().count;
}

void ShardListing::omit(std::string_view kind, std::string example, std::uint64_t count) {
  const auto known = std::ranges::find(omitted, kind, &Omitted::kind);
  if (known == omitted.end()) {
    omitted.push_back({std::string(kind), std::move(example), count});
  } else {
    known->count += count;
  }
}

std::vector<std::uint8_t> ShardListing::pack() const {
  Packer out;
  out.number(omitted.size());
  for (const auto& [kind, example, count] : omitted) {
    out.array(kind);
    out.array(example);
    out.number(count);
  }
  out.number(columns.size());
  for (const ShardColumn& column : columns) {
    out.array(column.name);
    out.number(column.dtype ? static_cast<std::uint64_t>(*column.dtype) + 1 : 0);
    out.array(column.runs);
  }
  const auto arrays = {bytes_of(members), bytes_of(labels), bytes_of(member_ends),
                       bytes_of(name_ends), bytes_of(names)};
  out.arrays(arrays);
  return out.finish();
}

ShardListing ShardListing::unpack(Bytes bytes) {
  Unpacker in(bytes);
  ShardListing listing;
  for (std::uint64_t left = in.number(); left > 0; --left) {
    listing.omitted.push_back({std::string(in.text()), std::string(in.text()), in.number()});
  }
  for (std::uint64_t left = in.number(); left > 0; --left) {
    ShardColumn& column = listing.columns.emplace_back();
    column.name = in.text();
    if (const std::uint64_t dtype = in.number()) column.dtype = static_cast<DType>(dtype - 1);
    take(in, column.runs);
  }
  take(in, listing.members);
  take(in, listing.labels);
  take(in, listing.member_ends);
  take(in, listing.name_ends);
  listing.names = in.text();
  return listing;
}

std::int32_t as_label(double number) {
  if (!(number >= 0 && number <= INT32_MAX)) return Index::kNoLabel;
  const auto label = static_cast<std::int32_t>(number);
  return label == number ? label : Index::kNoLabel;
}

}  // namespace stoker
