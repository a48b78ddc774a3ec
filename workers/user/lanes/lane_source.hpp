#pragma once

#include <map>
#include <memory>
#include <utility>

#include "data/sources/source.hpp"
#include "pipeline/plan/value_type.hpp"
#include "workers/user/lanes/lane.hpp"

namespace stoker {

/// A user's stream as a source. It draws the items that the loader asks for ahead of the tasks that
/// read them, and holds them until the loader lets go.
///
/// Before the first request, as while the data is listed, any item can be read by replay.
class LaneSource final : public Source {
 public:
  /// The stream has been opened. `packing` goes into the fingerprint. Throws PipelineError.
  LaneSource(std::unique_ptr<UserStream> stream, const std::string& name, const PipelineSpec& spec,
             std::optional<std::uint64_t> packing = {});

  /// Of the random numbers that a stream of this name is given.
  static Hash key(const PipelineSpec& spec, const std::string& name) {
    return Hash().add(spec.seed).add(name);
  }

  /// Takes what the worker that listed the stream has learned. It must come before `draw`.
  void prepare(const Index& index);
  [[nodiscard]] bool is_prepared() const { return declared_.has_value(); }

  /// Does what a request asks, or as much of it as takes a few milliseconds.
  LaneReport draw(const LaneRequest& request, double timeout, const std::function<void()>& alive);

  /// Shows that the worker is alive, while one item takes many draws.
  void beat() const { context_.alive(); }

  std::vector<std::uint8_t> list(const std::function<void()>& alive) override;
  void turn_to(const Index& index, std::int64_t sample, Place place) override;
  [[nodiscard]] const SampleType* sample_type(std::size_t column) const override {
    return &types_[column];
  }
  std::string file_of(const Index& index, std::int64_t sample) override;

 private:
  using Key = std::pair<std::int64_t, std::int64_t>;  ///< An epoch and a lane.

  Value open(const Index& index, std::int64_t sample, std::size_t column) override;
  void hint(const Index& /*index*/, std::int64_t /*sample*/, std::size_t /*column*/) override {}

  void take_demands(const LaneRequest& request);
  void draw_ahead(const LaneRequest& request);
  const Lane::Item& replay(std::int64_t sample);
  const Lane::Item& next_example();

  std::unique_ptr<UserStream> stream_;
  std::string where_;
  std::int64_t count_;  ///< Of the lanes, over all ranks.
  Lane::Context context_;
  std::optional<std::uint64_t> packing_;
  std::map<Key, Lane> lanes_;
  bool has_had_request_ = false;

  std::optional<Lane> example_;
  std::int64_t examples_ = 0;

  std::optional<std::vector<ValueType>> declared_;  ///< Once it is prepared.
  std::vector<std::string> declared_by_;
  const Lane::Item* item_ = nullptr;
  std::vector<SampleType> types_;  ///< Of `item_`.
};

}  // namespace stoker
