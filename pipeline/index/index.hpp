#pragma once

// The index: what listing a source found, as one flat block that every process maps. Its large
// arrays may lie outside that block, in a file that all loaders on a machine share.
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
#include "base/system/spill.hpp"
#include "pipeline/index/catalog.hpp"
#include "pipeline/index/index_array.hpp"
#include "pipeline/index/index_parts.hpp"

namespace stoker {

/// A sample that every stream has: any one of its good items, read only to learn its types.
constexpr std::int64_t kExampleItem = INT64_MAX;

/// The bytes of a stream's index. Its fingerprint covers only the name.
std::vector<std::uint8_t> list_stream(const std::string& name, Schema schema, std::int64_t lanes);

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

  /// Holds `inner` for a source that makes samples of its own from that one's.
  void hold(const Index& inner);

  /// The samples are those of each of these indexes in turn, and each part is a group.
  void join(const std::vector<std::string>& names, std::span<const Bytes> parts);

  // These take a vector or a `Spill` with one item for each sample.

  /// Gives numbered samples their numbers. Without this they count from 0 in each group.
  template <class Items = std::vector<std::uint64_t>>
  void set_numbers(Items numbers) {
    set<std::uint64_t>(IndexParts::kNumbers, std::move(numbers));
  }
  /// Gives numbered samples their labels. Named samples get theirs from `add`.
  template <class Items = std::vector<std::int32_t>>
  void set_labels(Items labels) {
    if (fingerprint_labels(labels)) set<std::int32_t>(IndexParts::kLabels, std::move(labels));
  }
  template <class Items = std::vector<double>>
  void set_values(std::size_t column, Items values) {
    set<double>(IndexParts::values_of(column), std::move(values));
  }
  template <class Items = std::vector<std::int32_t>>
  void set_lengths(std::size_t column, Items lengths) {
    set<std::int32_t>(IndexParts::lengths_of(column), std::move(lengths));
  }

  // An index that wraps all the samples of another can use that one's arrays without a copy.

  void keep_labels() { keep(IndexParts::kLabels, IndexParts::kLabels); }
  void keep_values(std::size_t column, std::size_t from) {
    keep(IndexParts::values_of(column), IndexParts::values_of(from));
  }
  void keep_lengths(std::size_t column, std::size_t from) {
    keep(IndexParts::lengths_of(column), IndexParts::lengths_of(from));
  }

  /// Stores a vector, a string or a `Spill` that the source needs for reading, such as offsets. The
  /// source picks a small number for `table`, and gets the items back from `Index::items`.
  template <class Items>
  void set_table(std::size_t table, Items items) {
    tables_[table] = IndexPart::of(std::move(items));
  }

  /// A source adds to the hashes that become `Index::Digests`. Saved states hold the first two, so
  /// what a source adds to those for given data must never change.
  Hash& fingerprint() { return fingerprint_; }
  Hash& content() { return content_; }
  Hash& versions() { return versions_; }

  [[nodiscard]] std::size_t size() const { return size_; }

  /// No sample may be added after either of these.
  [[nodiscard]] IndexParts parts(const Catalog& catalog) const;
  [[nodiscard]] std::vector<std::uint8_t> finish(const Catalog& catalog) const {
    return parts(catalog).pack();
  }

 private:
  struct Named {
    Spill<char> names;
    Spill<std::uint64_t> name_ends;
    Spill<std::int32_t> labels;
  };

  template <class T, class Items>
  void set(std::size_t array, Items items) {
    static_assert(std::is_same_v<typename Items::value_type, T>);
    arrays_[array] = IndexPart::of(std::move(items));
  }
  void keep(std::size_t array, std::size_t from) {
    arrays_[array] = {.home = IndexPart::Home::inner, .at = from};
  }

  /// Returns false if no sample has a label.
  bool fingerprint_labels(std::span<const std::int32_t> labels);

  std::size_t size_ = 0;
  std::vector<std::string> groups_;
  std::vector<std::int64_t> group_starts_;
  std::shared_ptr<Named> named_ = std::make_shared<Named>();
  std::map<std::size_t, IndexPart> arrays_;
  std::map<std::size_t, IndexPart> tables_;
  Hash fingerprint_;
  Hash content_;
  Hash versions_;
};

/// Reads an index in place. The bytes must outlive it. A `sample` is in [0, size()).
///
/// Whatever reads an array may throw IoFault, if that lies in a file which is damaged and cannot be
/// made again. A function that returns a whole array reads all of it the first time.
class Index {
 public:
  static constexpr std::int32_t kNoLabel = -1;

  using Digests = IndexDigests;

