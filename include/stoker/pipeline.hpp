#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <iterator>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "stoker/arguments.hpp"
#include "stoker/batch_ops.hpp"
#include "stoker/export.hpp"
#include "stoker/ops.hpp"

namespace stoker {

/// What becomes of the samples that do not fill a last step on every rank.
enum class LastBatch : std::uint8_t {
  /// A short batch, split evenly. If they are fewer than the ranks, the last two steps are shared
  /// out. A rank that is still left with nothing gets one padding row.
  keep,
  discard,   ///< They are dropped. If that is all of them, no loader can be made.
  rollover,  ///< They open the next epoch.
  pad,       ///< They are split evenly, and padding rows fill each batch.
};

/// What becomes of a sample whose bytes are bad.
enum class OnError : std::uint8_t {
  raise,    ///< `SampleError` is thrown in place of its batch.
  replace,  ///< Another sample takes its row, the same one in every run.
  mask,     ///< Its row is a padding row.
};

inline std::span<const std::string_view> names_of(LastBatch /*tag*/) {
  static constexpr auto names =
      std::to_array<std::string_view>({"keep", "discard", "rollover", "pad"});
  return names;
}
inline std::span<const std::string_view> names_of(OnError /*tag*/) {
  static constexpr auto names = std::to_array<std::string_view>({"raise", "replace", "mask"});
  return names;
}

/// A sample past one of the first three is a bad sample.
struct Limits {
  std::int64_t image_pixels = 256'000'000;
  int jpeg_scans = 500;

  /// Of a column as stored, and of an image after any op.
  std::int64_t sample_bytes = std::int64_t{1} << 30;

  /// A compressed file is inflated into the cache. Beyond 256 MiB, one that grows to more than this
  /// many times its size is refused.
  std::int64_t inflation = 256;

  void describe(Arguments& argument) {
    argument("image_pixels", image_pixels);
    argument("jpeg_scans", jpeg_scans);
    argument("sample_bytes", sample_bytes);
    argument("inflation", inflation);
  }
};

/// A part of a seeded split of the source. Parts with one seed, of which one ends where the next
/// begins, share no sample and miss none. The pipeline's own seed has no say.
struct Split {
  double from = 0;
  double to = 1;
  std::uint64_t seed = 0;

  void describe(Arguments& argument) {
    argument("from", from);
    argument("to", to);
    argument("seed", seed);
  }
};

/// Shuffles blocks of consecutive samples and keeps the order in each, so that reads are mostly
/// sequential.
struct BlockShuffle {
  std::int64_t block = 0;

  void describe(Arguments& argument) { argument.required("block", block); }
};

/// Batches of samples that are alike in length, with as many rows as a number of tokens allows.
struct TokenBudget {
  /// The tokens in one rank's batch, with padding, summed over `fields`.
  std::int64_t max = 0;

  /// Fields, or columns whose numbers are lengths. Empty means the fields with `Pad` or `Concat`.
  std::vector<std::string> fields{};

  /// How many positions are sorted by length together. By default 8 times `max`, but from 2^17 to
  /// 2^20.
  std::optional<std::int64_t> window{};

  /// For a field whose lengths are not known before it is read, a column that has them.
  std::map<std::string, std::string> lengths{};

  /// All but `lengths`.
  void describe(Arguments& argument) {
    argument.required("max", max);
    argument("fields", fields);
    argument("window", window);
  }
};

/// A field with everything spelled out, for a column of another name or ops chosen at run time.
struct Field {
  std::string name{};

  /// The source's column, or alternatives as `"jpg;png"`. Empty means `name`.
  std::string from{};

  std::vector<Description> ops{};

  /// Another field, whose resizes, crops and flips this one repeats as soon as it is decoded: a
  /// mask follows its image. Empty means none.
  std::string follow{};

  /// With `follow`: the value of any padding and of padding rows, and how pixels are resized.
  /// `nearest` also holds for the field's own `Resize`.
  OneOrMore<int> fill = 0;
  Interpolation interpolation = Interpolation::nearest;
};

/// What to load. An immutable value: each builder returns a changed copy.
///
/// Builders and readers throw `PipelineError` for what is wrong by itself, such as the order of a
/// field's ops. What depends on the data or on later builders is checked when a `Loader` is made.
/// So is a source or an op that is not built in, since only the worker program knows it.
class STOKER_API Pipeline {
 public:
  /// A relative path in the source starts at the current folder.
  explicit Pipeline(const Description& source);

