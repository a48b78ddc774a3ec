#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "pipeline/order/fixed_batcher.hpp"
#include "pipeline/plan/shape_groups.hpp"

namespace stoker {

/// Gives each step the samples of one group of `batch_shapes`, on all ranks.
///
/// A group's samples keep the sampler's order, and are cut into *turns* as a FixedBatcher cuts an
/// epoch into steps. Each turn has a key, the position of one of its samples, and the steps are the
/// turns of all groups in the order of their keys. So what comes next depends only on how many
/// samples each group has given. Those counts are the state, which suits any world size.
///
/// A cursor's `origin` names the counts at which the run entered the epoch, and the turns from
/// there with keys below its `frontier` have been taken. The first step of an epoch sorts all its
/// positions into groups, at four bytes each.
class ShapeBatcher final : public Batcher {
 public:
  struct Settings {
    FixedBatcher::Settings batching;  ///< For each group, whatever its `positions`.
    std::size_t groups = 1;
    bool shuffle = false;
    std::uint64_t seed = 0;

    /// The samples of each group in an epoch. Empty if that varies, as it does with weights.
    std::vector<std::int64_t> totals{};
  };

  static constexpr std::int64_t kMostPositions = UINT32_MAX;

  /// `groups` has the group of each sample, and must outlive this.
  ShapeBatcher(Sampler sampler, std::span<const GroupNumber> groups, Settings settings);

  [[nodiscard]] std::int64_t positions() const override { return sampler_.size(); }
  [[nodiscard]] std::int64_t most_rows() const override { return settings_.batching.batch_size; }
  [[nodiscard]] bool is_between_batches(Cursor cursor) const override {
    return cursor.position >= 0;
  }
  [[nodiscard]] Cursor start(std::int64_t epoch, Cursor /*known*/) const override {
    return {epoch, 0, 0};
  }
  [[nodiscard]] std::int64_t steps_left(Cursor cursor) const override;

  /// It looks no further than the next epoch.
  [[nodiscard]] std::optional<Cursor> settle(Cursor cursor) const override;

  [[nodiscard]] Cursor cursor_of(const State& state) const override;
  void complete(const Cursor& cursor, DeferredState& state) const override;
  [[nodiscard]] Step step(Cursor cursor) const override;

 private:
  using Counts = std::vector<std::int64_t>;    ///< By group.
  using Members = std::vector<std::uint32_t>;  ///< A group's positions, in order.
  using Epoch = std::shared_ptr<const std::vector<Members>>;

  [[nodiscard]] Epoch sorted(std::int64_t epoch) const;
  [[nodiscard]] Counts totals_in(std::int64_t epoch) const;
  [[nodiscard]] Counts taken_at(Cursor cursor) const;
  [[nodiscard]] FixedBatcher turns_of(std::int64_t total) const;
  [[nodiscard]] std::int64_t key_of(std::int64_t epoch, const Members& members,
                                    std::int64_t taken) const;
  [[nodiscard]] std::int64_t taken_below(Cursor cursor, const Members& members,
                                         std::int64_t origin) const;
  [[nodiscard]] Step turn(std::int64_t epoch, const Members& members, std::int64_t taken) const;
  [[nodiscard]] Replacement replacement_from(Epoch epoch, std::size_t group) const;

  Sampler sampler_;
  std::span<const GroupNumber> groups_;
  Settings settings_;

  mutable std::mutex mutex_;  ///< Guards the two below.
  mutable std::vector<Counts> origins_;
  mutable std::deque<std::pair<std::int64_t, Epoch>> recent_;

  mutable std::mutex sorting_;  ///< Held while an epoch is sorted, so that it is sorted once.
};

}  // namespace stoker
