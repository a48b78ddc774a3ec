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
    : ring_(ring, cursor.is_log),
      cursor_(cursor),
      doorbell_(doorbell),
      probe_(std::move(probe)),
      generation_(ring_.control().published.load() + 1),
      log_end_(ring_.control().log_end),
      cpu_seconds_(thread_cpu_seconds()) {}

void RingWriter::begin_task(const Task& task) {
  summary_.task = task.id;
  summary_.rows_done = 0;
  reach(Stage::task_received);
}

void RingWriter::announce(std::size_t row) {
  beat();
  ring_.control().working_on = std::uint64_t{summary_.task} << 32U | row;
}

void RingWriter::begin_sample(std::int64_t sample) {
  sample_ = sample;
  announce(summary_.rows_done);
  reach(Stage::sample_begun);
}

void RingWriter::end_sample() {
  ++summary_.rows_done;
  summary_.splits_row = 0;
  ring_.control().working_on = 0;
  reach(Stage::sample_written);
}

void RingWriter::stay_in_cache() {
  constexpr std::size_t kCachedBytes = std::size_t{4} << 20;
  if (!ring_.log() && summary_.payload_bytes >= kCachedBytes / kSlots) publish();
}

void RingWriter::end_task(const Task& task) {
  ring_.control().working_on = 0;
  acquire();
  summary_.rows_done = static_cast<std::uint32_t>(task.rows.size());
  publish();
}

bool RingWriter::wanted(const Task& task) const {
  return task.batch_id >= cursor_.first_batch_id && cursor_.closed == 0;
}

void RingWriter::beat() { ring_.control().heartbeat.fetch_add(1, std::memory_order_relaxed); }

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
    make_room(footprint(std::min(rest.size(), ring_.slot_size() / 4)), 1);
    const Bytes part = rest.first(std::min(rest.size(), room() - sizeof record));
    copy_bytes(part, add(record, part.size()).data());
    record.begin += part.size();
    if (record.begin == record.total) return;
  }
}

std::size_t RingWriter::room() const {
  static_assert(sizeof(Record) % kPayloadAlignment == 0);
  return ring_.slot_size() - Log::bytes_in(summary_);
}

bool RingWriter::find_room() {
  if (generation_ > cursor_.released + kSlots) return false;
  if (!ring_.log()) return true;
  const auto position = ring_.room_after(log_end_);
  summary_.position = position.value_or(0);
  return position.has_value();
}

void RingWriter::acquire() {
  if (acquired_) return;
  const Stopwatch waited;
  // Dying in this wait is not the sample's doing.
  const std::uint64_t working_on = ring_.control().working_on.exchange(0);
  for (;;) {
    const std::uint32_t bell = cursor_.bell;
    if (cursor_.closed != 0) throw RingClosed();
    if (find_room()) break;
    ::syscall(SYS_futex, &cursor_.bell, FUTEX_WAIT, bell, nullptr, nullptr, 0);
  }
  ring_.control().working_on = working_on;
  effort().ring_wait_seconds += waited.seconds();
  ring_.header(generation_).generation = 0;
  slot_ = ring_.slot(generation_, summary_.position);
  acquired_ = true;
}

void RingWriter::publish() {
  const double cpu_seconds = thread_cpu_seconds();
  effort().cpu_seconds = cpu_seconds - std::exchange(cpu_seconds_, cpu_seconds);
  if (ring_.log()) {
    const Bytes records = slot_.last(summary_.records * sizeof(Record));
    std::memmove(slot_.data() + summary_.payload_bytes, records.data(), records.size());
    log_end_ = Log::end_of(summary_);
  }
  SlotHeader& header = ring_.header(generation_);
  header.summary = summary_;
  reach(Stage::summary_written);
  header.generation = generation_;
  reach(Stage::generation_set);
  ring_.control().published = generation_++;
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
