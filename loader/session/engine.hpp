#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "base/system/clock.hpp"
#include "gpu_collate/device/device.hpp"
#include "loader/assembly/assembler.hpp"
#include "loader/assembly/forecaster.hpp"
#include "loader/session/mailbox.hpp"
#include "loader/session/settings.hpp"
#include "loader/streams/supply.hpp"
#include "workers/pool/decode_policy.hpp"

namespace stoker {

class RangeCache;

/// Wires a feed, the assembler and a back end together. It lives on the loader's thread, and never
/// blocks there once it is open. Faults are thrown out of the event loop.
///
/// Invariants:
/// - Slots are copied and released in the order in which they came. One is released only after the
///   back end has said that it will not read it again, even if its batches have been dropped.
/// - A batch is delivered only after every slot that was copied before it was finished has been
///   released intact. So until then it can be dropped and loaded again, which `restart` does.
class Engine final : Feed::Listener {
 public:
  /// Starts the workers. `clock` was started when the loader's constructor was called.
  Engine(EventLoop& loop, Mailbox& mailbox, const PipelineSpec& spec, const Settings& settings,
         Stopwatch clock);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine() override;

  /// Null for the CPU. The mailbox opens once this and the index are both here.
  void use_device(std::shared_ptr<gpu::Device> gpu);

  void seek(std::uint64_t run, Cursor cursor, const std::string& snapshots);

  /// The batcher has another step.
  void on_request() { pump(); }

 private:
  /// A slot that the feed has delivered and has not got back.
  struct HeldSlot {
    enum class State : std::uint8_t {
      waiting,    ///< The back end has had no room for it yet, or it is early.
      copying,    ///< The back end may be reading it.
      abandoned,  ///< Likewise, but its batches were dropped, so its content no longer matters.
    };

    Slot slot;
    State state = State::waiting;
  };

  /// A batch that has all its rows, and has not been delivered.
  struct ClosedBatch {
    Assembled batch;
    std::span<const Move> moves_left{};

    /// Set once the back end has finished it: the `slots_released_` at which it can be delivered.
    std::optional<std::uint64_t> slots_needed{};
  };

  void on_index(std::shared_ptr<const Segment> segment) override;
  void on_slot(Slot slot) override;
  void on_lost(LostRow lost) override;
  void on_new_rings() override;

  [[nodiscard]] Order choose_order();
  void open_if_ready();
  [[nodiscard]] std::int64_t last_written() const;
  void make_backend();
  void measure_feed();
  void restart();
  void recycle(int buffer);
  void pump_soon();
  void pump();
  bool advance();
  [[nodiscard]] std::size_t slots_in_backend() const;
  bool is_early(const Slot& slot);
  bool copy_slots();
  void poll_decoding();
  void finish_batches();
  bool finish_next();
  bool release_slots();
  void submit_tasks();
  void forecast(std::span<const Task> tasks);
  void deliver_batches();
  void schedule_poll();
  void publish();

  EventLoop& loop_;
  Mailbox& mailbox_;
  const PipelineSpec& spec_;
  const Settings& settings_;
  Stopwatch clock_;
  std::int64_t made_ = nanoseconds_since_1970();
  std::unique_ptr<Feed> feed_;
  bool has_device_ = false;
  std::shared_ptr<gpu::Device> gpu_;
  Opened opened_;
  std::unique_ptr<Supply> supply_;  ///< Only for a stream.
  std::unique_ptr<Assembler> assembler_;
  std::optional<Forecaster> forecaster_;  ///< Not for a stream, nor with the daemon.
  RangeCache* cache_ = nullptr;           ///< From the first forecast.

  std::deque<HeldSlot> slots_;  ///< Oldest first, so the waiting ones are at the back.
  std::uint64_t slots_released_ = 0;
  std::deque<ClosedBatch> closed_;  ///< In order. Only the last can be unfinished.
  std::uint64_t run_ = 0;
  Cursor undelivered_;  ///< The start of the first batch that has not been delivered.

  std::optional<SlackMeter> slack_;  ///< Set only with `decode = auto` on a GPU.

  bool is_pump_posted_ = false;
  Timer poll_;
  Stopwatch since_progress_;
  Stats stats_;
};

}  // namespace stoker
