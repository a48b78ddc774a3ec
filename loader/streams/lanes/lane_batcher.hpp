#pragma once

#include <memory>

#include "loader/streams/lanes/lane_ledger.hpp"
#include "pipeline/index/index.hpp"
#include "pipeline/order/stream/lane_grid.hpp"
#include "pipeline/order/stream/stream_batcher.hpp"
#include "stoker/options.hpp"

namespace stoker {

/// Plans steps from what the ledger knows of the lanes. A step depends only on the lanes' lengths,
/// never on how far they have been drawn.
///
/// One rank passes over the positions of lanes that have ended. Several cannot, since none knows
/// the others' lanes, so each step covers a fixed number of positions, and an empty one is an error
/// or a padding row.
class LaneBatcher final : public StreamBatcher {
 public:
  /// Throws PipelineError if the ranks could not share the lanes, or end together.
  LaneBatcher(const PipelineSpec& spec, const Index& index, const Shard& shard,
              std::shared_ptr<const LaneLedger> ledger);

  void admit(const State& state) const override;
  [[nodiscard]] bool is_known(Cursor cursor) const override;
  [[nodiscard]] Step step(Cursor cursor) const override;

  /// The first of a lane's items that a step from this cursor on may take.
  [[nodiscard]] std::int64_t first_needed(Cursor cursor, std::int64_t lane) const;

  /// How many items each lane should have for so many steps from this cursor.
  [[nodiscard]] std::int64_t items_for(Cursor cursor, std::int64_t steps_ahead) const;

 private:
  struct Turn {
    const LaneAccount* lane;
    std::int64_t number;
  };

  /// The positions that one step covers.
  struct Walk {
    std::vector<Turn> turns{};     ///< Those that have an item.
    std::optional<Turn> failed{};  ///< The walk stopped here.
    std::optional<Turn> empty{};   ///< The first that has none, with several ranks.
    bool is_last = false;          ///< The lanes have no batch after it.
  };

  enum class Fate : std::uint8_t { unknown, item, empty, failure };

  [[nodiscard]] Fate fate_of(Turn turn) const;
  [[nodiscard]] bool is_past_steps(Cursor cursor) const;

  [[nodiscard]] std::int64_t rows_to_look_ahead(Cursor cursor) const;

  /// Nothing if too little has been drawn.
  [[nodiscard]] std::optional<Walk> walk(Cursor cursor) const;
  [[nodiscard]] std::exception_ptr failure_of(Cursor cursor, const Walk& walk) const;
  void fill_up(Step& step) const;
  [[nodiscard]] std::string snapshots_at(Cursor cursor) const;

  const Index& index_;
  std::int64_t lanes_;
  std::int64_t world_;
  LastBatch last_batch_;
  WindowShuffle shuffle_;
  std::shared_ptr<const LaneLedger> ledger_;
};

}  // namespace stoker
