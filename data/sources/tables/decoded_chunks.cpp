#include "data/sources/tables/decoded_chunks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>

#include "base/math/random.hpp"
#include "base/system/faults.hpp"
#include "base/system/log.hpp"
#include "data/sources/tables/arrow_module.hpp"
#include "data/sources/tables/chunk_cache.hpp"
#include "data/sources/tables/file_lister.hpp"
#include "data/storage/cache/cache_room.hpp"

namespace stoker {
namespace {

constexpr std::size_t kChunkBudget = 64 << 20;
constexpr std::size_t kChunkBudgetWithoutCache = 512 << 20;

constexpr std::size_t kMostOpenChunks = 128;

/// A chunk up to this size is read whole, which takes about as long as reading one of its cells.
constexpr std::size_t kSmallChunk = 64 << 10;

/// Puts a chunk in the slot of its hash, and returns whether it was there already.
bool was_in(std::vector<std::uint64_t>& slots, const DecodedChunks::Wanted& wanted) {
  slots.resize(16'384);
  const std::uint64_t hash =
      Hash().add(wanted.file).add(wanted.place.group).add(wanted.place.leaf).value();
  return std::exchange(slots[hash % slots.size()], hash) == hash;
}

}  // namespace

DecodedChunks::DecodedChunks(TableFormat format, const Limits& limits, std::function<void()> alive)
    : format_(format),
      limits_(limits),
      alive_([alive = std::move(alive)](std::uint64_t /*bytes*/) { alive(); }),
      budget_(kChunkBudget) {}

DecodedChunks::Key DecodedChunks::key_of(const Wanted& wanted) {
  return {wanted.file, wanted.place.group, wanted.place.leaf};
}

Chunk DecodedChunks::get(const Wanted& wanted, const OpenFile& open) {
  ++cells_read_;
  if (const auto found = places_.find(key_of(wanted)); found != places_.end()) {
    const auto kept = found->second;
    if (!kept->chunk.failed()) {
      kept_.splice(kept_.begin(), kept_, kept);
      return kept->chunk;
    }
    drop(kept);
  }
  const auto file = open();
  try {
    kept_.push_front(load(wanted, file));
  } catch (const IoFault&) {
    rethrow_naming(file->path());
  }
  places_[kept_.front().key] = kept_.begin();
  cost_ += kept_.front().cost;
  // The columns of one sample must not push each other out.
  constexpr std::size_t kAlwaysKept = 4;
  while (cost_ > budget_ && kept_.size() > kAlwaysKept) drop(std::prev(kept_.end()));
  return kept_.front().chunk;
}

void DecodedChunks::drop(std::list<Kept>::iterator kept) {
  cost_ -= kept->cost;
  places_.erase(kept->key);
  kept_.erase(kept);
}

void DecodedChunks::prefetch(const Wanted& wanted, const OpenFile& open) {
  if (was_in(prefetched_, wanted) || places_.contains(key_of(wanted))) return;
  const ChunkRange range = wanted.place.range;
  const auto file = open();
  if (!CachedChunk(*file, wanted.place).find()) file->prefetch(range.offset, range.size);
}

DecodedChunks::Kept DecodedChunks::in_memory(const Wanted& wanted,
                                             std::vector<std::uint8_t> bytes) {
  constexpr std::size_t kBookkeeping = 512;
  const auto owner = std::make_shared<const std::vector<std::uint8_t>>(std::move(bytes));
  const auto fetch = [owner](std::uint64_t offset, std::uint64_t size) {
    return Value(Bytes(*owner).subspan(offset, size));
  };
  return {key_of(wanted), Chunk(owner->size(), fetch), owner->size() + kBookkeeping};
}

// The cache cannot evict an entry that is open, so one reader holds only a part of its room.
std::size_t DecodedChunks::cost_of_open(const StoredFile& entry) {
  constexpr std::uint64_t kPartsOfCache = 16;
  if (open_room_ == 0) {
    open_room_ = 1 + (cache_limit(writable_cache_root(), cache_size_setting(), 0) / kPartsOfCache);
  }
  const double share = static_cast<double>(entry.size()) / static_cast<double>(open_room_);
  return static_cast<std::size_t>(std::clamp(share, 1.0 / kMostOpenChunks, 1.0) *
                                  static_cast<double>(budget_));
}

DecodedChunks::Kept DecodedChunks::load(const Wanted& wanted,
                                        const std::shared_ptr<const StoredFile>& file) try {
  const CachedChunk cached(*file, wanted.place);
  std::shared_ptr<const CacheFile> entry = cached.find();
  std::vector<std::uint8_t> bytes;
  try {
    const auto make = [&](const Sink& sink, const Advance& working) {
      decode(wanted, file, sink, working);
    };
    if (!entry) entry = cached.make(alive_, make);
  } catch (const CacheFault& fault) {
    static std::atomic_flag warned;
    if (!warned.test_and_set()) {
      log::warn(
          fmt::format("each worker decodes row groups for itself, which is slow with a full "
                      "shuffle, since the cache cannot be written ({})",
                      fault.what()));
    }
    budget_ = kChunkBudgetWithoutCache;
    decode(
        wanted, file, [&](Bytes part) { bytes.insert(bytes.end(), part.begin(), part.end()); },
        alive_);
    return in_memory(wanted, std::move(bytes));
  }
  if (entry->content_size() <= kSmallChunk) {
    bytes.resize(entry->content_size());
    entry->read(0, bytes);
    return in_memory(wanted, std::move(bytes));
  }
  return {key_of(wanted), Chunk(entry->content_size(), entry), cost_of_open(*entry)};
} catch (const BadData& fault) {
  const std::string problem = fmt::format("nothing that can be read: {}", fault.what());
  return in_memory(wanted,
                   constant_chunk({Cell::State::bad, bytes_of(problem)}, wanted.place.rows));
}

void DecodedChunks::decode(const Wanted& wanted, const std::shared_ptr<const StoredFile>& file,
                           const std::function<void(Bytes)>& sink, const Advance& advance) {
  log::debug(fmt::format("{}: decoding row group {} of column {}", file->path(), wanted.place.group,
                         wanted.place.leaf));
  decoding_ = advance;
  file->prefetch(wanted.place.range.offset, wanted.place.range.size);
  // After a failure, Arrow's reader may be in any state, so it is not used again.
  if (std::exchange(table_file_, nullptr) != file) table_ = open_table(format_, file, decoding_);
  ChunkWriter writer(wanted.shape_rank, most_decoded(file->size(), limits_), [&](Bytes bytes) {
    sink(bytes);
    advance(0);
  });
  table_->read(wanted.place, [&](const Cell& cell) {
    writer.add(cell);
    return true;
  });
  writer.finish();
  table_file_ = file;
  count_decoded(wanted);
}

void DecodedChunks::count_decoded(const Wanted& wanted) {
  constexpr std::int64_t kFewRepeats = 16;
  constexpr std::int64_t kWaste = 10;
  if (!was_in(decoded_, wanted)) return;
  rows_repeated_ += wanted.place.rows;
  if (++repeats_ < kFewRepeats || rows_repeated_ / kWaste < cells_read_) return;
  static std::atomic_flag warned;
  if (warned.test_and_set()) return;
  log::warn(
      "row groups are decoded again and again, since they do not fit in the cache (raise "
      "STOKER_CACHE_SIZE, or shuffle in windows of blocks)");
}

}  // namespace stoker
