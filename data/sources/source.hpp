#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>
#include "base/tensor/buffer.hpp"
#include "data/listings/listings.hpp"
#include "data/sources/value.hpp"
#include "pipeline/index/index.hpp"
#include "pipeline/order/sampler.hpp"
#include "pipeline/spec/pipeline_spec.hpp"

namespace stoker {

constexpr const char* kNoFileOfItsOwn =
    R"(the sample is not a file of its own, so it has no "__file__"; "__key__" has its name)";

/// What a pipeline takes from a source. A name is as the user gave it, so it may be a list of
/// alternatives, and the source may have no such column.
struct ColumnUse {
  /// The columns that fields read, or that a map or a filter names.
  std::vector<std::string> named;

  /// Whether a map or a filter reads every column.
  bool reads_all = false;

  /// The columns whose numbers or lengths the order needs for every sample.
  std::vector<std::string> ordered_by{};

  /// Whether the order needs every sample's label.
  bool needs_labels = false;

  /// Whether a field decodes pictures as their EXIF orientation turns them.
  bool turns_pictures = false;
};

/// One format of dataset: lists the samples, and reads one. It serves one thread and one index,
/// which another process may have listed.
///
/// Reading throws BadData or IoFault, whose message does not name the sample.
class Source {
 public:
  struct Located {
    std::size_t column = 0;
    Value value;
  };

  struct SampleType {
    DType dtype = DType::uint8;
    Shape shape{};
  };

  explicit Source(const Limits& limits = {}) : limits_(limits) {}
  virtual ~Source() = default;

  /// Lists the samples, and returns the bytes of an `Index` that has at least one. It calls `alive`
  /// often, and only on this thread, to show that it is not hung. Throws PipelineError.
  virtual std::vector<std::uint8_t> list(const std::function<void()>& alive) = 0;

  /// Called before a sample's columns are located, for a source that makes them all at once.
  virtual void turn_to(const Index& /*index*/, std::int64_t /*sample*/, Place /*place*/) {}

  /// The type of a located tensor, where it does not follow from the schema and the size.
  [[nodiscard]] virtual const SampleType* sample_type(std::size_t /*column*/) const {
    return nullptr;
  }

  virtual bool has(const Index& /*index*/, std::int64_t /*sample*/, std::size_t /*column*/) {
    return true;
  }

  /// The first of `columns` that this sample has, ready to be read into any memory. Several
  /// columns of one sample may be located before any is read. If the sample has none of them,
  /// the BadData lists those that it has.
  Located locate(const Index& index, std::int64_t sample, std::span<const std::size_t> columns);

  /// The same for a caller that reads only a slice, so `limits.sample_bytes` does not apply.
  Value locate_for_slice(const Index& index, std::int64_t sample, std::size_t column);

  /// A sample's values as they are stored, neither read nor parsed yet. By default, its columns.
  virtual std::vector<Value> stored_values(const Index& index, std::int64_t sample);

  /// The path of a sample's first column that is a file of its own. Throws UserFault if none is.
  virtual std::string file_of(const Index& index, std::int64_t sample);

  /// `alive` is called often while a read takes long for a good reason, such as making a lost copy
  /// in the cache again.
  void show_life_with(std::function<void()> alive) { alive_ = std::move(alive); }

  /// Hints that a read is coming. This costs a few system calls, so it does not pay for small rows
  /// that are in the page cache. It ignores read errors, and leaves located values valid.
  void prefetch(const Index& index, std::int64_t sample, std::size_t column);

  /// Called first if the source is a pipeline's. Its index then need serve no other use.
  void prepare(ColumnUse use) { use_ = std::move(use); }

  Listings& listings() { return listings_; }
  [[nodiscard]] const Listings& listings() const { return listings_; }

 protected:
  /// Called only for a column that the sample has.
  virtual Value open(const Index& index, std::int64_t sample, std::size_t column) = 0;

  /// Does the work of `prefetch`. Override it if `has` or `open` reads the sample.
  virtual void hint(const Index& index, std::int64_t sample, std::size_t column) {
    if (has(index, sample, column)) open(index, sample, column).prefetch();
  }

  /// Throws BadData past `limits.sample_bytes`.
  void require_within_limit(std::uint64_t bytes) const;

  std::vector<std::uint8_t> list_again() { return list(alive_); }

  void show_life() const { alive_(); }

  [[nodiscard]] const Limits& limits() const { return limits_; }
  [[nodiscard]] const ColumnUse& column_use() const { return use_; }

  /// Finishes an index that is made anew at every start. See `Listings::share`.
  [[nodiscard]] std::vector<std::uint8_t> share(const IndexBuilder& index, const Catalog& catalog,
                                                const std::function<void()>& alive) const;

  /// Does the work of `add_excerpts` once, for an index that is to be kept. All that its samples
  /// are read from must be in `files`, which has one for each group.
  void keep_excerpts(IndexParts& parts, const std::vector<DataFile>& files,
                     const Advance& advance) const;

 private:
  friend std::unique_ptr<Source> open_source(const SourceSpec& spec, const Limits& limits);

  [[nodiscard]] std::vector<std::uint8_t> recipe() const;

  std::optional<SourceSpec> opened_from_;
  ColumnUse use_;
  Listings listings_;
  Limits limits_;
  std::function<void()> alive_ = [] {};
};

/// The type of a tensor of `stored` bytes that was just located in column `number`. Throws BadData.
Source::SampleType stored_type(const Source& source, const Column& column, std::size_t number,
                               std::size_t stored);

/// Opens a built-in source, and touches no file. The source gets its URLs without their secrets.
std::unique_ptr<Source> open_source(const SourceSpec& spec, const Limits& limits);

/// Opens and prepares a source like the one whose `Listings::Settings::recipe` gave these bytes.
std::unique_ptr<Source> open_by_recipe(Bytes recipe);

/// Adds to the content digest of `index`, which a built-in source listed: for up to 1,024 evenly
/// spread samples, the size of each stored value and 4 KiB from its middle. Throws PipelineError.
void add_excerpts(const SourceSpec& spec, std::vector<std::uint8_t>& index,
                  const std::function<void()>& alive);

}  // namespace stoker
