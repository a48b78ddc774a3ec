#pragma once

// The index: what listing a source found, as one flat block that every process maps.
//
// Samples come in groups (a folder, or a shard). A sample's key is its group's name followed by its
// own name or number. Arrays with an item for every sample are stored only if the source sets them,
// so the index of a billion numbered rows takes a few hundred bytes.

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/math/random.hpp"
#include "base/tensor/buffer.hpp"
#include "base/tensor/packing.hpp"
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

/// What is known about a source as a whole.
struct Catalog {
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

/// A sample that every stream has: any one of its good items, read only to learn its types.
constexpr std::int64_t kExampleItem = INT64_MAX;

/// The bytes of a stream's index. Its fingerprint covers only the name.
std::vector<std::uint8_t> list_stream(const std::string& name, Schema schema, std::int64_t lanes);

/// Logs the notes. Throws PipelineError if there are refusals.
void admit(const Catalog& catalog);

class Index;

/// A source names all its samples with `add`, or numbers them all with `add_numbered`, or takes
/// them all from another with `wrap`.
class IndexBuilder {
 public:
  /// The samples added from now on are in this group.
  void begin_group(std::string group);

  /// `label` is `Index::kNoLabel` where it is not known.
  void add(std::string_view name, std::int32_t label);
  void add_numbered(std::uint64_t count);

  /// The samples are these of `inner`, or by default all of them, and keep their keys. The bytes of
  /// `inner` must outlive the builder.
  void wrap(const Index& inner, std::optional<std::vector<std::int64_t>> members = {});

  // These take one item for each sample.

  /// Gives numbered samples their numbers. Without this they count from 0 in each group.
  void set_numbers(std::vector<std::uint64_t> numbers) { numbers_ = std::move(numbers); }
  /// Gives numbered samples their labels. Named samples get theirs from `add`.
  void set_labels(std::vector<std::int32_t> labels);
  void set_values(std::size_t column, std::vector<double> values);
  void set_lengths(std::size_t column, std::vector<std::int32_t> lengths);

  /// Stores a vector or string that the source needs for reading, such as offsets. The source picks
  /// a small number for `table`, and gets the items back from `Index::table`.
  template <class Items>
  void set_table(std::size_t table, Items items) {
    const auto owner = std::make_shared<const Items>(std::move(items));
    if (table >= tables_.size()) tables_.resize(table + 1);
    tables_[table] = {owner, bytes_of(*owner)};
  }

  /// A source adds to the hashes that become `Index::Digests`. Saved states hold the first two, so
  /// what a source adds to those for given data must never change.
  Hash& fingerprint() { return fingerprint_; }
  Hash& content() { return content_; }
  Hash& versions() { return versions_; }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::vector<std::uint8_t> finish(const Catalog& catalog) const;

 private:
  struct Table {
    std::shared_ptr<const void> owner;
    Bytes bytes;
  };

  std::size_t size_ = 0;
  std::vector<std::string> groups_;
  std::vector<std::int64_t> group_starts_;
  std::string names_;
  std::vector<std::uint64_t> name_ends_;
  std::vector<std::uint64_t> numbers_;
  std::vector<std::int32_t> labels_;
  std::map<std::size_t, std::vector<double>> values_;
  std::map<std::size_t, std::vector<std::int32_t>> lengths_;
  std::vector<Table> tables_;
  Bytes inner_;
  std::vector<std::int64_t> members_;
  Hash fingerprint_;
  Hash content_;
  Hash versions_;
};

/// Reads an index in place. The bytes must outlive it. A `sample` is in [0, size()).
class Index {
 public:
  static constexpr std::int32_t kNoLabel = -1;

  /// Hashes and times that detect whether the data has changed.
  struct Digests {
    /// Covers the samples' names (or else their counts) and labels, in order. Sources add the names
    /// of shards, or the cells of a manifest that names no files.
    std::uint64_t fingerprint = 0;

    /// Covers what the fingerprint leaves out: other columns, sizes, and excerpts of the bytes.
    std::uint64_t content = 0;

    /// Covers the files' sizes and times, so unlike the other two it differs for a copy of the
    /// data.
    std::uint64_t versions = 0;

