#include "loader/streams/lanes/lane_supply.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/system/log.hpp"
#include "loader/streams/lanes/lane_batcher.hpp"
#include "loader/streams/lanes/lane_snapshots.hpp"
#include "stoker/errors.hpp"
#include "workers/pool/lane_keeper.hpp"

namespace stoker {
namespace {

// Lanes are drawn for up to `kMostStepsAhead`, in portions of `kStepsInRequest`. Every batch needs
// every worker, so if those were equal, all workers would wait for the slowest in each round.
constexpr std::int64_t kMostStepsAhead = 6;
constexpr std::int64_t kStepsInRequest = 2;

/// Turning to a lane has a cost, so with small batches a portion has about this many more items.
constexpr std::int64_t kFurtherTurns = 8;

/// It has no threads, clocks or system calls.
class LaneSupply final : public Supply, LaneKeeper {
 public:
  explicit LaneSupply(const Context& context)
      : feed_(context.feed),
        wake_(context.wake),
        lanes_(context.index.catalog().lanes),
        shard_(context.options.shard),
        batcher_(std::make_shared<LaneBatcher>(context.spec, context.index, shard_, ledger_)),
        workers_(to_size(std::min<std::int64_t>(feed_.size().workers, own_lanes()))),
        further_steps_(kFurtherTurns * own_lanes() / context.spec.batch_size),
        portion_(((kStepsInRequest + further_steps_) * context.spec.batch_size / own_lanes()) + 1) {
    feed_.keep_lanes(this);
    seek({}, "");
  }

  LaneSupply(const LaneSupply&) = delete;
  LaneSupply& operator=(const LaneSupply&) = delete;
  ~LaneSupply() override { feed_.keep_lanes(nullptr); }

  [[nodiscard]] std::shared_ptr<const Batcher> batcher() const override { return batcher_; }

  void seek(Cursor cursor, const std::string& snapshots) override {
    ledger_->clear();
    for (Worker& worker : workers_) worker.awaits_report = false;
    std::vector<LaneAccount>& accounts = open(cursor.epoch);
    for (SnapshotEntry& entry : read_snapshots(snapshots)) {
      if (entry.epoch != cursor.epoch || !is_own(entry.lane) ||
          entry.snapshot.item > batcher_->first_needed(cursor, entry.lane)) {
        continue;
      }
      accounts[place_of(entry.lane)].take(
          {.drawn = entry.snapshot.item, .snapshots = {entry.snapshot}});
    }
    move_to(cursor, cursor);
  }

  void follow(Cursor undelivered, Cursor unopened) override {
    undelivered_ = undelivered;
    if (unopened != unopened_) move_to(undelivered, unopened);
  }

  [[nodiscard]] std::vector<Task> assign(Task task) const override {
    std::vector<Task> parts(workers_.size());
    for (const TaskRow& row : task.rows) {
      const std::size_t place = row.index == kExampleItem ? 0 : place_of(row.index % lanes_);
      parts[place % parts.size()].rows.push_back(row);
    }
    for (std::size_t worker = 0; worker < parts.size(); ++worker) {
      parts[worker].batch_id = task.batch_id;
      parts[worker].handoff = task.handoff;
      parts[worker].worker = static_cast<int>(worker);
    }
    std::erase_if(parts, [](const Task& part) { return part.rows.empty(); });
    return parts;
  }

 private:
  struct Worker {
    bool awaits_report = false;  ///< False too if the request was made before the last seek.
  };

  [[nodiscard]] std::int64_t own_lanes() const { return lanes_ / shard_.world; }
  [[nodiscard]] bool is_own(std::int64_t lane) const {
    return lane >= 0 && lane < lanes_ && lane % shard_.world == shard_.rank;
  }
  /// Among this rank's lanes.
  [[nodiscard]] std::size_t place_of(std::int64_t lane) const {
    return to_size(lane / shard_.world);
  }

  std::vector<LaneAccount>& open(std::int64_t epoch) {
    std::vector<LaneAccount>& accounts = (*ledger_)[epoch];
    while (std::ssize(accounts) < own_lanes()) {
      accounts.push_back({epoch, (std::ssize(accounts) * shard_.world) + shard_.rank});
    }
    return accounts;
  }

