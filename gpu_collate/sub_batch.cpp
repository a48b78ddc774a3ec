#include "gpu_collate/sub_batch.hpp"

#include <algorithm>
#include <cstring>

namespace stoker::gpu {
namespace {

constexpr std::size_t kAlignment = 256;

}  // namespace

// `may_leave` holds each image's tables to its free share or to the size of its pixels.
std::size_t SubBatch::bytes_for(std::size_t slot_bytes, std::size_t pieces) {
  return (2 * slot_bytes) + kAlignment + (pieces * (kFreeTableBytes + kAlignment));
}

SubBatch::SubBatch(Device& device, const Plan& plan, std::size_t bytes)
    : device_(device),
      plan_(plan),
      bytes_(bytes),
      memory_(device.allocate(bytes)),
      pinned_items_(device.allocate_pinned(kItemBytes)),
      images_(plan.fields.size()) {}

bool SubBatch::has_room(std::size_t slot_bytes, std::size_t pieces) const {
  static_assert(sizeof(ImageItem) >= sizeof(CopyItem));
  const std::size_t items = items_ + pieces + (slot_bytes / CopyItem::kMostBytes);
  return used_ + bytes_for(slot_bytes, pieces) <= bytes_ && items * sizeof(ImageItem) <= kItemBytes;
}

std::uint8_t* SubBatch::allocate(std::size_t bytes) {
  std::uint8_t* const memory = memory_.get() + used_;
  used_ += round_up(bytes, kAlignment);
  return memory;
}

void SubBatch::add(const Piece& piece, std::uint8_t* slot, std::uint8_t* buffer) {
  std::uint8_t* const from = slot + piece.source;
  std::uint8_t* const to = buffer + piece.destination;
  if (!piece.steps) {
    for (std::size_t at = 0; at < piece.bytes; at += CopyItem::kMostBytes, ++items_) {
      copies_.push_back({from + at, to + at, std::min(piece.bytes - at, CopyItem::kMostBytes)});
    }
    return;
  }
  const Pass& pass = piece.steps->pass;
  int* const tables = reinterpret_cast<int*>(allocate(table_bytes(pass)));
  const ImageView in{from, piece.steps->held, plan_.fields[piece.field].format.channels};
  images_[piece.field].push_back(
      {pass, in, tables, tables + table_entries(pass.x, pass.filter), to});
  ++items_;
}

std::vector<Work> SubBatch::upload(std::span<const Owned<std::uint8_t>> lookups, Stream stream) {
  std::size_t written = 0;
  const auto place = [&]<class Item>(const std::vector<Item>& items) {
    const auto* const on_device = reinterpret_cast<const Item*>(memory_.get() + written);
    std::memcpy(pinned_items_.get() + written, items.data(), items.size() * sizeof(Item));
    written += items.size() * sizeof(Item);
    return on_device;
  };
  std::vector<Work> launches;
  for (std::size_t field = 0; field < images_.size(); ++field) {
    const std::vector<ImageItem>& items = images_[field];
    if (items.empty()) continue;
    Extent largest;
    for (const ImageItem& item : items) {
      largest = {std::max(largest.width, item.pass.x.out),
                 std::max(largest.height, item.pass.y.out)};
    }
    launches.emplace_back(ImageWork{place(items), static_cast<int>(items.size()), largest,
                                    plan_.fields[field].format,
                                    reinterpret_cast<const std::uint32_t*>(lookups[field].get())});
  }
  if (!copies_.empty()) {
    launches.emplace_back(CopyWork{place(copies_), static_cast<int>(copies_.size())});
  }
  device_.copy(memory_.get(), pinned_items_.get(), written, stream);
  return launches;
}

void SubBatch::clear() {
  used_ = kItemBytes;
  items_ = 0;
  for (auto& items : images_) items.clear();
  copies_.clear();
}

}  // namespace stoker::gpu