    /// When the data was listed, in nanoseconds since 1970.
    std::int64_t listed = 0;

    /// The latest `StoredFile::written` among the files that excerpts were read from.
    std::int64_t last_written = 0;
  };

  /// Throws WorkerError if the bytes are not an index.
  explicit Index(Bytes bytes);

  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] const Catalog& catalog() const { return catalog_; }

  [[nodiscard]] const Digests& digests() const { return digests_; }
  [[nodiscard]] std::uint64_t fingerprint() const { return digests_.fingerprint; }
  [[nodiscard]] std::uint64_t content() const { return digests_.content; }

  [[nodiscard]] std::string key(std::int64_t sample) const;
  [[nodiscard]] std::string location(std::int64_t sample) const {
    return catalog_.root + key(sample);
  }
  [[nodiscard]] std::size_t group(std::int64_t sample) const;

  /// In a source around a source: that one's index, and the number that a sample has there.
  [[nodiscard]] const Index& inner() const { return *inner_; }
  [[nodiscard]] std::int64_t inner_sample(std::int64_t sample) const {
    return members_.empty() ? sample : members_[to_size(sample)];
  }

  /// Every sample's label, which may be kNoLabel, or an empty span if the source has no labels.
  /// Labels are indices into `catalog().classes`, unless that is empty.
  [[nodiscard]] std::span<const std::int32_t> labels() const { return labels_; }
  [[nodiscard]] std::int32_t label(std::int64_t sample) const {
    return labels_.empty() ? kNoLabel : labels_[to_size(sample)];
  }

  /// A scalar column's value in every sample (NaN where it is missing or bad), or none if listing
  /// did not read them.
  [[nodiscard]] std::span<const double> values(std::size_t column) const { return values_[column]; }

  /// Every sample's first extent, in a column where that varies. Empty if they are not known.
  [[nodiscard]] std::span<const std::int32_t> lengths(std::size_t column) const {
    return lengths_[column];
  }

  /// Whether `length` may be called for a column.
  [[nodiscard]] bool has_lengths(std::size_t column) const {
    const Column& found = catalog_.schema[column];
    return found.varies() ? !lengths_[column].empty() : found.shape.rank > 0;
  }
  /// A tensor's first extent. Where that varies, it is 0 in a sample that is missing or bad.
  [[nodiscard]] std::int32_t length(std::int64_t sample, std::size_t column) const {
    const Column& found = catalog_.schema[column];
    return found.varies() ? lengths_[column][to_size(sample)] : found.shape.extents[0];
  }

  /// The items that `IndexBuilder::set_table` was given, or an empty span.
  template <class T>
  [[nodiscard]] std::span<const T> table(std::size_t table) const {
    return items_of<T>(table < tables_.size() ? tables_[table] : Bytes());
  }

  /// The bytes that `add_user_op_types` was given, or an empty span.
  [[nodiscard]] Bytes user_op_types() const { return user_op_types_; }

 private:
  friend class IndexBuilder;

  Bytes bytes_;
  std::int64_t size_ = 0;
  Digests digests_;
  Catalog catalog_;
  std::vector<std::string> groups_;
  std::span<const std::int64_t> group_starts_;
  std::string_view names_;
  std::span<const std::uint64_t> name_ends_;
  std::span<const std::uint64_t> numbers_;
  std::span<const std::int32_t> labels_;
  std::vector<std::span<const double>> values_;
  std::vector<std::span<const std::int32_t>> lengths_;
  std::vector<Bytes> tables_;
  std::shared_ptr<const Index> inner_;
  std::span<const std::int64_t> members_;
  Bytes user_op_types_;
};

/// Every sample's value in a column of numbers that the order depends on, such as weights. Throws a
/// PipelineError about `key`, the pipeline's key that named the column.
std::span<const double> require_values(const Index& index, std::string_view key,
                                       std::string_view name);

/// Replaces the digests in the bytes of an index.
void set_digests(std::vector<std::uint8_t>& index, const Index::Digests& digests);

/// Appends the result types of the user's own ops. Only a worker can work them out, since that code
/// is not in the loader's process.
void add_user_op_types(std::vector<std::uint8_t>& index, Bytes user_op_types);

}  // namespace stoker