  void move_to(Cursor undelivered, Cursor unopened) {
    undelivered_ = undelivered;
    unopened_ = unopened;
    ledger_->erase(ledger_->begin(), ledger_->lower_bound(undelivered.epoch));
    open(unopened.epoch);
    set_targets();
  }

  void set_targets() {
    urgent_items_ = batcher_->items_for(unopened_, 1);
    least_items_ = batcher_->items_for(unopened_, kMostStepsAhead - kStepsInRequest + 1);
    most_items_ = batcher_->items_for(unopened_, kMostStepsAhead + further_steps_);
    feed_.draw_lanes();
  }

  [[nodiscard]] bool is_behind(std::size_t worker) const {
    const std::vector<LaneAccount>& accounts = ledger_->at(unopened_.epoch);
    for (std::size_t place = worker; place < accounts.size(); place += workers_.size()) {
      if (!accounts[place].is_over() && accounts[place].drawn < least_items_) return true;
    }
    return false;
  }

  // A new worker only catches up at first. So if a later item crashes workers, the batches before
  // it still come.
  std::optional<LaneRequest> next_request(int number, bool is_new) override {
    const std::size_t worker = to_size(number);
    if (worker >= workers_.size() || (!is_new && !is_behind(worker))) return std::nullopt;
    LaneRequest request;
    for (auto& [epoch, accounts] : *ledger_) {
      if (epoch < undelivered_.epoch) continue;
      for (std::size_t place = worker; place < accounts.size(); place += workers_.size()) {
        request.push_back(demand_for(accounts[place], is_new));
      }
    }
    workers_[worker].awaits_report = true;
    return request;
  }

  LaneDemand demand_for(LaneAccount& lane, bool is_new) const {
    LaneDemand demand{lane.epoch, lane.lane};
    if (lane.epoch == undelivered_.epoch) {
      demand.keep_from = batcher_->first_needed(undelivered_, lane.lane);
    }
    lane.forget_before(demand.keep_from);
    if (lane.drawn > demand.keep_from) demand.needed = lane.drawn;
    if (lane.epoch == unopened_.epoch && !lane.is_over() && !is_new) {
      demand.wanted = std::min(most_items_, std::max(urgent_items_, lane.drawn + portion_));
    }
    demand.starts = !std::exchange(lane.is_started, true) || is_new;
    const LaneAccount::Kept* const kept = lane.snapshot_for(demand.keep_from);
    if (demand.starts && kept != nullptr) demand.from = kept->snapshot;
    return demand;
  }

  bool take_report(int number, LaneReport report) override {
    if (!std::exchange(workers_.at(to_size(number)).awaits_report, false)) return false;
    bool has_news = false;
    bool has_end = false;
    for (LaneProgress& progress : report) {
      if (!is_own(progress.lane)) throw WorkerError("a worker reported on another rank's lane");
      const auto accounts = ledger_->find(progress.epoch);
      if (accounts == ledger_->end()) continue;
      has_end |= progress.ended;
      has_news |= accounts->second[place_of(progress.lane)].take(std::move(progress));
    }
    if (has_end) set_targets();  // The other lanes take over that one's share of each batch.
    if (has_news) wake_();
    return has_news;
  }

  Feed& feed_;
  std::function<void()> wake_;
  std::int64_t lanes_;
  Shard shard_;
  std::shared_ptr<LaneLedger> ledger_ = std::make_shared<LaneLedger>();
  std::shared_ptr<LaneBatcher> batcher_;
  std::vector<Worker> workers_;  ///< Those that have lanes.
  std::int64_t further_steps_;
  std::int64_t portion_;  ///< The items of one lane that a request asks for.

  Cursor undelivered_;
  Cursor unopened_;

  // For each lane, in the epoch of `unopened_`.
  std::int64_t urgent_items_ = 0;  ///< The next step needs so many.
  std::int64_t least_items_ = 0;   ///< With fewer, its worker is asked to draw.
  std::int64_t most_items_ = 0;
};

}  // namespace

std::unique_ptr<Supply> make_lane_supply(const Supply::Context& context) {
  auto supply = std::make_unique<LaneSupply>(context);
  const std::int64_t own = context.index.catalog().lanes / context.options.shard.world;
  if (const int workers = context.feed.size().workers; own < workers) {
    log::info(
        fmt::format("{} of the {} workers have no lane, and stay idle; more lanes would use them",
                    workers - own, workers));
  }
  return supply;
}

}  // namespace stoker
