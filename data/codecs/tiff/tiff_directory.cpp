#include "data/codecs/tiff/tiff_directory.hpp"

#include <array>

#include "data/codecs/container.hpp"

namespace stoker {
namespace {

using namespace std::string_view_literals;

/// The bytes in one value, by the number of its type.
constexpr auto kTypeSizes =
    std::to_array<std::size_t>({0, 1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4, 0, 0, 8, 8, 8});

}  // namespace

bool TiffDirectory::has_signature(std::string_view file) {
  const std::string_view head = file.substr(0, 4);
  return head == "II*\0"sv || head == "MM\0*"sv || head == "II+\0"sv || head == "MM\0+"sv;
}

TiffDirectory::TiffDirectory(std::string_view file)
    : file_(file),
      order_(file.starts_with("MM") ? std::endian::big : std::endian::little),
      word_(number_at(file, 2, 2, order_) == '+' ? 8 : 4) {
  const std::uint64_t offset = number_at(file, word_, word_, order_);
  if (!has_signature(file) || offset == 0) return;
  const std::string_view directory = part_of(file, offset);
  const std::size_t count_size = word_ == 8 ? 8 : 2;
  const std::uint64_t count = number_at(directory, 0, count_size, order_);
  const std::string_view rest = part_of(directory, count_size);
  const std::uint64_t room = rest.size() / entry_size();
  entries_ = rest.substr(0, std::min(count, room) * entry_size());
  whole_ = directory.size() >= count_size && count <= room;
}

TiffDirectory::Entry TiffDirectory::entry_at(std::size_t at) const {
  Entry entry{number_at(entries_, at, 2, order_), number_at(entries_, at + 2, 2, order_)};
  const std::size_t unit = entry.type < kTypeSizes.size() ? kTypeSizes[entry.type] : 0;
  const std::uint64_t count = number_at(entries_, at + 4, word_, order_);
  if (unit != 0 && count > file_.size()) return entry;
  const std::uint64_t size = unit * count;
  std::string_view value = entries_.substr(at + 4 + word_, word_);
  if (size > word_) value = part_of(file_, number_at(value, 0, word_, order_));
  if (size <= value.size()) entry.value = value.substr(0, size);
  return entry;
}

std::optional<TiffDirectory::Entry> TiffDirectory::find(std::uint64_t tag) const {
  std::optional<Entry> found;
  for (std::size_t at = 0; at < entries_.size(); at += entry_size()) {
    const Entry entry = entry_at(at);
    if (entry.tag == tag && entry.value && !entry.value->empty()) found = entry;
  }
  return found;
}

std::uint64_t TiffDirectory::integer(const Entry& entry) const {
  for (const std::uint64_t type : {3U, 4U, 8U, 9U, 16U}) {
    if (entry.type == type) return number_at(entry.value.value_or(""), 0, kTypeSizes[type], order_);
  }
  return 0;
}

bool TiffDirectory::is_whole_up_to(std::uint64_t tag) const {
  for (std::size_t at = 0; at < entries_.size(); at += entry_size()) {
    const Entry entry = entry_at(at);
    if (entry.tag <= tag && !entry.value) return false;
  }
  return whole_;
}

}  // namespace stoker