  /// Throws WorkerError if the bytes are not an index. Without `open`, only what is known about the
  /// source as a whole is sure to be there; to read samples, use `open_index`.
  explicit Index(Bytes bytes, const OpenIndexFile& open = {});

  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] const Catalog& catalog() const { return catalog_; }

  [[nodiscard]] const Digests& digests() const { return digests_; }
  [[nodiscard]] std::uint64_t fingerprint() const { return digests_.fingerprint; }
  [[nodiscard]] std::uint64_t content() const { return digests_.content; }

  /// The bytes in the files of this index and of any inside it.
  [[nodiscard]] std::uint64_t file_bytes() const;

  [[nodiscard]] std::string key(std::int64_t sample) const;
  [[nodiscard]] std::string location(std::int64_t sample) const;
  [[nodiscard]] std::size_t group(std::int64_t sample) const;
  [[nodiscard]] std::size_t groups() const { return groups_.size(); }
  [[nodiscard]] const std::string& group_name(std::size_t group) const { return groups_.at(group); }
  [[nodiscard]] std::int64_t group_start(std::size_t group) const {
    return group < groups() ? group_starts_[group] : size_;
  }

  /// In a mixture, each group is a part with an index of its own. That is opened when it is asked
  /// for, which may throw IoFault.
  [[nodiscard]] bool has_parts() const { return parts_ != nullptr; }
  [[nodiscard]] std::shared_ptr<const Index> part(std::size_t group) const;

  [[nodiscard]] bool has_inner() const { return inner_ != nullptr; }

  /// In a source around a source: that one's index, and the number that a sample has there.
  [[nodiscard]] const Index& inner() const { return *inner_; }
  [[nodiscard]] std::int64_t inner_sample(std::int64_t sample) const {
    const auto members = array<std::int64_t>(IndexParts::kMembers);
    return members.empty() ? sample : members[to_size(sample)];
  }

  [[nodiscard]] bool has_labels() const { return arrays_[IndexParts::kLabels].size() > 0; }

  /// Every sample's label, which may be kNoLabel, or an empty span if the source has no labels.
  /// Labels are indices into `catalog().classes`, unless that is empty.
  [[nodiscard]] std::span<const std::int32_t> labels() const {
    return array<std::int32_t>(IndexParts::kLabels).all();
  }
  [[nodiscard]] std::int32_t label(std::int64_t sample) const {
    return has_labels() ? array<std::int32_t>(IndexParts::kLabels)[to_size(sample)] : kNoLabel;
  }

  /// A scalar column's value in every sample (NaN where it is missing or bad), or none if listing
  /// did not read them.
  [[nodiscard]] std::span<const double> values(std::size_t column) const {
    return array<double>(IndexParts::values_of(column)).all();
  }

  /// Every sample's first extent, in a column where that varies. Empty if they are not known.
  [[nodiscard]] std::span<const std::int32_t> lengths(std::size_t column) const {
    return lengths_in(column).all();
  }

  /// The same, read only as far as it is used.
  [[nodiscard]] IndexArray<std::int32_t> lengths_in(std::size_t column) const {
    return array<std::int32_t>(IndexParts::lengths_of(column));
  }

  /// Whether `length` may be called for a column.
  [[nodiscard]] bool has_lengths(std::size_t column) const {
    const Column& found = catalog_.schema[column];
    return found.varies() ? !lengths_in(column).empty() : found.shape.rank > 0;
  }
  /// A tensor's first extent. Where that varies, it is 0 in a sample that is missing or bad.
  [[nodiscard]] std::int32_t length(std::int64_t sample, std::size_t column) const {
    const Column& found = catalog_.schema[column];
    return found.varies() ? lengths_in(column)[to_size(sample)] : found.shape.extents[0];
  }

  /// The items that `IndexBuilder::set_table` was given, or none.
  template <class T>
  [[nodiscard]] IndexArray<T> items(std::size_t table) const {
    // The last array is an empty one.
    return array<T>(std::min(first_table_ + table, arrays_.size() - 1));
  }

  /// All of them at once. For a table with an item for each sample, `items` starts sooner.
  template <class T>
  [[nodiscard]] std::span<const T> table(std::size_t table) const {
    return items<T>(table).all();
  }

  /// The bytes that `add_user_op_types` was given, or an empty span.
  [[nodiscard]] Bytes user_op_types() const { return user_op_types_; }

 private:
  friend class IndexBuilder;
  class Parts;

  template <class T>
  [[nodiscard]] IndexArray<T> array(std::size_t number) const {
    return IndexArray<T>(arrays_[number]);
  }

  Bytes bytes_;
  std::int64_t size_ = 0;
  Digests digests_;
  Catalog catalog_;
  std::vector<std::string> groups_;
  std::span<const std::int64_t> group_starts_;
  std::shared_ptr<const IndexFile> file_;
  std::shared_ptr<const Index> inner_;
  std::shared_ptr<const Parts> parts_;
  std::vector<IndexBytes> arrays_;
  std::size_t first_table_ = 0;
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
