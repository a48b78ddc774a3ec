#include "data/listings/derived_arrays.hpp"

#include <fmt/core.h>

#include "base/system/log.hpp"
#include "data/listings/mapped_index.hpp"
#include "data/storage/cache/cache_folder.hpp"

namespace stoker {
namespace {

/// The entry's directory has the size of each array. Throws CacheFault.
CachedIndex derived_entry(DerivedArrays::Key key, FileIdentity damaged, const Advance& advance,
                          const DerivedArrays::Make& make) {
  const IndexSlot slot(key.subject, key.version, damaged);
  std::optional<CachedIndex> entry = slot.find(IndexSlot::Form::whole);
  if (entry) return std::move(*entry);
  slot.locked(advance, [&](const IndexSlot::Write& write, const Advance& working) {
    entry = slot.find(IndexSlot::Form::whole);
    if (entry) return;
    const std::vector<IndexPart> parts = make(working);
    std::vector<Bytes> arrays;
    std::vector<std::uint64_t> sizes;
    sizes.reserve(parts.size());
    for (const IndexPart& part : parts) sizes.push_back(arrays.emplace_back(part.bytes).size());
    const ListingArrays listing(arrays, working);
    entry = write(IndexSlot::Form::whole,
                  [&](const Sink& sink) { listing.write(bytes_of(sizes), sink); });
  });
  return std::move(entry.value());
}

IndexLocation location_of_entry(const CachedIndex& entry) {
  return {entry.path, {}, entry.file.id(), entry.file.arrays_size()};
}

}  // namespace

std::vector<std::uint8_t> DerivedArrays::keep(std::optional<Key> key, const Advance& advance,
                                              const Make& make) {
  std::vector<IndexPart> parts;
  const Make make_once = [&](const Advance& working) {
    if (parts.empty()) parts = make(working);
    return parts;
  };
  Packer out;
  if (key) {
    try {
      const CachedIndex entry = derived_entry(*key, {}, advance, make_once);
      out.array(location_of_entry(entry).pack());
      out.number(key->subject);
      out.number(key->version);
      out.array(entry.file.directory());
      return out.finish();
    } catch (const CacheFault& fault) {
      log::warn(fmt::format("each rank plans for itself at every start, since {}", fault.what()));
    }
  }
  out.array(Bytes());
  for (const IndexPart& part : make_once(advance)) out.array(part.bytes);
  return out.finish();
}

DerivedArrays::DerivedArrays(Bytes kept, Make make, const std::function<void()>& alive) {
  Unpacker in(kept);
  const Bytes location = in.array<std::uint8_t>();
  if (location.empty()) {
    while (!in.empty()) arrays_.emplace_back(in.array<std::uint8_t>());
    return;
  }
  const Key key{in.number(), in.number()};
  const auto make_again = [key, make = std::move(make), alive](
                              std::optional<FileIdentity> damaged) -> std::optional<IndexLocation> {
    try {
      const Advance advance = [&](std::uint64_t /*bytes*/) { alive(); };
      return location_of_entry(derived_entry(key, damaged.value_or(FileIdentity()), advance, make));
    } catch (const CacheFault&) {
      return std::nullopt;
    }
  };
  file_ = map_index(IndexLocation::unpack(location), make_again, alive);
  for (std::uint64_t at = 0; const std::uint64_t size : in.array<std::uint64_t>()) {
    arrays_.emplace_back(file_.get(), std::exchange(at, at + round_up(size, 8)), size);
  }
}

}  // namespace stoker