  /// Reads a pipeline file. Relative paths in it start at its folder.
  static Pipeline from_file(const std::filesystem::path& file);

  /// Reads the text of a pipeline file. Relative paths in it start at `folder`.
  static Pipeline from_json(std::string_view text, const std::filesystem::path& folder = ".");

  /// The text of a pipeline file, with the defaults written out and every path absolute. A source
  /// or an op of your own keeps its arguments as they were given.
  [[nodiscard]] std::string to_json() const;

  /// The same, to be looked at rather than loaded. A path that is not UTF-8, for which `to_json`
  /// throws, has U+FFFD in place of its stray bytes.
  [[nodiscard]] std::string to_display_json() const;

  /// Adds a field: the column of that name, put through the ops in the order written.
  template <Described... Ops>
  [[nodiscard]] Pipeline field(std::string name, Ops... ops) const {
    return field(Field{std::move(name), {}, {Description(std::move(ops))...}});
  }
  [[nodiscard]] Pipeline field(const Field& field) const;

  /// Ops over each whole batch, in the order written, in place of any earlier ones.
  template <std::convertible_to<BatchOp>... Ops>
  [[nodiscard]] Pipeline batch_ops(Ops... ops) const {
    return batch_ops(std::vector<BatchOp>{BatchOp(std::move(ops))...});
  }
  [[nodiscard]] Pipeline batch_ops(std::vector<BatchOp> ops) const;

  /// Uses only these samples, in this order. They keep their indices in the source. After an
  /// earlier subset this narrows it, and the numbers given count its samples from 0.
  template <class Indices>
    requires std::integral<std::iter_value_t<decltype(std::declval<const Indices&>().begin())>>
  [[nodiscard]] Pipeline subset(const Indices& indices) const {
    return with_indices({indices.begin(), indices.end()});
  }
  [[nodiscard]] Pipeline subset(std::initializer_list<std::int64_t> indices) const {
    return with_indices(indices);
  }

  /// The same for a part of a split, which keeps the order that the samples have.
  [[nodiscard]] Pipeline subset(const Split& split) const;

  /// Makes an epoch as many random draws as there are samples, with replacement. `"balanced"` gives
  /// each class the same share; any other name is a column of weights. Empty means none.
  [[nodiscard]] Pipeline weights(std::string weights) const;

  /// Visits the samples in another order each epoch.
  [[nodiscard]] Pipeline shuffle(bool shuffle = true) const;
  [[nodiscard]] Pipeline shuffle(const BlockShuffle& blocks) const;

  /// A number would pass for `true`. The seed is set by `seed`.
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Pipeline shuffle(Number) const = delete;

  /// Keys the order and every random draw. The default is 0.
  [[nodiscard]] Pipeline seed(std::uint64_t seed) const;

  /// The rows in a batch, on each rank. The default is 1. Without `last`, that stays as it is: at
  /// first `keep`.
  [[nodiscard]] Pipeline batch(std::int64_t size, std::optional<LastBatch> last = {}) const;

  /// In place of `batch`. `last` is `keep` or `discard`.
  [[nodiscard]] Pipeline batch_tokens(TokenBudget budget, std::optional<LastBatch> last = {}) const;

  /// An epoch may have 100 bad samples over all ranks, or the share `max_error_rate` if that is
  /// more. Without one, the rate stays as it is: at first 0.01.
  [[nodiscard]] Pipeline on_error(OnError policy, std::optional<double> max_error_rate = {}) const;

  [[nodiscard]] Pipeline limits(const Limits& limits) const;

  bool operator==(const Pipeline& other) const;

  // Copying is cheap, and leaves no pipeline empty as moving would.
  Pipeline(const Pipeline&) = default;
  Pipeline& operator=(const Pipeline&) = default;
  ~Pipeline() = default;

  /// The library's own view of a pipeline.
  struct Spec;

 private:
  friend const Spec& spec_of(const Pipeline& pipeline);

  explicit Pipeline(Spec spec);

  [[nodiscard]] Pipeline with_indices(std::vector<std::int64_t> indices) const;

  std::shared_ptr<const Spec> spec_;
};

}  // namespace stoker
