#include "data/sources/shards/shard_listing.hpp"

#include <algorithm>

#include "base/system/faults.hpp"
#include "base/tensor/packing.hpp"
#include "pipeline/index/index.hpp"

namespace stoker {
namespace {

template <class T>
void take(Unpacker& in, Spill<T>& items) {
  items.append(in.array<T>());
}

bool is_sound_listing(const ShardListing& listing) {
  const std::size_t samples = listing.samples();
  const auto fits = [&](const ShardColumn::Run& run) {
    return run.first <= samples && run.count <= samples - run.first && run.length >= 0 &&
           run.length <= INT32_MAX;
  };
  for (const ShardColumn& column : listing.columns) {
    if (column.dtype > DType::float64 || !std::ranges::all_of(column.runs, fits)) return false;
  }
  if (listing.name_ends.empty()) return listing.members.size() == samples;
  const auto are_ends = [&](const Spill<std::uint64_t>& ends, std::size_t items) {
    return ends.size() == samples && std::ranges::is_sorted(ends) && ends.back() == items;
  };
  return are_ends(listing.name_ends, listing.names.size()) &&
         are_ends(listing.member_ends, listing.members.size()) &&
         std::ranges::all_of(listing.members, [&](const Member& member) {
           return member.tag < listing.columns.size();
         });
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

Spill<std::uint8_t> ShardListing::pack() const {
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
  Spill<std::uint8_t> packed(out.finish());
  pack_arrays({bytes_of(members), bytes_of(labels), bytes_of(member_ends), bytes_of(name_ends),
               bytes_of(names)},
              packed);
  return packed;
}

ShardListing ShardListing::unpack(Bytes bytes) try {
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
  take(in, listing.names);
  if (!is_sound_listing(listing)) refuse_shard_listing();
  return listing;
} catch (const std::out_of_range&) {
  refuse_shard_listing();
}

void pack_arrays(std::initializer_list<Bytes> arrays, Spill<std::uint8_t>& out) {
  for (const Bytes array : arrays) {
    const std::uint64_t size = array.size();
    out.append(bytes_of(std::span(&size, 1)));
    out.append(array);
    out.resize(round_up(out.size(), 8));
  }
}

void refuse_shard_listing() {
  throw BadData("its stored listing is malformed (remove it from the folder .stoker beside it)");
}

std::int32_t as_label(double number) {
  if (!(number >= 0 && number <= INT32_MAX)) return Index::kNoLabel;
  const auto label = static_cast<std::int32_t>(number);
  return label == number ? label : Index::kNoLabel;
}

}  // namespace stoker
