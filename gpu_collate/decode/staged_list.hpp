#pragma once

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "base/tensor/shape.hpp"
#include "gpu_collate/decode/decoder.hpp"

namespace stoker::gpu {

template <class T>
void take_array(T*& array, std::size_t count, const Allocate& allocate) {
  array = reinterpret_cast<T*>(allocate(count * sizeof(T)));
}

/// The list of a decoder that is made of `Stages`. An item's `frame` is the header of its packed
/// image, and has a function `well_formed(frame, bytes)`.
template <class Stages, DeviceDecoder Name,
          Stages::Item (*LayOut)(const decltype(Stages::Item::frame)& frame, int channels,
                                 const std::uint8_t* packed, const Allocate& allocate),
          bool (*IsSlower)(const typename Stages::Item&, const typename Stages::Item&)>
class StagedList final : public DecodeList {
  using Frame = decltype(Stages::Item::frame);
  static_assert(alignof(Frame) <= kPackedAlignment);
  static_assert(sizeof(typename Stages::Item) + (Stages::kCount * sizeof(int)) +
                    (2 * ItemTable::kAlignment) <=
                kMostItemBytes);

 public:
  static bool accepts(const PackedHeader& header, std::size_t bytes, Extent window) {
    const auto frame = std::bit_cast<Frame>(header.bytes);
    return well_formed(frame, bytes) && frame.window.x.size() == window.width &&
           frame.window.y.size() == window.height;
  }

  static std::unique_ptr<DecodeList> make() { return std::make_unique<StagedList>(); }

  std::optional<ImageView> add(const DecodeJob& job, MutableBytes& workspace) override {
    std::size_t used = 0;
    const auto allocate = [&](std::size_t bytes) {
      const std::size_t at = std::exchange(used, used + round_up(bytes, kScratchAlignment));
      return workspace.data() + std::min(at, workspace.size());
    };
    auto item = LayOut(std::bit_cast<Frame>(job.header.bytes), job.channels, job.packed,
                       std::ref(allocate));
    if (used > workspace.size()) return std::nullopt;
    workspace = workspace.subspan(used);
    item.rejected = job.rejected;
    item.decode_status = job.decode_status;
    items_.push_back(item);

    // The item's pixels are wider than the window, and are numbered from the image's corner.
    const int shift = job.window.x.begin - item.frame.window.x.begin;
    ImageView pixels = item.pixels;
    pixels.rect = {{pixels.rect.x.begin + shift, pixels.rect.x.end + shift}, job.window.y};
    return pixels;
  }

  DecodeWork finish(ItemTable& table) override {
    // The slowest images should start first. A full sort would cost more than it saves.
    const auto first = items_.begin() + std::min<std::ptrdiff_t>(std::ssize(items_) / 4, 64);
    std::ranges::nth_element(items_, first, IsSlower);

    DecodeWork work{Name, table.add(items_), static_cast<int>(items_.size())};
    std::vector<int> ends;
    ends.reserve(Stages::kCount * items_.size());
    Stages::for_each([&](auto stage, int number) {
      for (const auto& item : items_) ends.push_back(work.teams[number] += stage.count(item));
    });
    work.ends = table.add(ends);
    return work;
  }

 private:
  std::vector<typename Stages::Item> items_;
};

}  // namespace stoker::gpu
