#include "loader/assembly/assembler.hpp"

#include <algorithm>
#include <iterator>

namespace stoker {
namespace {

/// Remembering this many rejected samples takes about 40 MB.
constexpr std::size_t kMostRejectedSamples = 1 << 20;

}  // namespace

Assembler::Assembler(AssemblyRules rules, const Batcher& batcher, Handoff handoff, int buffers)
    : rules_(std::move(rules)), batcher_(batcher), handoff_(handoff) {
  for (int buffer = 0; buffer < buffers; ++buffer) recycle(buffer);
}

std::uint64_t Assembler::seek(Cursor cursor) {
  for (const OpenBatch& batch : open_) recycle(batch.buffer());
  first_batch_id_ += open_.size();
  open_.clear();
  cursor_ = cursor;
  return first_batch_id_;
}

std::vector<Task> Assembler::take_tasks() {
  for (; !free_.empty(); free_.pop_front()) {
    const std::optional<Cursor> at = batcher_.settle(cursor_);
    if (!at || !batcher_.is_known(*at)) break;
    const Step step = batcher_.step(*at);
    open_.emplace_back(rules_, step, free_.front());
    cursor_ = step.next;
  }
  std::vector<Task> tasks;
  for (std::size_t i = 0; i < open_.size(); ++i) {
    std::vector<TaskRow> rows = open_[i].take_requests();
    std::vector<TaskRow> on_cpu = open_[i].take_retries_on_cpu();
    if (!rejected_.empty()) {
      const auto was_rejected = [&](const TaskRow& row) { return rejected_.contains(row.index); };
      std::ranges::copy_if(rows, std::back_inserter(on_cpu), was_rejected);
      std::erase_if(rows, was_rejected);
    }
    const std::uint64_t id = first_batch_id_ + i;
    if (!rows.empty()) tasks.push_back({id, handoff_, std::move(rows)});
    if (!on_cpu.empty()) tasks.push_back({id, Handoff::decoded, std::move(on_cpu)});
  }
  return tasks;
}

OpenBatch* Assembler::find(std::uint64_t batch_id) {
  const bool open = batch_id >= first_batch_id_ && batch_id - first_batch_id_ < open_.size();
  return open ? &open_[batch_id - first_batch_id_] : nullptr;
}

std::optional<int> Assembler::buffer_of(std::uint64_t batch_id) {
  const OpenBatch* const batch = find(batch_id);
  return batch == nullptr ? std::nullopt : std::optional(batch->buffer());
}

std::vector<Piece> Assembler::take(const Slot& slot) {
  std::vector<Piece> pieces;
  for (const Record& record : slot.records) {
    OpenBatch* const batch = find(record.batch_id);
    if (batch != nullptr)
      batch->take(validate(record, slot.payload, rules_.plan, handoff_), pieces);
  }
  return pieces;
}

void Assembler::take(const DecodeStatus& status) {
  OpenBatch* const batch = find(status.batch_id);
  if (batch == nullptr) return;
  if (status.rejected && rejected_.size() < kMostRejectedSamples) {
    if (const auto sample = batch->sample_in(status.row)) rejected_.insert(*sample);
  }
  batch->take(status);
}

std::vector<int> Assembler::awaiting_decoding() const {
  std::vector<int> buffers;
  for (const OpenBatch& batch : open_) {
    if (batch.awaits_only_decoding()) buffers.push_back(batch.buffer());
  }
  return buffers;
}

void Assembler::lose(const LostRow& lost) {
  if (OpenBatch* const batch = find(lost.batch_id)) batch->lose(lost.row, lost.reason);
}

std::optional<Assembled> Assembler::close_next() {
  if (open_.empty() || !open_.front().complete()) return std::nullopt;
  Assembled batch = open_.front().close();
  open_.pop_front();
  ++first_batch_id_;
  return batch;
}

}  // namespace stoker
