#include "data/listings/listing_file.hpp"

#include <fmt/core.h>

#include <array>
#include <cstring>

#include "base/math/random.hpp"
#include "base/system/faults.hpp"
#include "base/tensor/packing.hpp"
#include "data/storage/checksum.hpp"

namespace stoker {
namespace {

struct ListingHeader {
  static constexpr std::uint64_t kMagic = 0x534c52454b4f5453;  // "STOKERLS"
  static constexpr std::uint64_t kVersion = 1;

  std::uint64_t magic = kMagic;
  std::uint64_t version = kVersion;
  std::uint64_t directory_size = 0;
  std::uint64_t arrays_size = 0;
  std::uint64_t checksum = 0;

  [[nodiscard]] std::uint64_t blocks() const {
    return (arrays_size + kListingBlock - 1) / kListingBlock;
  }
  [[nodiscard]] std::uint64_t directory_offset() const {
    return round_up(ListingFile::checksum_offset(blocks()), 8);
  }
};

constexpr std::size_t kListingPiece = std::size_t{4} << 20;

/// Beyond any disk, and far from overflowing.
constexpr std::uint64_t kMostArrayBytes = std::uint64_t{1} << 50U;

std::uint64_t listing_id(std::uint64_t size, std::span<const std::uint32_t> checksums) {
  return Hash().add(size).add(text_of(bytes_of(checksums))).value();
}

std::vector<std::uint8_t> listing_front(std::uint64_t size,
                                        std::span<const std::uint32_t> checksums, Bytes directory) {
  ListingHeader header{.directory_size = directory.size(), .arrays_size = size};
  std::vector<std::uint8_t> front(header.directory_offset() + directory.size());
  copy_bytes(bytes_of(checksums), front.data() + sizeof header);
  copy_bytes(directory, front.data() + header.directory_offset());
  header.checksum = checksum(Bytes(front).subspan(sizeof header));
  std::memcpy(front.data(), &header, sizeof header);
  if (size > 0) front.resize(round_up(front.size(), kListingBlock));
  return front;
}

}  // namespace

ListingArrays::ListingArrays(std::vector<Bytes> arrays, const Advance& advance)
    : arrays_(std::move(arrays)) {
  std::vector<std::uint8_t> open_block;
  in_pieces([&](Bytes bytes) {
    advance(0);
    size_ += bytes.size();
    while (!bytes.empty()) {
      const Bytes part = bytes.first(std::min(bytes.size(), kListingBlock - open_block.size()));
      bytes = bytes.subspan(part.size());
      if (part.size() == kListingBlock) {
        checksums_.push_back(checksum(part));
        continue;
      }
      open_block.insert(open_block.end(), part.begin(), part.end());
      if (open_block.size() < kListingBlock) continue;
      checksums_.push_back(checksum(open_block));
      open_block.clear();
    }
  });
  if (!open_block.empty()) checksums_.push_back(checksum(open_block));
}

std::uint64_t ListingArrays::id() const { return listing_id(size_, checksums_); }

void ListingArrays::in_pieces(const std::function<void(Bytes)>& each) const {
  constexpr std::array<std::uint8_t, 8> kPadding{};
  for (const Bytes array : arrays_) {
    for (std::size_t at = 0; at < array.size(); at += kListingPiece) {
      each(array.subspan(at, std::min(kListingPiece, array.size() - at)));
    }
    each(Bytes(kPadding).first(round_up(array.size(), 8) - array.size()));
  }
}

void ListingArrays::write(Bytes directory, const std::function<void(Bytes)>& sink) const {
  sink(listing_front(size_, checksums_, directory));
  in_pieces(sink);
}

ListingFile::ListingFile(Read read, std::uint64_t file_size) : read_(std::move(read)) {
  ListingHeader header{.magic = 0};
  front_.resize(sizeof header);
  if (file_size >= sizeof header) read_(0, front_);
  std::memcpy(static_cast<void*>(&header), front_.data(), sizeof header);
  if (header.magic != ListingHeader::kMagic) throw BadData("it is not a listing");
  if (header.version != ListingHeader::kVersion) {
    throw BadData(fmt::format("it has version {}, and this Stoker reads version {}", header.version,
                              ListingHeader::kVersion));
  }
  if (header.arrays_size > kMostArrayBytes || header.directory_size > file_size ||
      header.directory_offset() > file_size - header.directory_size) {
    throw BadData("it is cut short");
  }
  front_.resize(header.directory_offset() + header.directory_size);
  const MutableBytes rest = MutableBytes(front_).subspan(sizeof header);
  read_(sizeof header, rest);
  if (checksum(rest) != header.checksum) throw BadData("it is damaged");
  checksums_ = items_of<std::uint32_t>(rest).first(header.blocks());
  directory_ = Bytes(front_).subspan(header.directory_offset());
  arrays_offset_ = round_up(front_.size(), kListingBlock);
  arrays_size_ = header.arrays_size;
}

std::uint64_t ListingFile::id() const { return listing_id(arrays_size_, checksums_); }

std::vector<std::uint8_t> ListingFile::front_with(Bytes directory) const {
  return listing_front(arrays_size_, checksums_, directory);
}

std::uint64_t ListingFile::checksum_offset(std::uint64_t block) {
  return sizeof(ListingHeader) + (block * sizeof(std::uint32_t));
}

void ListingFile::read_arrays(std::uint64_t offset, MutableBytes out) const {
  read_(arrays_offset_ + offset, out);
  for (std::size_t at = 0; at < out.size(); at += kListingBlock) {
    const Bytes block = out.subspan(at, std::min(kListingBlock, out.size() - at));
    if (checksum(block) != checksums_[(offset + at) / kListingBlock])
      throw BadData("it is damaged");
  }
}

}  // namespace stoker
