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
  for (const TaskRow& row : task.rows) {
    if (!ring_.wanted(task)) break;
    ring_.begin_sample(row.index);
    load(task, row);
    ring_.end_sample();
  }
  ring_.end_task(task);
}

void Executor::load(const Task& task, const TaskRow& row) {
  Record record;
  record.ticket = task.ticket;
  record.row = row.row;
  record.attempt = row.attempt;
  try {
    read_columns(row.index);
    for (std::size_t i = 0; i < fields_.size(); ++i) {
      fields_[i].open(columns_.at(plan_.fields[i].column).bytes, row.place, ring_.effort());
    }
    if (task.cut == Cut::inspected) {
      std::string damage;
      for (FieldLoader& field : fields_) damage = std::max(damage, field.inspect());
      write_text(record, Record::Kind::inspected, damage);
    } else if (ring_.could_fit(footprints(task.cut))) {
      write_in_slot(task.cut, record);
    } else if (ring_.could_fit(footprints(Cut::finished))) {
      write_in_slot(Cut::finished, record);
    } else {
      write_streamed(record);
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
      for (auto& [number, stored] : columns_) {
        stored.bytes = source_.read(index_, sample, number, stored.buffer);
        ring_.effort().bytes_read += std::ssize(stored.bytes);
      }
      ring_.effort().read_seconds += watch.seconds();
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

void Executor::write_in_slot(Cut cut, Record record) {
  ring_.make_room(footprints(cut), fields_.size());
  try {
    for (FieldLoader& field : fields_) {
      field.describe(cut, record);
      field.write(cut, ring_.add(record, field.bytes(cut)), ring_.effort());
      ++record.field;
    }
  } catch (const BadData&) {
    ring_.take_back();
    throw;
  }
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
