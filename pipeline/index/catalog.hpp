#pragma once

// What an index says about a source as a whole: its columns, its classes, and what is wrong with
// it.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/tensor/shape.hpp"
#include "stoker/dtype.hpp"

namespace stoker {

struct Column {
  enum class Kind : std::uint8_t {
    bytes,
    tensor,
    any_shape,   ///< A tensor of `dtype`, whose shape the source gives with each sample.
    any_tensor,  ///< A tensor whose shape and dtype the source gives with each sample.
  };

  /// Marks an extent that differs between samples. In a `tensor` only the first extent may, and it
  /// is worked out from the size of the value. In `any_shape` and `any_tensor`, any may.
  static constexpr std::int32_t kVaries = -1;

  std::string name;
  Kind kind = Kind::bytes;
  DType dtype = DType::uint8;
  Shape shape{};

  /// The bytes are text, and not a file, so a Python function gets them as a `str`.
  bool is_text = false;

  /// If its numbers stand for classes, their `hash_of_classes`. It may be 0 for `Catalog::classes`.
  std::uint32_t classes = 0;

  /// It holds boxes that the source has turned into left, top, right and bottom, in pixels.
  bool has_corners = false;

  /// If it holds keypoints and the data says so: the point whose place each takes in a mirror
  /// image.
  std::vector<std::int32_t> mirrored_points{};

  [[nodiscard]] bool varies() const { return shape.rank > 0 && shape.extents[0] == kVaries; }
};

using Schema = std::vector<Column>;

/// The names of some columns or fields, for a message that lists or suggests them.
template <class Named>
std::vector<std::string_view> names_in(const std::vector<Named>& items) {
  std::vector<std::string_view> names;
  names.reserve(items.size());
  for (const Named& item : items) names.emplace_back(item.name);
  return names;
}

/// Finds a column by its exact name, or else the first whose name differs only in case, blanks,
/// hyphens and underscores. Returns `schema.size()` if there is none.
std::size_t column_named(const Schema& schema, std::string_view name);

/// Looks up each name in a list such as "jpg;png", and returns the columns found, in that order.
std::vector<std::size_t> columns_named(const Schema& schema, std::string_view alternatives);

/// Never 0.
std::uint32_t hash_of_classes(const std::vector<std::string>& names);

/// What is known about a source as a whole.
struct Catalog {
  /// In `classes`, the name of a number that no class has, as in torchvision's lists.
  static constexpr const char* kNoClass = "N/A";

  Schema schema;
  std::vector<std::string> classes;

  /// The prefix that turns a sample's key into its path, for messages.
  std::string root;

  /// Remarks for the loader to log. Anything that makes the data wrong or partial is a refusal.
  std::vector<std::string> notes;

  /// Problems that stop a loader from being made. `stoker check` lists them and reads on.
  std::vector<std::string> refusals{};

  /// A stream's items are found only by reading, so the index has neither their number nor names.
  bool is_stream = false;

  /// Not 0 for a stream that runs in the workers. Item n of lane l is the sample n * lanes + l.
  std::int64_t lanes = 0;
};

/// Logs the notes. Throws PipelineError if there are refusals.
void admit(const Catalog& catalog);

}  // namespace stoker
