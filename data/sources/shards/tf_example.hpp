#pragma once

// The protocol buffer `tf.Example`: named lists of byte strings, floats or integers.
// All of it throws BadData.

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/tensor/buffer.hpp"

namespace stoker {

struct Feature {
  /// As the fields of the message are numbered.
  enum class Type : std::uint8_t { unset, bytes, floats, integers };

  /// The items in the list.
  [[nodiscard]] std::size_t count() const;

  /// The last of a list of byte strings, or nothing.
  [[nodiscard]] Bytes last_string() const;

  /// Fills `out` with `count()` float32 or int64.
  void copy_numbers(MutableBytes out) const;

  std::string_view name;
  Type type = Type::unset;

  /// Still encoded.
  Bytes list;
};

/// Replaces `features` by views into `example`, sorted by name. Of two with one name, the later
/// counts.
void parse_example(Bytes example, std::vector<Feature>& features);

}  // namespace stoker
