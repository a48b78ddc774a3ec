#pragma once

// Reads the protocol buffer `tf.Example`, which holds named lists of byte strings, floats or
// integers. These functions throw BadData.

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/tensor/buffer.hpp"

namespace stoker {

struct Feature {
  /// The values are the field numbers in the message `tf.Feature`.
  enum class Type : std::uint8_t { unset, bytes, floats, integers };

  /// The number of items in the list.
  [[nodiscard]] std::size_t count() const;

  /// The last of a list of byte strings, or nothing.
  [[nodiscard]] Bytes last_string() const;

  /// All of a list of byte strings.
  [[nodiscard]] std::vector<Bytes> strings() const;

  /// Fills `out` with `count()` float32 or int64.
  void copy_numbers(MutableBytes out) const;

  std::string_view name;
  Type type = Type::unset;

  /// The list, still in protobuf's wire format.
  Bytes list;
};

/// Replaces `features` by views into `example`, sorted by name. If a name is repeated, the last
/// one wins.
void parse_example(Bytes example, std::vector<Feature>& features);

/// Null if the sorted `features` have none of this name.
const Feature* find_feature(const std::vector<Feature>& features, std::string_view name);

}  // namespace stoker
