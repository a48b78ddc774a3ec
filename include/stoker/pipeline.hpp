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
#include "stoker/batch_shapes.hpp"
#include "stoker/export.hpp"
#include "stoker/ops.hpp"

namespace stoker {

/// What happens to the samples at the end of an epoch that are too few to fill a batch on every
/// rank.
enum class LastBatch : std::uint8_t {
  /// They are split evenly into short batches. If there are fewer of them than ranks, the last two
  /// steps are split anew. A rank that still has no sample gets one padding row.
  keep,
  discard,   ///< They are dropped. If that is all of them, no loader can be made.
  rollover,  ///< They come first in the next epoch.
  pad,       ///< They are split evenly, and padding rows fill each batch.
  wrap,      ///< The epoch's first samples come again after them, to fill the step.
  even,      ///< As `wrap`, but only until every rank's short batch has the same size.
};

/// What happens to a sample that cannot be decoded.
enum class OnError : std::uint8_t {
  raise,    ///< `SampleError` is thrown in place of its batch.
  replace,  ///< Another sample takes its row, the same one in every run.
  mask,     ///< Its row is a padding row.

  /// As `mask`, for a caller that fills in the rows of `Batch::errors` itself. So there is no
  /// warning, and no limit on their number.
  defer,
};

inline std::span<const std::string_view> names_of(LastBatch /*tag*/) {
  static constexpr auto names =
      std::to_array<std::string_view>({"keep", "discard", "rollover", "pad", "wrap", "even"});
  return names;
}
inline std::span<const std::string_view> names_of(OnError /*tag*/) {
  static constexpr auto names =
      std::to_array<std::string_view>({"raise", "replace", "mask", "defer"});
  return names;
}

/// Bounds on the input. A sample that exceeds one of the first three is a bad sample.
struct Limits {
  std::int64_t image_pixels = 256'000'000;
  int jpeg_scans = 500;

  /// Applies to each stored value, and to an image after each op.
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

/// A range of the samples, after they have been shuffled once with `seed`. Two splits with the same
/// seed, where one ends as the other begins, share no sample and miss none. The pipeline's own seed
/// has no effect on a split.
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

/// Shuffles blocks of consecutive samples, so that reads are mostly sequential.
struct BlockShuffle {
  std::int64_t block = 0;

  /// Also shuffles the samples of this many blocks at a time, and keeps each rank to its own
  /// blocks. Without a window, each block keeps its order.
  std::optional<std::int64_t> window{};

  void describe(Arguments& argument) {
    argument.required("block", block);
    argument("window", window);
  }
};

/// Shuffles a stream through a buffer: each `buffer` consecutive items come in a random order.
struct BufferShuffle {
  std::int64_t buffer = 0;

  void describe(Arguments& argument) { argument.required("buffer", buffer); }
};

/// Makes batches of samples of similar length, each with as many rows as fit in a number of tokens.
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

  /// Describes every member except `lengths`, which is not a plain argument.
  void describe(Arguments& argument) {
    argument.required("max", max);
    argument("fields", fields);
    argument("window", window);
  }
};

/// The long form of a field. Use it to read a column of another name, to follow another field, or
/// to choose the ops at run time.
struct Field {
  std::string name{};

  /// The source's column, or alternatives as `"jpg;png"`. Empty means `name`.
  std::string from{};

  std::vector<Description> ops{};

  /// Another field, which this one moves with: a mask or boxes follow their image. A field that
  /// follows boxes keeps the same rows as they do. Empty means none.
  std::string follow{};

  /// These two apply only to pixels that `follow`. `fill` is the value of padded pixels and padding
  /// rows. `interpolation` is how they are resized and warped; `nearest` also applies to the
  /// field's own `Resize`.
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

  /// Like `to_json`, but for display only. Where `to_json` throws for a path that is not UTF-8,
  /// this replaces the invalid bytes with U+FFFD.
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

  /// Uses only the samples of a split. They stay in the order that they had.
  [[nodiscard]] Pipeline subset(const Split& split) const;

  /// Makes an epoch as many random draws as there are samples, with replacement. `"balanced"` gives
  /// each class the same share; any other name is a column of weights. Empty means none.
  [[nodiscard]] Pipeline weights(std::string weights) const;

  /// Visits the samples in another order each epoch. A stream gets a buffer of 1,024 items, unless
  /// you choose another.
  [[nodiscard]] Pipeline shuffle(bool shuffle = true) const;
  [[nodiscard]] Pipeline shuffle(const BlockShuffle& blocks) const;
  [[nodiscard]] Pipeline shuffle(const BufferShuffle& buffer) const;

  /// Deleted, because a number would silently convert to `true`. Set the seed with `seed`.
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Pipeline shuffle(Number) const = delete;

  /// Seeds the order and every random draw. The default is 0.
  [[nodiscard]] Pipeline seed(std::uint64_t seed) const;

  /// Sets the number of rows in each rank's batch, which is 1 by default. If `last` is not given it
  /// keeps its current value, which is `keep` by default.
  [[nodiscard]] Pipeline batch(std::int64_t size, std::optional<LastBatch> last = {}) const;

  /// Ends each epoch of a stream after this many batches, so that the stream may be endless.
  [[nodiscard]] Pipeline steps(std::int64_t steps) const;

  /// Sizes batches by a number of tokens instead of rows. `last` must be `keep` or `discard`.
  [[nodiscard]] Pipeline batch_tokens(TokenBudget budget, std::optional<LastBatch> last = {}) const;

  /// Makes each step's batches from pictures of similar aspect ratio. The rule for the last batch
  /// then applies to each group, and cannot be `rollover`.
  [[nodiscard]] Pipeline batch_shapes(BatchShapes shapes = {}) const;

  /// Sets what happens to bad samples. An epoch may have 100 of them over all ranks, or the
  /// fraction `max_error_rate` if that is more. If no rate is given it keeps its current value,
  /// which is 0.01 by default.
  [[nodiscard]] Pipeline on_error(OnError policy, std::optional<double> max_error_rate = {}) const;

  [[nodiscard]] Pipeline limits(const Limits& limits) const;

  bool operator==(const Pipeline& other) const;

  // There is no move, which would leave a pipeline empty. Copying is cheap.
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
