#include "shm/ring_set.hpp"

#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include "stoker/errors.hpp"

namespace stoker {

RingSet::RingSet(int count, std::size_t ring_bytes, double timeout, RingKind kind)
    : cursors_(Segment::create("stoker-cursors", to_size(count) * sizeof(RingCursor))),
      doorbell_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!doorbell_) fail_system_call("make an eventfd");
  for (int ring = 0; ring < count; ++ring) {
    Segment segment = Segment::create("stoker-ring", ring_bytes);
    auto area = SlotArea::make(kind, segment.bytes());
    rings_.push_back({std::move(segment), std::move(area)});
    cursor(ring).kind = kind;
    cursor(ring).timeout = timeout;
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

void RingSet::clear_doorbell() const {
  eventfd_t count = 0;
  ::eventfd_read(doorbell_.get(), &count);
}

std::optional<Slot> RingSet::read(int ring) {
  std::uint64_t& read = rings_[to_size(ring)].read;
  if (control(ring).published == read) return std::nullopt;

  const std::uint64_t generation = read + 1;
  const SlotHeader& header = control(ring).header(generation);
  const SlotSummary summary = header.summary;
  const bool in_order = read < cursor(ring).released + kSlots && header.generation == generation;
  const auto bytes = in_order ? at(ring).area->accept(generation, summary) : std::nullopt;
  if (!bytes) throw WorkerError("a worker has corrupted its ring");
  read = generation;
  return Slot{ring, generation, summary, bytes->first(summary.payload_bytes),
              copy_records(*bytes, 0, summary.records)};
}

bool RingSet::release(const Slot& slot) {
  const bool intact = control(slot.ring).header(slot.generation).generation == slot.generation;
  cursor(slot.ring).released = slot.generation;
  // The writer stores `published` and then loads `released`. So either it has seen the store
  // above, or this load sees that it may be waiting.
  if (control(slot.ring).published + 1 >= slot.generation + kSlots) wake_writer(slot.ring);
  return intact;
}

void RingSet::wake_writer(int ring) const {
  ++cursor(ring).wakeups;
  ::syscall(SYS_futex, &cursor(ring).wakeups, FUTEX_WAKE, 1, nullptr, nullptr, 0);
}

void RingSet::cancel_before(std::uint64_t batch_id) const {
  for (int ring = 0; ring < size(); ++ring) cursor(ring).first_batch_id = batch_id;
}

void RingSet::close() const {
  for (int ring = 0; ring < size(); ++ring) {
    cursor(ring).closed = 1;
    wake_writer(ring);
  }
}

bool RingSet::full(int ring) const {
  const std::uint64_t read = at(ring).read;
  return read >= cursor(ring).released + kSlots || !at(ring).area->next_space(read + 1);
}

std::optional<WorkingOn> RingSet::working_on(int ring) const {
  const std::uint64_t word = control(ring).working_on;
  if (word == 0) return std::nullopt;
  return WorkingOn{static_cast<std::uint32_t>(word >> 32U), static_cast<std::uint32_t>(word)};
}

void RingSet::reset_writer(int ring) {
  control(ring).published = at(ring).read;
  at(ring).area->reset_writer();
  control(ring).working_on = 0;
}

}  // namespace stoker
