#pragma once

// The seam to the GPU's image decoders. Each has a folder beside this one, which owns its checks,
// its working memory, its kernels and its reasons to reject an image.
//
// To add one, give it a value in `DeviceDecoder`, have its codec implement `ImageCodec::pack`, and
// list it in decoder.cpp and decoder_kernels.cu.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "gpu_collate/collate/item_table.hpp"
#include "gpu_collate/collate/work.hpp"
#include "pipeline/pixels/packed_image.hpp"

namespace stoker::gpu {

/// One packed image to decode.
struct DecodeJob {
  const PackedHeader& header;  ///< It has passed `Decoder::accepts`.
  const std::uint8_t* packed;  ///< On the GPU. Kernels must not trust what is in it.
  int channels;

  /// The coordinates that the decoded window is to have.
  Rect window;

  /// On the GPU, and 0 at first. A kernel sets it to have a worker decode the image instead.
  std::uint32_t* rejected;

  /// In pinned host memory. The last kernel copies `rejected` here.
  std::uint32_t* decode_status;
};

/// Gives one array of working memory, aligned to 16 bytes at least.
using Allocate = std::function<std::uint8_t*(std::size_t bytes)>;

/// The images that one launch of a decoder decodes.
class DecodeList {
 public:
  /// The most that one image may add to an ItemTable, padding included.
  static constexpr std::size_t kMostItemBytes = 336;

  virtual ~DecodeList() = default;

  /// Takes the image's working memory from the front of `workspace`, in multiples of
  /// kScratchAlignment, and returns where its pixels will be. If there is too little, it changes
  /// nothing and returns none.
  virtual std::optional<ImageView> add(const DecodeJob& job, MutableBytes& workspace) = 0;

  /// Puts the kernels' items in the table, and returns the launch that reads them.
  virtual DecodeWork finish(ItemTable& table) = 0;
};

struct Decoder {
  /// Whether the kernels stay inside their memory on any `bytes` bytes that start with this header,
  /// and give a window of that size.
  bool (*accepts)(const PackedHeader& header, std::size_t bytes, Extent window);

  std::unique_ptr<DecodeList> (*make_list)();
};

/// Null if the value, which may come from a worker, names no decoder.
const Decoder* find_decoder(DeviceDecoder decoder);

}  // namespace stoker::gpu
