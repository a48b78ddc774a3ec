#include "workers/user/user_source.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/system/faults.hpp"
#include "stoker/errors.hpp"
#include "workers/user/user_calls.hpp"

namespace stoker {
namespace {

constexpr std::int64_t kMostSamples = std::int64_t{1} << 48;
constexpr std::int64_t kMostClasses = std::int64_t{1} << 24;

/// Makes the index of a user's source from what it says about its samples without reading them.
/// Throws PipelineError about `where`.
class Listing {
 public:
  Listing(UserSource& source, const std::string& where, const std::function<void()>& alive)
      : source_(source),
        where_(where),
        alive_(alive),
        size_(ask(where, [&] { return source.size(); })) {
    if (size_ >= 1 && size_ <= kMostSamples) return;
    throw PipelineError(
        fmt::format("{}: size() is {}, and must be from 1 to {}", where, size_, kMostSamples));
  }

  std::vector<std::uint8_t> finish(const std::string& name, const Schema& schema) {
    const Catalog catalog{schema, ask(where_, [&] { return source_.classes(); }), name + " ", {}};
    index_.fingerprint().add(name);
    add_samples();
    add_labels(catalog.classes.empty() ? kMostClasses : std::ssize(catalog.classes));
    for (std::size_t number = 0; number < schema.size(); ++number) {
      const Column& column = schema[number];
      if (column.varies()) add_lengths(number, column.name);
      if (column.kind == Column::Kind::tensor && column.shape.rank == 0) {
        add_numbers(number, column.name);
      }
    }
    return index_.finish(catalog);
  }

 private:
  /// Calls `take(question(sample))` for every sample. Returns false if sample 0 has no answer.
  template <class Question, class Take>
  bool survey(std::string_view what, const Question& question, const Take& take) {
    for (std::int64_t sample = 0; sample < size_; ++sample) {
      alive_();
      try {
        const auto answer = question(sample);
        if (!answer && sample == 0) return false;
        if (!answer) throw Error("there is none, though sample 0 has one");
        take(*answer);
      } catch (...) {
        rethrow_as_refusal(fmt::format("{}: the {} of sample {}", where_, what, sample));
      }
    }
    return true;
  }

  static std::int32_t below(std::int64_t limit, std::int64_t value) {
    if (value >= 0 && value < limit) return static_cast<std::int32_t>(value);
    throw Error(fmt::format("expected a number from 0 to {}, found {}", limit - 1, value));
  }

  void add_samples() {
    bool begun = false;
    const auto add = [&](const std::string& key) {
      if (!std::exchange(begun, true)) index_.begin_group("");
      index_.add(key, Index::kNoLabel);
    };
    if (survey("key", [&](std::int64_t sample) { return source_.key(sample); }, add)) return;
    index_.begin_group("sample ");
    index_.add_numbered(to_size(size_));
  }

  void add_labels(std::int64_t classes) {
    std::vector<std::int32_t> labels;
    survey(
        "label", [&](std::int64_t sample) { return source_.label(sample); },
        [&](std::int64_t label) { labels.push_back(below(classes, label)); });
    index_.set_labels(std::move(labels));
  }

  void add_lengths(std::size_t column, std::string_view name) {
    std::vector<std::int32_t> lengths;
    survey(
        "length", [&](std::int64_t sample) { return source_.length(sample, name); },
        [&](std::int64_t length) { lengths.push_back(below(INT32_MAX, length)); });
    index_.set_lengths(column, std::move(lengths));
  }

  void add_numbers(std::size_t column, std::string_view name) {
    std::vector<double> numbers;
    survey(
        "number", [&](std::int64_t sample) { return source_.number(sample, name); },
        [&](double number) { numbers.push_back(number); });
    index_.set_values(column, std::move(numbers));
  }

