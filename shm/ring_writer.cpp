#include "shm/ring_writer.hpp"

#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/system/clock.hpp"

namespace stoker {

RingWriter::RingWriter(MutableBytes ring, const RingCursor& cursor, int doorbell, Probe probe)
    : control_(RingControl::of(ring)),
      area_(SlotArea::make(cursor.kind, ring)),
      slot_size_(area_->slot_size()),
      cursor_(cursor),
      doorbell_(doorbell),
      probe_(std::move(probe)),
      generation_(control_.published.load() + 1),
      cpu_seconds_(thread_cpu_seconds()) {}

void RingWriter::begin_task(const Task& task) {
  summary_.task = task.id;
  summary_.rows_done = 0;
  reach(Stage::task_received);
}

void RingWriter::announce(std::size_t row) {
  beat();
  control_.working_on = std::uint64_t{summary_.task} << 32U | row;
}

void RingWriter::begin_sample(std::int64_t sample) {
  sample_ = sample;
  announce(summary_.rows_done);
  reach(Stage::sample_begun);
}

void RingWriter::end_sample() {
  ++summary_.rows_done;
  summary_.splits_row = 0;
  control_.working_on = 0;
  reach(Stage::sample_written);
}

void RingWriter::stay_in_cache() {
  if (area_->should_publish(summary_.payload_bytes)) publish();
}

void RingWriter::end_task(const Task& task) {
  control_.working_on = 0;
  acquire();
  summary_.rows_done = static_cast<std::uint32_t>(task.rows.size());
  publish();
}

bool RingWriter::wanted(const Task& task) const {
  return task.batch_id >= cursor_.first_batch_id && cursor_.closed == 0;
}

void RingWriter::beat() { control_.heartbeat.fetch_add(1, std::memory_order_relaxed); }

void RingWriter::throw_if_closed() const {
  if (cursor_.closed != 0) throw RingClosed();
}

bool RingWriter::has_room(std::size_t footprints, std::size_t records) const {
  return acquired_ && footprints <= room() && summary_.records + records <= kMaxRecords;
}

void RingWriter::make_room(std::size_t footprints, std::size_t records) {
  if (footprints > room() || summary_.records + records > kMaxRecords) publish();
  acquire();
  before_room_ = summary_;
}

MutableBytes RingWriter::add(Record record, std::size_t bytes) {
  record.offset = summary_.payload_bytes;
  record.bytes = static_cast<std::uint32_t>(bytes);
  std::memcpy(record_in(slot_, summary_.records++), &record, sizeof record);
  summary_.splits_row = 1;
  summary_.payload_bytes += static_cast<std::uint32_t>(round_up(bytes, kPayloadAlignment));
  reach(Stage::record_added);
  return slot_.subspan(record.offset, bytes);
}

void RingWriter::take_back() {
  summary_.records = before_room_.records;
  summary_.splits_row = before_room_.splits_row;
  summary_.payload_bytes = before_room_.payload_bytes;
}

void RingWriter::stream(Record record, Bytes value) {
  record.total = value.size();
  record.begin = 0;
  for (;;) {
    const Bytes rest = value.subspan(record.begin);
    make_room(footprint(std::min(rest.size(), slot_size_ / 4)), 1);
    const Bytes part = rest.first(std::min(rest.size(), room() - sizeof record));
    copy_bytes(part, add(record, part.size()).data());
    record.begin += part.size();
    if (record.begin == record.total) return;
  }
}

std::size_t RingWriter::room() const {
  static_assert(sizeof(Record) % kPayloadAlignment == 0);
  return slot_size_ - bytes_used(summary_);
}

SlotArea::Space RingWriter::wait_for_space() const {
  for (;;) {
    // Loaded first, so that a change after the checks below makes the wait return at once.
    const std::uint32_t wakeups = cursor_.wakeups;
    throw_if_closed();
    if (generation_ <= cursor_.released + kSlots) {
      if (const auto space = area_->next_space(generation_)) return *space;
    }
    ::syscall(SYS_futex, &cursor_.wakeups, FUTEX_WAIT, wakeups, nullptr, nullptr, 0);
  }
}

void RingWriter::acquire() {
  if (acquired_) return;
  const Stopwatch waited;
  // If the worker is killed during this wait, the sample must not be blamed.
  const std::uint64_t working_on = control_.working_on.exchange(0);
  const SlotArea::Space space = wait_for_space();
  control_.working_on = working_on;
  effort().ring_wait_seconds += waited.seconds();
  control_.header(generation_).generation = 0;
  slot_ = space.bytes;
  summary_.position = space.position;
  acquired_ = true;
}

void RingWriter::publish() {
  const double cpu_seconds = thread_cpu_seconds();
  effort().cpu_seconds = cpu_seconds - std::exchange(cpu_seconds_, cpu_seconds);
  area_->seal(slot_, summary_);
  SlotHeader& header = control_.header(generation_);
  header.summary = summary_;
  reach(Stage::summary_written);
  header.generation = generation_;
  reach(Stage::generation_set);
  control_.published = generation_++;
  reach(Stage::published);
  ::eventfd_write(doorbell_, 1);
  beat();
  acquired_ = false;
  summary_ = {.task = summary_.task, .rows_done = summary_.rows_done};
}

void RingWriter::reach(Stage stage) const {
  if (probe_) probe_(stage, sample_);
}

}  // namespace stoker
