#include "workers/executor.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

#include "core/clock.hpp"
#include "core/faults.hpp"

namespace stoker {
namespace {

constexpr int kReadTries = 3;
constexpr std::chrono::milliseconds kReadPause{20};
constexpr std::size_t kLongestMessage = 2000;

}  // namespace

Executor::Executor(const PipelineSpec& spec, Source& source, Bytes index, RingWriter& ring)
    : source_(source), index_(index), plan_(compile(spec, index_.catalog().schema)), ring_(ring) {
  for (const FieldPlan& field : plan_.fields) {
    columns_.try_emplace(field.column);
    fields_.emplace_back(field, plan_.limits);
  }
}

void Executor::run(const Task& task) {
  ring_.begin_task(task);
  if (read_ahead_.pays()) announce_reads(task);
  for (const TaskRow& row : task.rows) {
    if (!ring_.wanted(task)) break;
    ring_.begin_sample(row.index);
    load(task, row);
    ring_.end_sample();
  }
  ring_.end_task(task);
  read_ahead_.end_task();
}

void Executor::announce_reads(const Task& task) {
  const Stopwatch watch;
  // The first row is read at once anyway, and a sample that is tried again comes alone.
  for (std::size_t row = 1; row < task.rows.size() && ring_.wanted(task); ++row) {
    ring_.announce(row);
    for (const auto& column : columns_)
      source_.prefetch(index_, task.rows[row].index, column.first);
  }
  count_reads(watch.seconds(), 0);
}

void Executor::count_reads(double seconds, std::size_t bytes) {
  ring_.effort().read_seconds += seconds;
  ring_.effort().bytes_read += static_cast<std::int64_t>(bytes);
  read_ahead_.add(seconds, bytes);
}

void Executor::load(const Task& task, const TaskRow& row) {
  Record record;
  record.ticket = task.ticket;
  record.row = row.row;
  record.attempt = row.attempt;
  try {
    read_columns(row.index);
    open_fields(task.cut, row.place);
    if (task.cut == Cut::inspected) {
      std::string damage;
      for (FieldLoader& field : fields_) damage = std::max(damage, field.inspect());
      write_text(record, Record::Kind::inspected, damage);
    } else {
      write(task.cut, row.place, record);
    }
  } catch (const BadData& fault) {
    write_text(record, Record::Kind::bad, fault.what());
  } catch (const IoFault& fault) {
    write_text(record, Record::Kind::unreadable, fault.what());
  }
}

void Executor::read_columns(std::int64_t sample) {
  const Stopwatch watch;
  for (int tries = 1;; ++tries) {
    try {
      std::size_t bytes = 0;
      for (auto& [number, stored] : columns_) {
        stored.bytes = source_.read(index_, sample, number, stored.buffer);
        bytes += stored.bytes.size();
      }
      count_reads(watch.seconds(), bytes);
      return;
    } catch (const IoFault&) {
      if (tries == kReadTries) throw;
      std::this_thread::sleep_for(kReadPause * tries);
    }
  }
}

std::size_t Executor::footprints(Cut cut) const {
  std::size_t sum = 0;
  for (const FieldLoader& field : fields_) sum += RingWriter::footprint(field.bytes(cut));
  return sum;
}

void Executor::open_fields(Cut cut, Place place) {
  for (std::size_t i = 0; i < fields_.size(); ++i) {
    fields_[i].open(columns_.at(plan_.fields[i].column).bytes, cut, place, ring_.effort());
  }
}

// A sample that can't be left at one cut is taken on to the next.
void Executor::write(Cut cut, Place place, const Record& record) {
  for (const Cut tried : {Cut::scan, Cut::decoded, Cut::finished}) {
    if (tried > cut || !ring_.could_fit(footprints(tried))) continue;
    if (write_in_slot(tried, record)) return;
    open_fields(Cut::decoded, place);
  }
  write_streamed(record);
}

bool Executor::write_in_slot(Cut cut, Record record) {
  ring_.make_room(footprints(cut), fields_.size());
  try {
    for (FieldLoader& field : fields_) {
      field.describe(cut, record);
      if (!field.write(cut, ring_.add(record, field.bytes(cut)), ring_.effort())) {
        ring_.take_back();
        return false;
      }
      ++record.field;
    }
  } catch (const BadData&) {
    ring_.take_back();
    throw;
  }
  return true;
}

// What is published can't be taken back, so every field is made before any is sent.
void Executor::write_streamed(Record record) {
  std::vector<std::vector<std::uint8_t>> values;
  for (FieldLoader& field : fields_) {
    field.write(Cut::finished, values.emplace_back(field.bytes(Cut::finished)), ring_.effort());
  }
  for (const FieldLoader& field : fields_) {
    field.describe(Cut::finished, record);
    ring_.stream(record, values[record.field]);
    ++record.field;
  }
}

void Executor::write_text(Record record, Record::Kind kind, std::string_view text) {
  text = text.substr(0, kLongestMessage);
  record.kind = kind;
  ring_.make_room(RingWriter::footprint(text.size()), 1);
  std::ranges::copy(text, ring_.add(record, text.size()).begin());
}

}  // namespace stoker
