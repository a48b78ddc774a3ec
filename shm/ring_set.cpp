#include "shm/ring_set.hpp"

#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include "stoker/errors.hpp"

namespace stoker {
namespace {

void wake(RingCursor& cursor) {
  ++cursor.bell;
  ::syscall(SYS_futex, &cursor.bell, FUTEX_WAKE, 1, nullptr, nullptr, 0);
}

}  // namespace

RingSet::RingSet(int count, std::size_t ring_bytes, bool are_logs)
    : cursors_(Segment::create("stoker-cursors", to_size(count) * sizeof(RingCursor))),
      doorbell_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!doorbell_) fail_system_call("make an eventfd");
  for (int ring = 0; ring < count; ++ring) {
    rings_.push_back({Segment::create("stoker-ring", ring_bytes)});
    cursor(ring).is_log = are_logs;
  }
}

std::vector<MutableBytes> RingSet::memory() const {
  std::vector<MutableBytes> all;
  all.reserve(rings_.size());
  for (const Ring& ring : rings_) all.push_back(ring.segment.bytes());
  return all;
}

RingCursor& RingSet::cursor(int ring) const {
  return reinterpret_cast<RingCursor*>(cursors_.bytes().data())[ring];
}

void RingSet::silence() const {
  eventfd_t count = 0;
  ::eventfd_read(doorbell_.get(), &count);
}

std::optional<Slot> RingSet::read(int ring) {
  const RingView memory = view(ring);
  std::uint64_t& read = rings_[to_size(ring)].read;
  if (memory.control().published == read) return std::nullopt;

  Slot slot;
  slot.ring = ring;
  slot.generation = read + 1;
  const SlotHeader& header = memory.header(slot.generation);
  slot.summary = header.summary;
  const auto bytes = memory.published(slot.generation, slot.summary);
  if (read >= cursor(ring).released + kSlots || header.generation != slot.generation || !bytes ||
      (memory.log() && slot.summary.position < at(ring).log_end)) {
    throw WorkerError("a worker has corrupted its ring");
  }
  slot.payload = bytes->first(slot.summary.payload_bytes);
  slot.records = copy_records(*bytes, 0, slot.summary.records);
  rings_[to_size(ring)].log_end = Log::end_of(slot.summary);
  ++read;
  return slot;
}

bool RingSet::release(const Slot& slot) {
  const RingView memory = view(slot.ring);
  const bool intact = memory.header(slot.generation).generation == slot.generation;
  cursor(slot.ring).released = slot.generation;
  // The writer stores `published` and then loads `released`. So either it has seen the store
  // above, or this load sees that it may be waiting.
  if (memory.control().published + 1 >= slot.generation + kSlots) wake(cursor(slot.ring));
  return intact;
}

void RingSet::reclaim(int ring, std::uint64_t position) const {
  if (view(ring).control().reclaimed.exchange(position) != position) wake(cursor(ring));
}

void RingSet::set_wrap_after_slots(std::uint32_t slots) const {
  for (int ring = 0; ring < size(); ++ring) {
    view(ring).control().wrap_after_slots = slots;
    wake(cursor(ring));
  }
}

void RingSet::set_timeout(double seconds) const {
  for (int ring = 0; ring < size(); ++ring) cursor(ring).timeout = seconds;
}

void RingSet::cancel_before(std::uint64_t batch_id) const {
  for (int ring = 0; ring < size(); ++ring) cursor(ring).first_batch_id = batch_id;
}

void RingSet::close() const {
  for (int ring = 0; ring < size(); ++ring) {
    cursor(ring).closed = 1;
    wake(cursor(ring));
  }
}

bool RingSet::full(int ring) const {
  const RingView memory = view(ring);
  return at(ring).read >= cursor(ring).released + kSlots ||
         (memory.log() && !memory.room_after(at(ring).log_end));
}

std::uint64_t RingSet::heartbeat(int ring) const { return view(ring).control().heartbeat; }

std::optional<WorkingOn> RingSet::working_on(int ring) const {
  const std::uint64_t word = view(ring).control().working_on;
  if (word == 0) return std::nullopt;
  return WorkingOn{static_cast<std::uint32_t>(word >> 32U), static_cast<std::uint32_t>(word)};
}

void RingSet::reset_writer(int ring) {
  view(ring).control().published = at(ring).read;
  view(ring).control().log_end = at(ring).log_end;
  view(ring).control().working_on = 0;
}

}  // namespace stoker
