#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "base/system/clock.hpp"
#include "gpu_collate/device/device.hpp"
#include "loader/assembly/assembler.hpp"
#include "loader/session/mailbox.hpp"
#include "loader/session/settings.hpp"
#include "workers/pool/decode_policy.hpp"

namespace stoker {

/// Wires a feed, the assembler and a back end together. It lives on the loader's thread, and never
/// blocks there once it is open. Faults are thrown out of the event loop.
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

  void seek(std::uint64_t run, Cursor cursor);

  /// The batcher has another step.
  void on_request() { pump(); }

 private:
  /// A batch waits here until the slots that it came from are known to have been copied whole.
  struct Finished {
    Assembled batch;
    std::uint64_t slots;
  };

  void on_index(std::shared_ptr<const Segment> segment) override;
  void on_slot(Slot slot) override;
  void on_lost(LostRow lost) override;
  void on_new_rings() override;

  void open_if_ready();
  [[nodiscard]] std::int64_t last_written() const;
  void make_backend();
  void measure_feed();
  void start_again();
  void recycle(int buffer);
  void pump();
  bool poll_decoding();
  void submit_tasks();
  void release_slots();
  void take_slots();
  std::optional<std::vector<Piece>> read(const Slot& slot);
  void finish_batches();
  void publish();

  Mailbox& mailbox_;
  const PipelineSpec& spec_;
  const Settings& settings_;
  Stopwatch clock_;
  std::int64_t made_ = nanoseconds_since_1970();
  std::unique_ptr<Feed> feed_;
  bool has_device_ = false;
  std::shared_ptr<gpu::Device> gpu_;
  Opened opened_;
  std::unique_ptr<Assembler> assembler_;

  std::deque<Slot> arrived_;  ///< The back end has had no room for these.
  std::deque<Slot> copying_;
  std::uint64_t slots_released_ = 0;
  std::optional<Assembled> closed_;  ///< The back end has had no room for its last moves.
  std::span<const Move> moves_left_;
  std::deque<Finished> finished_;
  std::uint64_t run_ = 0;
  Cursor undelivered_;  ///< Where the first batch starts that the mailbox has not been given.
  std::uint64_t slots_void_ = 0;  ///< So many were taken for batches that have been dropped.

  std::optional<SlackMeter> slack_;  ///< Only if it decides who decodes.

  Timer poll_;
  Stopwatch since_progress_;
  Stats stats_;
};

}  // namespace stoker
