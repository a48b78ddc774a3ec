#pragma once

#include <sys/types.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "loader/assembly/open_batch.hpp"
#include "pipeline/order/order.hpp"
#include "shm/segment.hpp"

namespace stoker {

namespace gpu {
class GpuBackend;
}

/// What is known once the data is listed and the device is ready. It does not change.
struct Opened {
  std::shared_ptr<const Segment> segment;
  std::shared_ptr<const Index> index;
  std::shared_ptr<const Plan> plan;
  std::shared_ptr<const Order> order;
  std::shared_ptr<Backend> backend;
  gpu::GpuBackend* gpu_backend = nullptr;  ///< The same as `backend`, or null on the CPU.
  int buffers = 0;
};

/// The process that made a loader, which alone may use it and what came from it.
class Owner {
 public:
  Owner();
  [[nodiscard]] bool is_this_process() const;

  /// Throws Error in a forked child.
  void require() const;

 private:
  pid_t pid_;
};

/// The queue of ready batches, and all else that the loader's thread shares with the caller. One
/// lock guards it. Batches keep it alive, so that they can be dropped after their loader.
///
/// Each seek starts a new run, and a batch of an earlier run is recycled instead of delivered.
class Mailbox {
 public:
  using Interrupt = std::function<bool()>;

  // The loader's thread.

  /// `recycle` is called, under the lock, with each buffer that comes back. Null disconnects.
  void connect(std::function<void(int buffer)> recycle);
  void open(Opened opened);
  void deliver(std::uint64_t run, Assembled batch);
  void publish(const Stats& stats);

  /// Every wait throws this from now on, once the batches already here have been taken.
  void fail(std::exception_ptr error);

  // The caller. Waits throw Interrupted.

  const Opened& wait_until_open(const Interrupt& interrupt);
  [[nodiscard]] const Opened& opened() const { return opened_; }
  std::uint64_t begin_run();

  /// The next batch, whose buffer is the caller's until `recycle` or `give_back`. Throws Error if
  /// the caller already has every buffer.
  Assembled take(Stream stream, const Interrupt& interrupt);

  // Any thread.

  /// Returns a buffer that was not handed over.
  void recycle(int buffer);

  /// Returns a buffer that was used on these streams. If one of them is being captured into a CUDA
  /// graph, the buffer is kept until a later `take` on the first stream.
  void give_back(int buffer, std::vector<Stream> streams) noexcept;

  /// Whether a batch has been delivered and not taken.
  [[nodiscard]] bool has_ready() const;

  /// How many batches the caller holds.
  [[nodiscard]] int held() const;

  [[nodiscard]] Stats stats() const;
  [[nodiscard]] const Owner& owner() const { return owner_; }

 private:
  void wait(std::unique_lock<std::mutex>& lock, const Interrupt& interrupt,
            const std::function<bool()>& ready);

  Owner owner_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::function<void(int)> recycle_;
  Opened opened_;
  std::uint64_t run_ = 0;
  std::deque<Assembled> ready_;
  int taken_ = 0;
  std::vector<std::pair<int, std::vector<Stream>>> kept_;  ///< By `give_back`.
  std::exception_ptr failure_;
  Stats stats_;
};

}  // namespace stoker
