#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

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
  std::vector<Run> runs{};
};

/// What one shard holds. It depends on the shard alone, so that it can be cached.
struct ShardListing {
  static constexpr std::size_t kMostColumns = 4096;

  struct Omitted {
    std::string kind;
    std::string example;
    std::uint64_t count;
  };

  /// Throws std::out_of_range.
  static ShardListing unpack(Bytes bytes);
  [[nodiscard]] std::vector<std::uint8_t> pack() const;

  [[nodiscard]] std::size_t samples() const { return labels.size(); }

  /// Counts what is left out, as `Omissions::note` does. `example` does not name the shard.
  void omit(std::string_view kind, std::string example, std::uint64_t count = 1);

  std::vector<ShardColumn> columns{};
  std::vector<Member> members{};
  std::vector<std::int32_t> labels{};

  /// Where each sample ends in `members` and `names`. These three are empty for a format whose
  /// samples are numbered, and have one member each.
  std::vector<std::uint64_t> member_ends{};
  std::vector<std::uint64_t> name_ends{};
  std::string names{};

  std::vector<Omitted> omitted{};
};

/// The number as a class, or `Index::kNoLabel` if it cannot be one.
std::int32_t as_label(double number);

}  // namespace stoker