  UserSource& source_;
  const std::string& where_;
  const std::function<void()>& alive_;
  std::int64_t size_;
  IndexBuilder index_;
};

Column column_of(const std::string& name, const ValueType& type) {
  using Kind = Column::Kind;
  if (!type.is_tensor) return {name};
  if (!type.dtype) return {name, Kind::any_tensor};
  if (!type.shape) return {name, Kind::any_shape, *type.dtype};
  return {name, Kind::tensor, *type.dtype, *type.shape};
}

class AdaptedSource final : public Source {
 public:
  AdaptedSource(std::unique_ptr<UserSource> source, const std::string& name,
                const PipelineSpec& spec)
      : Source(spec.limits),
        source_(std::move(source)),
        name_(name),
        where_(fmt::format("source ({})", name)),
        key_(Hash().add(spec.seed).add(name)) {
    schema_ = schema_of(ask(where_, [&] { return source_->columns(); }), where_);
    for (const Column& column : schema_) {
      declared_.push_back(
          {ValueType::of(column), fmt::format("columns(), for \"{}\",", column.name)});
    }
  }

  std::vector<std::uint8_t> list(const std::function<void()>& alive) override {
    return Listing(*source_, where_, alive).finish(name_, schema_);
  }

  // With the index in the key, a sample that replaces a bad one does not repeat its draws.
  void turn_to(const Index& index, std::int64_t sample, Place place) override {
    if (!agrees_) require_agreement(index);
    Random random(Hash(key_).add(to_size(sample)).value(), place.epoch, place.position);
    sample_.clear();
    try {
      sample_ = source_->read(sample, random);
    } catch (...) {
      rethrow_as_fault(name_);
    }
    if (sample_.size() != schema_.size()) {
      throw UserFault(fmt::format("{}: columns() has {} columns, and read() returned {}", name_,
                                  schema_.size(), sample_.size()));
    }
    for (std::size_t column = 0; column < schema_.size(); ++column) check(index, sample, column);
  }

  [[nodiscard]] const SampleType* sample_type(std::size_t column) const override {
    return &declared_[column].sample_type;
  }

  std::string file_of(const Index& /*index*/, std::int64_t /*sample*/) override {
    throw UserFault(kNoFileOfItsOwn);
  }

 private:
  struct Declared {
    ValueType type;
    std::string by;
    SampleType sample_type{};  ///< Of the current sample.
  };

  // Each worker opens the data for itself, and one that replaces another may do so hours later.
  void require_agreement(const Index& index) {
    std::int64_t size = 0;
    try {
      size = source_->size();
    } catch (...) {
      rethrow_as_fault(name_);
    }
    if (size != index.size()) {
      throw UserFault(
          fmt::format("{}: size() is {} in this worker, and was {} when the loader was "
                      "made; its data must not change while a loader runs",
                      name_, size, index.size()));
    }
    if (!std::ranges::equal(index.catalog().schema, schema_, {}, &Column::name, &Column::name)) {
      throw UserFault(name_ + ": its columns differ from worker to worker");
    }
    agrees_ = true;
  }

  // The order and the memory of batches were planned from the types and the lengths.
  void check(const Index& index, std::int64_t sample, std::size_t column) {
    Declared& declared = declared_[column];
    const auto [dtype, shape] = returned_type(sample_[column], declared.type, name_, declared.by);
    declared.sample_type = {dtype, shape};
    if (!index.has_lengths(column) || index.length(sample, column) == shape.extents[0]) return;
    throw UserFault(fmt::format("{}: it returned a length of {}, and length(), for \"{}\", says {}",
                                name_, shape.extents[0], schema_[column].name,
                                index.length(sample, column)));
  }

  Value open(const Index& /*index*/, std::int64_t /*sample*/, std::size_t column) override {
    return Value(sample_[column].bytes());
  }

  void hint(const Index& /*index*/, std::int64_t /*sample*/, std::size_t /*column*/) override {}

  std::unique_ptr<UserSource> source_;
  std::string name_;
  std::string where_;
  Hash key_;
  Schema schema_;
  std::vector<Declared> declared_;
  Sample sample_;
  bool agrees_ = false;
};

}  // namespace

Schema schema_of(const Columns& columns, std::string_view where) {
  Schema schema;
  for (const auto& [name, declared] : columns) {
    const std::string column = fmt::format("{}: the column \"{}\"", where, name);
    if (std::ranges::count(schema, name, &Column::name) > 0) {
      throw PipelineError(column + " is there twice");
    }
    schema.push_back(column_of(name, declared_type(declared, column)));
  }
  return schema;
}

std::unique_ptr<Source> adapt(std::unique_ptr<UserSource> source, const std::string& name,
                              const PipelineSpec& spec) {
  return std::make_unique<AdaptedSource>(std::move(source), name, spec);
}

}  // namespace stoker
