#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/system/spill.hpp"
#include "base/tensor/buffer.hpp"
#include "stoker/dtype.hpp"

namespace stoker {

/// A range of a shard: a member of a tar, or a record.
struct Member {
  /// The `size` of any member of 4 GiB or more. Such a member cannot be read.
  static constexpr std::uint32_t kHuge = 0xffffffff;

  static Member of(std::uint64_t offset, std::uint64_t size, std::uint32_t tag = 0) {
    return {offset, size < kHuge ? static_cast<std::uint32_t>(size) : kHuge, tag};
  }

  std::uint64_t offset;
  std::uint32_t size;

  /// Each format defines this. If a sample has several members, it is the member's column.
  std::uint32_t tag;
};

struct ShardColumn {
  /// Consecutive samples whose lists have the same length.
  struct Run {
    std::uint64_t first;
    std::uint64_t count;
    std::int64_t length;
  };

  /// Call this with the samples in ascending order.
  void note_length(std::uint64_t sample, std::int64_t length);

  std::string name;

  /// The type of a list of numbers. Empty for a column of bytes.
  std::optional<DType> dtype{};
  Spill<Run> runs{};
};

/// What one shard holds. It depends on the shard alone, so that it can be cached, and stored
/// beside the shard. Later releases must read what `pack` writes.
struct ShardListing {
  static constexpr std::size_t kMostColumns = 4096;

  struct Omitted {
    std::string kind;
    std::string example;
    std::uint64_t count;
  };

  /// Throws BadData.
  static ShardListing unpack(Bytes bytes);
  [[nodiscard]] Spill<std::uint8_t> pack() const;

  [[nodiscard]] std::size_t samples() const { return labels.size(); }

  // These two are for a format whose samples are named.
  [[nodiscard]] std::string_view name_of(std::size_t sample) const {
    const std::size_t begin = sample == 0 ? 0 : name_ends[sample - 1];
    return {names.data() + begin, name_ends[sample] - begin};
  }
  [[nodiscard]] std::span<const Member> members_of(std::size_t sample) const {
    const std::size_t begin = sample == 0 ? 0 : member_ends[sample - 1];
    return std::span(members).subspan(begin, member_ends[sample] - begin);
  }

  /// Counts what is left out, as `Omissions::note` does. `example` does not name the shard.
  void omit(std::string_view kind, std::string example, std::uint64_t count = 1);

  std::vector<ShardColumn> columns{};
  Spill<Member> members{};
  Spill<std::int32_t> labels{};

  /// Where each sample ends in `members` and `names`. These three are empty for a format whose
  /// samples are numbered, and have one member each.
  Spill<std::uint64_t> member_ends{};
  Spill<std::uint64_t> name_ends{};
  Spill<char> names{};

  std::vector<Omitted> omitted{};
};

/// Appends arrays as `Packer::array` writes them.
void pack_arrays(std::initializer_list<Bytes> arrays, Spill<std::uint8_t>& out);

/// Throws the BadData for a listing that contradicts itself.
[[noreturn]] void refuse_shard_listing();

/// The number as a class, or `Index::kNoLabel` if it cannot be one.
std::int32_t as_label(double number);

}  // namespace stoker
