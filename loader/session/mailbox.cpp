#include "loader/session/mailbox.hpp"

#include <unistd.h>

#include <chrono>

#include "base/text/text.hpp"
#include "gpu_collate/collate/gpu_backend.hpp"
#include "stoker/errors.hpp"

namespace stoker {

Owner::Owner() : pid_(::getpid()) {}

bool Owner::is_this_process() const { return ::getpid() == pid_; }

void Owner::require() const {
  if (is_this_process()) return;
  throw Error(fmt::format(
      "this loader was made in process {}, and this is a forked child, which has neither its "
      "thread nor its workers nor its CUDA context; make a new loader in the child, after the fork",
      pid_));
}

void Mailbox::connect(std::function<void(int)> recycle) {
  const std::scoped_lock lock(mutex_);
  recycle_ = std::move(recycle);
}

void Mailbox::open(Opened opened) {
  const std::scoped_lock lock(mutex_);
  opened_ = std::move(opened);
  changed_.notify_all();
}

void Mailbox::deliver(std::uint64_t run, Assembled batch) {
  std::unique_lock lock(mutex_);
  if (run == run_) {
    ready_.push_back(std::move(batch));
    lock.unlock();  // Or the thread that wakes would sleep again, on the lock.
    changed_.notify_all();
  } else {
    recycle_(batch.buffer);
  }
}

void Mailbox::publish(const Stats& stats) {
  const std::scoped_lock lock(mutex_);
  stats_ = stats;
}

void Mailbox::fail(std::exception_ptr error) {
  const std::scoped_lock lock(mutex_);
  if (!failure_) failure_ = std::move(error);
  changed_.notify_all();
}

void Mailbox::wait(std::unique_lock<std::mutex>& lock, const Interrupt& interrupt,
                   const std::function<bool()>& ready) {
  const auto over = [&] { return ready() || failure_; };
  if (!interrupt) changed_.wait(lock, over);
  while (!changed_.wait_for(lock, std::chrono::milliseconds(25), over)) {
    lock.unlock();
    if (interrupt()) throw Interrupted();
    lock.lock();
  }
  if (!ready()) std::rethrow_exception(failure_);
}

const Opened& Mailbox::wait_until_open(const Interrupt& interrupt) {
  std::unique_lock lock(mutex_);
  wait(lock, interrupt, [this] { return opened_.backend != nullptr; });
  return opened_;
}

std::uint64_t Mailbox::begin_run() {
  const std::scoped_lock lock(mutex_);
  for (const Assembled& batch : std::exchange(ready_, {})) {
    if (recycle_) recycle_(batch.buffer);
  }
  return ++run_;
}

Assembled Mailbox::take(Stream stream, const Interrupt& interrupt) {
  std::unique_lock lock(mutex_);
  // A stream other than the one just passed may have been destroyed since, and is not touched.
  for (auto& [buffer, streams] : std::exchange(kept_, {})) {
    if (streams.front() != stream) {
      kept_.emplace_back(buffer, std::move(streams));
      continue;
    }
    lock.unlock();
    give_back(buffer, std::move(streams));
    lock.lock();
  }
  if (taken_ == opened_.buffers) {
    throw Error(fmt::format(
        "all {} batches that the loader has memory for are still held{}; drop some, copy what you "
        "need to keep, or raise the option prefetch",
        taken_, kept_.empty() ? "" : ", or were dropped during a graph capture"));
  }
  wait(lock, interrupt, [this] { return !ready_.empty(); });
  Assembled batch = std::move(ready_.front());
  ready_.pop_front();
  ++taken_;
  return batch;
}

void Mailbox::recycle(int buffer) {
  const std::scoped_lock lock(mutex_);
  --taken_;
  if (recycle_) recycle_(buffer);
}

void Mailbox::give_back(int buffer, std::vector<Stream> streams) noexcept {
  try {
    if (opened_.gpu_backend == nullptr || opened_.gpu_backend->give_back(buffer, streams)) {
      recycle(buffer);
    } else {
      const std::scoped_lock lock(mutex_);
      kept_.emplace_back(buffer, std::move(streams));
    }
  } catch (...) {  // Batches are dropped by destructors, so the next wait reports it.
    fail(std::current_exception());
  }
}

bool Mailbox::has_ready() const {
  const std::scoped_lock lock(mutex_);
  return !ready_.empty();
}

int Mailbox::held() const {
  const std::scoped_lock lock(mutex_);
  return taken_;
}

Stats Mailbox::stats() const {
  const std::scoped_lock lock(mutex_);
  return stats_;
}

}  // namespace stoker
