#include "workers/user/user_source.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/system/faults.hpp"
#include "stoker/errors.hpp"
#include "workers/user/user_calls.hpp"
#include "workers/user/user_listing.hpp"

namespace stoker {
namespace {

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
    for (const auto& [column, declared] : ask(where_, [&] { return source_->columns(); })) {
      const std::string where = fmt::format("{}: the column \"{}\"", where_, column);
      if (std::ranges::count(schema_, column, &Column::name) > 0) {
        throw PipelineError(where + " is there twice");
      }
      const ValueType type = declared_type(declared, where);
      schema_.push_back(column_of(column, type));
      declared_.push_back({type, fmt::format("columns(), for \"{}\",", column)});
    }
  }

  std::vector<std::uint8_t> list(const std::function<void()>& alive) override {
    return list_user_source(*source_, name_, schema_, where_, alive);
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

std::unique_ptr<Source> adapt(std::unique_ptr<UserSource> source, const std::string& name,
                              const PipelineSpec& spec) {
  return std::make_unique<AdaptedSource>(std::move(source), name, spec);
}

}  // namespace stoker
