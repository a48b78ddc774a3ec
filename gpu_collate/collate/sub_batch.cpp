#include "gpu_collate/collate/sub_batch.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "shm/fixed_ring.hpp"

namespace stoker::gpu {
namespace {

using Flag = std::uint32_t;

constexpr std::size_t kItemAlignment = ItemTable::kAlignment;

// The most that a piece adds to the items. Each may begin a list, and so bring its padding.
constexpr std::size_t kImageItemBytes = sizeof(ImageItem) + kItemAlignment;
constexpr std::size_t kPackedItemBytes =
    kImageItemBytes + DecodeList::kMostItemBytes + sizeof(Flag);
static_assert(kImageItemBytes >= sizeof(CopyItem) + kItemAlignment);

constexpr std::size_t effect_item_bytes(std::size_t effects) {
  return sizeof(EffectJob) + (effects * sizeof(Effect)) + (2 * kItemAlignment);
}

/// For the work before an image's last pass, but not for its effects themselves.
constexpr std::size_t kStagedItemBytes = (2 * kImageItemBytes) + effect_item_bytes(0);

constexpr std::size_t item_bytes_for(std::size_t slot_bytes, std::size_t pieces,
                                     std::size_t effects, bool stages) {
  return (pieces *
          (kPackedItemBytes + effect_item_bytes(effects) + (stages ? kStagedItemBytes : 0))) +
         (slot_bytes / CopyItem::kMostBytes * kImageItemBytes);
}
static_assert(item_bytes_for(slot_bytes(kMostRingBytes), kMaxRecords, kMostEffectsLeft, true) <=
              SubBatch::kItemBytes);

ImageWork place_images(const std::vector<ImageItem>& items, PixelFormat format,
                       const std::uint32_t* lookup, ItemTable& table) {
  Extent largest;
  for (const ImageItem& item : items) {
    largest = {std::max(largest.width, item.pass.x.out), std::max(largest.height, item.pass.y.out)};
  }
  return {table.add(items), static_cast<int>(items.size()), largest, format, lookup};
}

bool overlap(Bytes a, Bytes b) {
  return !a.empty() && !b.empty() && a.data() < b.data() + b.size() &&
         b.data() < a.data() + a.size();
}

/// The half of the workspace that `taken` leaves free, or else the whole.
MutableBytes room_beside(Bytes taken, MutableBytes workspace) {
  const std::size_t half = round_up(workspace.size() / 2, kScratchAlignment);
  const MutableBytes low = workspace.first(half);
  const MutableBytes high = workspace.subspan(half);
  if (overlap(taken, low) == overlap(taken, high)) return workspace;
  return overlap(taken, low) ? high : low;
}

}  // namespace

// `may_leave` keeps each image's weight tables within kFreeTableBytes or the size of its pixels.
// Those of a packed image are in the workspace.
std::size_t SubBatch::bytes_for(std::size_t slot_bytes, std::size_t pieces) {
  return (2 * slot_bytes) + kScratchAlignment + (pieces * (kFreeTableBytes + kScratchAlignment));
}

SubBatch::SubBatch(Device& device, const Plan& plan, std::size_t bytes, MutableBytes workspace,
                   MutableBytes staging, MutableBytes canvases)
    : device_(device),
      plan_(plan),
      bytes_(bytes),
      workspace_(workspace),
      staging_(staging),
      canvases_(canvases),
      memory_(device.allocate(bytes)),
      pinned_items_(device.allocate_pinned(kItemBytes)),
      effect_jobs_(plan.fields.size()) {
  for (const FieldPlan& field : plan.fields) {
    if (!field.image) continue;
    const ImageSteps& steps = *field.image;
    most_effects_ = std::max(most_effects_, steps.most_early_effects + steps.most_effects);
    stages_ |= steps.most_early_pixels + steps.most_frame_pixels > 0;
  }
  most_effects_ = std::min(most_effects_, kMostEffectsLeft);
  clear({});
}

bool SubBatch::has_room(std::size_t slot_bytes, std::size_t pieces) const {
  return used_ + bytes_for(slot_bytes, pieces) <= bytes_ &&
         item_bytes_ + item_bytes_for(slot_bytes, pieces, most_effects_, stages_) <= kItemBytes;
}

std::uint8_t* SubBatch::allocate(std::size_t bytes) {
  std::uint8_t* const memory = memory_.get() + used_;
  used_ += round_up(bytes, kScratchAlignment);
  return memory;
}

void SubBatch::add(const Piece& piece, std::uint8_t* slot, std::uint8_t* buffer) {
  std::uint8_t* const from = slot + piece.source;
  std::uint8_t* const to = buffer + piece.destination;
  if (piece.packed) {
    bool fits = add_packed(piece, from, to);
    if (!fits && room_.size() < workspace_.size()) {
      begin_wave(workspace_);
      fits = add_packed(piece, from, to);
    }
    decode_statuses_.push_back({piece.batch_id, piece.row, !fits});
    item_bytes_ += kPackedItemBytes;
  } else if (piece.steps) {
    add_image(piece, {from, piece.steps->held, plan_.fields[piece.field].format.channels},
              allocate(table_bytes(piece.steps->pass)), to);
    item_bytes_ += kImageItemBytes;
  } else {
    for (std::size_t at = 0; at < piece.bytes; at += CopyItem::kMostBytes) {
      copies_.push_back({from + at, to + at, std::min(piece.bytes - at, CopyItem::kMostBytes)});
      item_bytes_ += kImageItemBytes;
    }
  }
}

std::size_t SubBatch::add(std::span<const Move> moves, std::uint8_t* buffer) {
  constexpr std::size_t each = sizeof(MoveItem) + kItemAlignment;
  moves = moves.first(std::min(moves.size(), (kItemBytes - item_bytes_) / each));
  item_bytes_ += moves.size() * each;
  for (const Move& move : moves) {
    moves_.emplace_back() = {buffer + move.source,
                             buffer + move.destination,
                             move.copied,
                             move.bytes,
                             move.pattern,
                             move.widening,
                             move.line,
                             move.source_line};
  }
  return moves.size();
}

// A wave that has used none of its room goes on in the new one. Otherwise the first launch could
// be the second wave's, and `begins_outside` would answer for the wrong memory.
void SubBatch::begin_wave(MutableBytes room) {
  if (waves_.empty() || room_.size() < waves_.back().room.size()) {
    waves_.push_back({{}, {}, std::vector<std::vector<Round>>(plan_.fields.size())});
  }
  waves_.back().room = room_ = room;
}

void SubBatch::add_image(const Piece& piece, ImageView in, std::uint8_t* tables, std::uint8_t* to) {
  const Pass& pass = piece.steps->pass;
  int* const across = reinterpret_cast<int*>(tables);
  const ImageSteps& steps = *plan_.fields[piece.field].image;
  const std::size_t early =
      stage_image(steps, piece, {pass, in, across, across + table_entries(pass.x, pass.filter), to},
                  staging_, waves_.back().rounds[piece.field]);
  if (stages_) item_bytes_ += kStagedItemBytes + (early * sizeof(Effect));
  if (steps.effects.empty()) return;
  item_bytes_ += effect_item_bytes(
      effect_jobs_[piece.field].add(steps.effects, {pass.x.out, pass.y.out}, piece.place, to));
}

// Returns false if the last wave has too little of the workspace left.
bool SubBatch::add_packed(const Piece& piece, const std::uint8_t* packed, std::uint8_t* to) {
  const std::size_t tables = round_up(table_bytes(piece.steps->pass), kScratchAlignment);
  if (tables > room_.size()) return false;
  std::unique_ptr<DecodeList>& list = waves_.back().decoding[piece.packed->decoder];
  if (!list) list = find_decoder(piece.packed->decoder)->make_list();

  const std::size_t flag = decode_statuses_.size();
  MutableBytes left = room_.first(room_.size() - tables);
  const std::optional<ImageView> pixels =
      list->add({*piece.packed, packed, plan_.fields[piece.field].format.channels,
                 piece.steps->held, reinterpret_cast<Flag*>(memory_.get()) + flag,
                 reinterpret_cast<Flag*>(pinned_items_.get()) + flag},
                left);
  if (!pixels) return false;
  add_image(piece, *pixels, left.data(), to);
  room_ = room_.last(left.size());
  return true;
}

void SubBatch::place_round(Round& round, std::size_t field, const std::uint32_t* lookup,
                           ItemTable& table, std::vector<Work>& launches) {
  const PixelFormat format = plan_.fields[field].format;
  const PixelFormat bytes{format.channels};
  if (!round.trims.empty()) launches.emplace_back(place_images(round.trims, bytes, nullptr, table));
  if (!round.early.effects.empty()) {
    launches.emplace_back(place_effects(round.early, field, bytes, nullptr, table));
  }
  if (!round.frames.empty())
    launches.emplace_back(place_images(round.frames, bytes, nullptr, table));
  const bool converts = effect_jobs_[field].items.empty();
  launches.emplace_back(
      place_images(round.images, converts ? format : bytes, converts ? lookup : nullptr, table));
}

EffectWork SubBatch::place_effects(EffectJobs& jobs, std::size_t field, PixelFormat format,
                                   const std::uint32_t* lookup, ItemTable& table) {
  auto& [items, effects] = jobs;
  const Effect* next = table.add(effects);
  std::size_t largest = 0;
  for (EffectJob& item : items) {
    item.effects = std::exchange(next, next + item.count);
    largest = std::max(largest, to_size(item.size.width) * to_size(item.size.height));
  }
  const std::size_t each =
      canvas_bytes(largest * to_size(format.channels), plan_.fields[field].image->blurs);
  return {table.add(items),
          static_cast<int>(items.size()),
          format,
          lookup,
          canvases_.data(),
          each,
          static_cast<int>(std::min(items.size(), canvases_.size() / each))};
}

std::vector<Work> SubBatch::upload(std::span<const Owned<std::uint8_t>> lookups, Stream stream) {
  ItemTable table{pinned_items_.get(), memory_.get(), decode_statuses_.size() * sizeof(Flag)};
  std::memset(pinned_items_.get(), 0, table.used);
  const auto lookup = [&](std::size_t field) {
    return reinterpret_cast<const std::uint32_t*>(lookups[field].get());
  };
  std::vector<Work> launches;
  for (Wave& wave : waves_) {
    for (const auto& [decoder, list] : wave.decoding) {
      if (const DecodeWork work = list->finish(table); work.count > 0) launches.emplace_back(work);
    }
    for (std::size_t field = 0; field < wave.rounds.size(); ++field) {
      for (Round& round : wave.rounds[field])
        place_round(round, field, lookup(field), table, launches);
    }
  }
  for (std::size_t field = 0; field < effect_jobs_.size(); ++field) {
    if (effect_jobs_[field].items.empty()) continue;
    launches.emplace_back(place_effects(effect_jobs_[field], field, plan_.fields[field].format,
                                        lookup(field), table));
  }
  if (!copies_.empty()) {
    launches.emplace_back(CopyWork{table.add(copies_), static_cast<int>(copies_.size())});
  }
  if (!moves_.empty()) {
    launches.emplace_back(MoveWork{table.add(moves_), static_cast<int>(moves_.size()),
                                   std::ranges::max(moves_, {}, &MoveItem::bytes).bytes});
  }
  device_.copy(memory_.get(), pinned_items_.get(), table.used, stream);
  return launches;
}

void SubBatch::move_decode_statuses(std::vector<DecodeStatus>& to) {
  const auto* flag = reinterpret_cast<const Flag*>(pinned_items_.get());
  for (DecodeStatus status : std::exchange(decode_statuses_, {})) {
    status.rejected |= *flag++ != 0;
    to.push_back(status);
  }
}

MutableBytes SubBatch::workspace_used() const {
  if (waves_.size() > 1) return workspace_;
  return waves_[0].room.first(waves_[0].room.size() - room_.size());
}

bool SubBatch::begins_outside(Bytes part) const {
  return !overlap(waves_.size() > 1 ? waves_[0].room : workspace_used(), part);
}

void SubBatch::clear(Bytes taken) {
  used_ = kItemBytes;
  item_bytes_ = 0;
  waves_.clear();
  begin_wave(room_beside(taken, workspace_));
  for (auto& [items, effects] : effect_jobs_) {
    items.clear();
    effects.clear();
  }
  copies_.clear();
  moves_.clear();
  decode_statuses_.clear();
}

}  // namespace stoker::gpu
