#pragma once

#include <exception>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/events/event_loop.hpp"
#include "base/system/clock.hpp"
#include "shm/channel.hpp"
#include "shm/ring_set.hpp"
#include "workers/pool/feed.hpp"
#include "workers/pool/placer.hpp"
#include "workers/pool/process.hpp"
#include "workers/pool/restarts.hpp"
#include "workers/pool/surveys.hpp"

namespace stoker {

struct PoolSettings {
  int workers = 1;
  std::size_t ring_bytes = kDefaultRingBytes;
  double timeout = 120;
  std::filesystem::path program;
  std::vector<std::string> environment;
  DecodePolicy::Limits limits{};

  // What error messages call the data, and the setting for `timeout`.
  std::string source = "data";
  std::string timeout_option = "the option timeout";

  // For a program that is an interpreter, as in workers/launch.hpp.
  std::vector<std::string> first_arguments{};
  std::vector<int> descriptors{};

  // For the daemon.
  RingKind ring_kind = RingKind::fixed_ring;
  std::vector<std::string> arguments{};  ///< More for each worker, as in workers/launch.hpp.

  /// A reaper that outlives the pool, so that destroying the pool need not wait for its workers.
  Reaper* reaper = nullptr;

  /// If set, faults go here instead of being thrown out of the event loop, and the pool stops.
  std::function<void(std::exception_ptr)> on_fault{};
};

/// Spawns workers, gives them tasks, and replaces the ones that die or hang. It never waits for a
/// worker on the event loop, which in the daemon serves every client.
///
/// The kernel kills a worker when the thread that spawned it ends. So the pool must be made, run
/// and destroyed on one thread, and its workers go with the parent however that ends.
class Pool final : public Feed {
 public:
  /// Every worker exists when this returns. `pipeline` is a packed pipeline.
  Pool(EventLoop& loop, Listener& listener, PoolSettings settings, Bytes pipeline);

  [[nodiscard]] Size size() const override { return {settings_.workers, rings_.slot_size()}; }
  [[nodiscard]] std::vector<MutableBytes> rings() const override { return rings_.memory(); }
  void submit(Task task) override;
  void forecast(std::vector<std::int64_t> samples) override {
    placer_.forecast(std::move(samples));
  }
  void set_slack(double seconds) override;
  void cancel_before(std::uint64_t batch_id) override;
  void keep_lanes(LaneKeeper* keeper) override { lanes_ = keeper; }
  void draw_lanes() override;
  bool release(const Slot& slot) override;
  [[nodiscard]] std::int64_t restarts() const override { return restarts_.count(); }

  [[nodiscard]] const RingSet& ring_set() const { return rings_; }

  /// Whether some rows have yet to be given to a worker.
  [[nodiscard]] bool has_queue() const { return placer_.has_queue(); }

  /// The stamps of the files that were listed, after `on_index`. Only a daemon's workers send them.
  [[nodiscard]] const std::shared_ptr<const Segment>& stamps() const { return stamps_; }

 private:
  /// A worker that is to be replaced as soon as its process has ended.
  struct Ending {
    bool hung = false;
    bool had_work = false;
    bool killed = false;  ///< By the pool.
    Stopwatch clock{};    ///< Since this began, or since it was killed.
  };

  /// Destroying it hands the process to the reaper, which kills it.
  struct Worker {
    explicit Worker(Reaper& taker) : reaper(taker) {}
    Worker(const Worker&) = delete;
    Worker& operator=(const Worker&) = delete;
    ~Worker();

    Reaper& reaper;
    std::optional<Channel> channel;
    std::unique_ptr<Process> process;
    std::optional<Watch> on_message;
    std::optional<Watch> on_exit;
    bool ready = false;
    bool is_drawing = false;  ///< It has a request for its lanes.
    std::optional<Ending> ending;
  };

  /// The worker that lists the data.
  static constexpr int kLister = 0;

  /// Wraps a callback so that what it throws goes to `on_fault`, if that is set.
  std::function<void()> guarded(std::function<void()> callback);
  void spawn(int number);
  void read_messages(int number);
  void handle(int number, Message message);
  void open(int number);
  void ask_to_draw(int number, bool is_new);
  void take_lane_report(int number, Message message);
  void read_slots(int number);
  void place_tasks();
  void go_on_listing();
  [[nodiscard]] bool is_listing(int number) const;
  [[nodiscard]] bool has_work(int number) const;
  void watch_workers();
  void look_for_hangs();
  void retire(int number, bool hung);
  void replace_if_ended(int number);
  void replace(int number, Exit exit);
  [[noreturn]] void give_up(const Restarts::Death& death, const Exit& exit) const;

  EventLoop& loop_;
  Listener& listener_;
  PoolSettings settings_;
  Segment pipeline_;
  RingSet rings_;
  Placer placer_;
  Restarts restarts_;
  Surveys surveys_{settings_.workers};
  LaneKeeper* lanes_ = nullptr;
  std::shared_ptr<const Segment> index_;
  std::shared_ptr<const Segment> stamps_;
  bool failed_ = false;
  Reaper own_reaper_;
  std::vector<std::unique_ptr<Worker>> workers_;
  Watch on_slots_;
  Timer watchdog_;
  Timer ending_poll_;
  Stopwatch since_look_;
};

}  // namespace stoker
