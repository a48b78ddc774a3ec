#include "data/sources/documents/megatron_index.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

#include "base/system/faults.hpp"
#include "data/storage/byte_reader.hpp"

namespace stoker {
namespace {

constexpr std::string_view kMegatronMagic{"MMIDIDX\0\0", 9};
constexpr std::uint64_t kLengthsAt = 34;
constexpr std::uint64_t kSequencesAtOnce = 1 << 16;

/// By their codes, from 1.
constexpr std::array kMegatronTypes = {DType::uint8, DType::int8,    DType::int16,   DType::int32,
                                       DType::int64, DType::float64, DType::float32, DType::uint16};

std::uint64_t offsets_at(const MegatronHeader& header) {
  return kLengthsAt + (4 * header.sequences);
}
std::uint64_t bounds_at(const MegatronHeader& header) {
  return offsets_at(header) + (8 * header.sequences);
}
std::uint64_t modes_at(const MegatronHeader& header) {
  return bounds_at(header) + (8 * (header.documents + 1));
}

[[noreturn]] void refuse_entry(std::string_view what, std::uint64_t number) {
  throw BadData(
      fmt::format("the .idx is damaged: {} {} does not follow from the one before", what, number));
}

template <class T>
void read_items(const StoredFile& file, std::uint64_t offset, std::span<T> items) {
  if (items.empty()) return;
  file.read(offset, {reinterpret_cast<std::uint8_t*>(items.data()), items.size_bytes()});
}

MegatronHeader read_counts(ByteReader& reader) {
  if (reader.head(6) == "TNTIDX") {
    throw BadData(
        "it has the old format of Megatron's \"lazy\" and \"cached\" datasets (preprocess the data "
        "again, with --dataset-impl mmap)");
  }
  if (reader.head(kMegatronMagic.size()) != kMegatronMagic) {
    refuse_format(reader, "the .idx of a Megatron dataset");
  }
  if (!reader.holds(0, kLengthsAt)) refuse_cut(reader, "header", 0);
  const Bytes fixed = reader.at(0, kLengthsAt);
  if (const auto version = load<std::uint64_t>(fixed, 9); version != 1) {
    throw BadData(fmt::format("it has version {} of Megatron's format; only 1 is known", version));
  }
  const std::size_t code = fixed[17];
  if (code == 0 || code > kMegatronTypes.size()) {
    throw BadData(fmt::format("its tokens have the type code {}; Megatron's are 1 to 8", code));
  }
  MegatronHeader header{.sequences = load<std::uint64_t>(fixed, 18),
                        .documents = load<std::uint64_t>(fixed, 26) - 1,
                        .dtype_number = static_cast<std::uint32_t>(kMegatronTypes.at(code - 1))};
  const std::uint64_t size = reader.size();
  const bool may_fit = header.sequences <= size / 12 && header.documents < size / 8;
  header.has_modes = may_fit && size > modes_at(header) ? 1 : 0;
  if (!may_fit || size != modes_at(header) + (header.has_modes * header.sequences)) {
    throw BadData(fmt::format(
        "its {} bytes are not what {} sequences in {} documents take (was it copied whole?)", size,
        header.sequences, static_cast<std::int64_t>(header.documents)));
  }
  return header;
}

}  // namespace

MegatronHeader MegatronHeader::read(const DataFile& file, const Advance& advance) {
  ByteReader reader(file, advance);
  MegatronHeader header = read_counts(reader);
  const auto number_at = [&](std::uint64_t array, std::uint64_t at) {
    return load<std::uint64_t>(reader.at(array + (8 * at), 8));
  };
  if (const std::uint64_t last = number_at(bounds_at(header), header.documents);
      last != header.sequences) {
    throw BadData(
        fmt::format("its documents hold {} of its {} sequences (it is damaged, or the program that "
                    "wrote it did "
                    "not end its last document)",
                    last, header.sequences));
  }
  while (header.documents_at_start <= header.documents &&
         number_at(bounds_at(header), header.documents_at_start) == 0) {
    ++header.documents_at_start;
  }
  if (header.documents_at_start == 0) throw BadData("its first document is not at its start");
  if (header.sequences == 0) return header;

  const std::uint64_t last = header.sequences - 1;
  const auto length = load<std::int32_t>(reader.at(kLengthsAt + (4 * last), 4));
  const std::uint64_t offset = number_at(offsets_at(header), last);
  const std::size_t width = size_of(header.dtype());
  if (number_at(offsets_at(header), 0) != 0) refuse_entry("sequence", 0);
  if (length < 0 || offset > INT64_MAX || offset % width != 0) refuse_entry("sequence", last);
  header.tokens = (offset / width) + to_size(length);
  return header;
}

std::vector<std::uint64_t> MegatronIndex::read_bounds(std::uint64_t first,
                                                      std::uint64_t count) const {
  std::vector<std::uint64_t> bounds(count + 1);
  read_items(*file_, bounds_at(header_) + (8 * first), std::span(bounds));
  for (std::size_t i = 0; i <= count; ++i) {
    const bool is_at_start = first + i < header_.documents_at_start;
    if (bounds[i] > header_.sequences || (bounds[i] == 0) != is_at_start ||
        (i > 0 && bounds[i] < bounds[i - 1])) {
      refuse_entry("document", first + i);
    }
  }
  return bounds;
}

std::vector<std::uint64_t> MegatronIndex::read_starts(std::uint64_t first,
                                                      std::uint64_t count) const {
  const std::uint64_t end = header_.bin_bytes();
  std::vector<std::int32_t> lengths(count);
  std::vector<std::uint64_t> starts(count + 1, end);
  read_items(*file_, kLengthsAt + (4 * first), std::span(lengths));
  read_items(*file_, offsets_at(header_) + (8 * first),
             std::span(starts).first(std::min(count + 1, header_.sequences - first)));
  const std::size_t width = size_of(header_.dtype());
  if (starts[0] > end || starts[0] % width != 0) refuse_entry("sequence", first);
  for (std::size_t i = 0; i < count; ++i) {
    if (lengths[i] < 0 || starts[i + 1] > end ||
        starts[i + 1] != starts[i] + (to_size(lengths[i]) * width)) {
      refuse_entry("sequence", first + i + 1);
    }
  }
  const int shift = std::countr_zero(width);
  for (std::uint64_t& start : starts) start >>= shift;
  return starts;
}

std::uint64_t MegatronIndex::read_lengths(std::uint64_t first,
                                          std::span<std::int32_t> lengths) const {
  // Most documents are one sequence, so a server can be asked for all three parts at once.
  if (file_->stamp().tag != 0 && header_.documents == header_.sequences) {
    file_->prefetch(kLengthsAt + (4 * first), 4 * lengths.size());
    file_->prefetch(offsets_at(header_) + (8 * first), 8 * (lengths.size() + 1));
  }
  // Each bound is a sequence's number until it is replaced by that sequence's first token.
  std::vector<std::uint64_t> bounds = read_bounds(first, lengths.size());
  const std::uint64_t end = bounds.back();
  std::size_t next = 0;
  for (std::uint64_t from = bounds.front(); next < bounds.size(); from += kSequencesAtOnce) {
    const std::uint64_t count = std::min(kSequencesAtOnce, end - from);
    const std::vector<std::uint64_t> starts = read_starts(from, count);
    for (; next < bounds.size() && bounds[next] <= from + count; ++next) {
      bounds[next] = starts[bounds[next] - from];
    }
  }
  for (std::size_t i = 0; i < lengths.size(); ++i) {
    const std::uint64_t length = bounds[i + 1] - bounds[i];
    if (length > INT32_MAX) {
      throw BadData(fmt::format("document {} has {} tokens, more than the limit of {}", first + i,
                                length, INT32_MAX));
    }
    lengths[i] = static_cast<std::int32_t>(length);
  }
  return bounds.front();
}

Value MegatronIndex::sequence_lengths(std::uint64_t document) const {
  const std::vector<std::uint64_t> bounds = read_bounds(document, 1);
  return {file_, kLengthsAt + (4 * bounds[0]), 4 * (bounds[1] - bounds[0])};
}

Value MegatronIndex::sequence_modes(std::uint64_t document) const {
  const std::vector<std::uint64_t> bounds = read_bounds(document, 1);
  return {file_, modes_at(header_) + bounds[0], bounds[1] - bounds[0]};
}

}  // namespace stoker
