#include "data/storage/byte_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

#include "base/system/faults.hpp"
#include "base/tensor/packing.hpp"

namespace stoker {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::uint64_t kMinWindow = 2 << 10;
constexpr std::uint64_t kMaxWindow = 256 << 10;

/// Reading over a gap this long costs about as much as a system call.
constexpr std::uint64_t kSmallGap = 4 << 10;

/// Downloading a gap this long takes about as long as a request.
constexpr std::uint64_t kRemoteGap = 2 << 20;
constexpr std::uint64_t kFirstReach = 64 << 10;
constexpr std::uint64_t kLongestReach = 16 << 20;

constexpr auto kOtherFormats = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"PK\x03\x04", "a zip archive, as .npz, .pt and .xlsx files are (unpack or export it)"},
    {"\xd0\xcf\x11\xe0", "an Excel workbook (export it as CSV)"},
    {"\xfd\x37zXZ", "compressed with xz (unpack it, or use gzip)"},
    {"BZh9", "compressed with bzip2 (unpack it, or use gzip)"},
    {"\x28\xb5\x2f\xfd", "compressed with zstd (unpack it, or use gzip)"},
    {"\x1f\x8b\x08", "compressed with gzip (unpack it, or end its name with .gz)"},
    {"PAR1", "a Parquet file"},
    {"ARROW1", "an Arrow file"},
    {"\x89HDF\r\n", "an HDF5 file"},
    {"\x80\x02\x8a\x0a", "a pickle, as torch.save wrote them"},
    {"MMIDIDX", "the index of Megatron's tokens (use the source megatron)"},
    {"\x93NUMPY", "a NumPy array (use the source npy)"},
    {"\x0a\x23\xd7\xce", "a RecordIO file (use the source recordio)"},
    {"version https://git-lfs", "a Git LFS pointer (run git lfs pull)"},
    {"<!DOCTYPE", "a web page (the download may have failed)"},
    {"<html", "a web page (the download may have failed)"},
});

}  // namespace

ByteReader::ByteReader(const DataFile& file, Advance advance)
    : file_(open_data(file)), advance_(std::move(advance)), size_(file.size) {}

void ByteReader::fill(std::uint64_t offset, std::uint64_t count) {
  if (!holds(offset, count)) refuse_cut(*this, "data", offset);
  if (!file_) return;
  const std::uint64_t end = window_.empty() ? offset : begin_ + window_.size();
  const bool follows = offset >= begin_ && offset <= end + kSmallGap;
  const std::uint64_t width = std::clamp(follows ? 2 * window_.size() : 0, kMinWindow, kMaxWindow);
  window_ = {};
  const MutableBytes window = buffer_.take(std::min(std::max(width, count), size_ - offset));
  if (file_->stamp().tag != 0) read_ahead(offset, offset + window.size());
  file_->read(offset, window);
  begin_ = offset;
  window_ = window;
  advance_(std::max(offset + window.size(), end) - end);
}

// A request for each header of a tar would be far slower than downloading all of it. The first read
// prefetches nothing, since many readers want only that.
void ByteReader::read_ahead(std::uint64_t offset, std::uint64_t end) {
  if (reach_ == 0 || offset < begin_ || offset > std::max(begin_, prefetched_) + kRemoteGap) {
    reach_ = kFirstReach;
    prefetched_ = end;
    return;
  }
  if (prefetched_ > end + (reach_ / 2)) return;
  const std::uint64_t from = std::max(prefetched_, offset);
  reach_ = std::min(4 * reach_, kLongestReach);
  prefetched_ = std::min(end + reach_, size_);
  if (from < prefetched_) file_->prefetch(from, prefetched_ - from);
}

bool ByteReader::wait_for(std::uint64_t offset, std::uint64_t count) {
  if (count > most_) {
    throw BadData(fmt::format("the {} bytes at offset {} are more than limits.sample_bytes allows",
                              count, offset));
  }
  while (pull_ && size_ < offset + count) {
    if (window_.size() == pulled_.size()) {
      const Bytes kept = window_.subspan(std::min(needed_, size_) - begin_);
      if (kept.size() < window_.size()) std::ranges::copy(kept, pulled_.begin());
      begin_ = size_ - kept.size();
      // The buffer grows only as bytes come, whatever size a damaged header claims.
      pulled_.resize(std::max({pulled_.size(), 2 * kept.size(), 4 * kMaxWindow}));
      window_ = Bytes(pulled_).first(kept.size());
    }
    const std::size_t got = pull_(MutableBytes(pulled_).subspan(window_.size()));
    if (got == 0) pull_ = nullptr;
    size_ += got;
    window_ = Bytes(pulled_).first(window_.size() + got);
  }
  return size_ >= offset + count;
}

std::string ByteReader::head(std::size_t count) {
  return std::string(text_of(at(0, holds(0, count) ? count : size_)));
}

std::string_view known_format_of(ByteReader& reader) {
  const std::string head = reader.head(32);
  for (const auto& [magic, format] : kOtherFormats) {
    if (head.starts_with(magic)) return format;
  }
  return {};
}

void refuse_format(ByteReader& reader, std::string_view format) {
  const std::string_view other = reader.size() == 0 ? "empty" : known_format_of(reader);
  throw BadData(fmt::format("it is not {}{}{}", format, other.empty() ? "" : ": it is ", other));
}

void refuse_cut(const ByteReader& reader, std::string_view what, std::uint64_t offset) {
  throw BadData(fmt::format(
      "the file is cut short: it ends at byte {}, within the {} at offset {} (copy it again)",
      reader.size(), what, offset));
}

}  // namespace stoker
