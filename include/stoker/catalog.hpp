#pragma once

// The built-in sources and ops as data, for programs that handle all of them alike, such as a
// binding to another language.

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "stoker/arguments.hpp"
#include "stoker/export.hpp"

namespace stoker {

/// What other code needs to know about a field op, whatever its arguments. The defaults describe
/// an op that changes a tensor's values, as the colour ops do.
struct OpTraits {
  enum class Input : std::uint8_t { tensor, file, text_or_integers, text_or_numbers };

  /// How the op moves pixels. The fields that follow this op's field move with it.
  enum class Moves : std::uint8_t {
    nothing,
    resize,        ///< The whole picture stays, so a follower may also have one of its own.
    crop_or_flip,  ///< A follower cannot have one of its own.
    warp,          ///< Shears or rotates. A follower cannot have one of its own either.
  };

  /// What the op makes of a field that follows another. Without such an op, a field follows a
  /// picture as pixels, and follows boxes by keeping the same rows.
  enum class Follows : std::uint8_t {
    no,
    boxes,
    keypoints,
    masks,
    transform,  ///< Facts about what was done to the picture.
  };

  /// How the field's rows become one tensor. An op that pads or concatenates them comes last.
  enum class Collation : std::uint8_t { stack, pad, concat, pad_image };

  Input input = Input::tensor;
  bool decodes_image = false;
  Moves moves = Moves::nothing;
  Follows follows = Follows::no;
  Collation collation = Collation::stack;

  /// The op lets samples share a batch even if they differ in this many leading axes.
  int ragged_axes = 0;

  /// Each row keeps the length of its first axis, so the source's lengths still count its tokens.
  bool keeps_length = false;

  bool may_follow_normalize = false;

  /// In a field with such an op, the GPU also runs colour ops that come before the first move, and
  /// padding or a flip before a resize. That takes more of its memory, so no other field does it.
  bool stages = false;
};

/// A built-in source, field op or batch op.
struct BuiltIn {
  enum class Role : std::uint8_t { source, op, batch_op };
  using Edit = std::function<void(const Arguments&)>;

  Role role = Role::op;
  std::string_view name;        ///< In a pipeline file, such as "random_flip".
  std::string_view class_name;  ///< In C++ and Python, such as "RandomFlip".
  std::string_view summary;     ///< One sentence that says what it does.

  /// Makes one with the default arguments, which `edit` may read and change.
  Description (*make)(const Edit& edit) = nullptr;

  OpTraits traits{};  ///< Only field ops have any.
};

/// All the sources, then the field ops, then the batch ops that `OneOf` can choose among.
STOKER_API std::span<const BuiltIn> built_ins();

}  // namespace stoker
