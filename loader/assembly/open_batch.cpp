#include "loader/assembly/open_batch.hpp"

#include <algorithm>

#include "base/system/faults.hpp"
#include "base/text/text.hpp"
#include "loader/assembly/misfit.hpp"
#include "loader/assembly/token_tally.hpp"
#include "pipeline/plan/batch_ops.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

/// A row gives up after this many replacements.
constexpr std::uint32_t kMostAttempts = 100;

}  // namespace

OpenBatch::OpenBatch(const AssemblyRules& rules, const Step& step, int buffer)
    : rules_(rules),
      fits_(step.fits),
      replacement_(step.replacement),
      batch_{buffer, step.at, step.next,
             BatchLayout(rules.plan, step.places.size() + to_size(step.padding))},
      rows_(step.places.size() + to_size(step.padding)),
      values_(rows_.size() * rules.plan.fields.size()) {
  batch_.snapshots = step.snapshots;
  batch_.failure = step.failure;
  if (step.within_stream) stream_items_ = step.samples;
  for (const FieldPlan& field : rules.plan.fields) {
    batch_.host_bytes.emplace_back(field.form == FieldPlan::Form::host_bytes ? rows_.size() : 0);
  }
  const std::vector<std::int64_t> samples =
      step.samples.empty() ? rules.sampler.at_each(step.places) : step.samples;
  requests_.reserve(samples.size());
  for (std::uint32_t number = 0; number < rows_.size(); ++number) {
    Row& row = rows_[number];
    row.padding = number >= step.places.size();
    const Place place = row.padding ? Place{step.at.epoch, 0} : step.places[number];
    row.task = {row.padding ? rules.sampler.at(place) : samples[number], place, number, 0};
    if (row.padding) continue;
    row.fields_left = rules.plan.fields.size();
    requests_.emplace_back() = {samples[number], place, number, 0};
  }
  waiting_ = requests_.size();
  // If it has only padding rows, `settle` may have to ask for a sample.
  if (complete() && !rows_.empty()) {
    ++waiting_;
    settle(rows_[0]);
  }
}

std::span<OpenBatch::Value> OpenBatch::values_of(const Row& row) {
  const std::size_t fields = rules_.plan.fields.size();
  return std::span(values_).subspan(row.task.row * fields, fields);
}

void OpenBatch::request(Row& row) {
  if (row.fields_left == 0) ++waiting_;
  row.fields_left = rules_.plan.fields.size();
  std::ranges::fill(values_of(row), Value{});
  (row.retry_on_cpu ? retries_on_cpu_ : requests_).push_back(row.task);
}

bool OpenBatch::request_replacement(Row& row) {
  const auto found =
      replacement_(row.task.index, row.task.place, static_cast<int>(row.task.attempt) + 1);
  if (!found) return false;
  ++row.task.attempt;
  row.task.index = *found;
  request(row);
  return true;
}

void OpenBatch::request_another(Row& row) {
  if (replacement_ && request_replacement(row)) return;
  const auto attempt = static_cast<int>(++row.task.attempt);
  row.task.index =
      stream_items_ ? kExampleItem : rules_.sampler.replacement(row.task.place, attempt);
  request(row);
}

bool OpenBatch::request_another_that_fits(Row& row) {
  const auto found =
      rules_.sampler.replacement(row.task.place, static_cast<int>(++row.task.attempt),
                                 [&](std::int64_t sample) { return fits_(row.task.row, sample); });
  if (!found) return false;
  row.task.index = *found;
  request(row);
  return true;
}

bool OpenBatch::request_another_of_this_batch(Row& row) {
  const std::vector<std::int64_t>& items = *stream_items_;
  if (++row.task.attempt >= std::min<std::size_t>(items.size(), kMostAttempts)) return false;
  row.task.index = items[(row.task.row + row.task.attempt) % items.size()];
  request(row);
  return true;
}

void OpenBatch::settle(Row& row) {
  row.fields_left = 0;
  if (--waiting_ > 0 || !failures_.empty() || asked_for_shape_) return;
  // If all rows are padding, the tensors' types are still unknown. One sample is loaded to learn
  // them, and is then overwritten with padding.
  if (BatchLayout::needs_sample(rules_.plan) && std::ranges::all_of(rows_, &Row::padding)) {
    asked_for_shape_ = true;
    request_another(rows_[0]);
  }
}

OpenBatch::Row* OpenBatch::awaiting(std::uint32_t row, std::uint32_t attempt) {
  if (row >= rows_.size()) throw WorkerError("a worker sent a record with a wrong row");
  Row& found = rows_[row];
  return found.fields_left > 0 && found.task.attempt == attempt ? &found : nullptr;
}

void OpenBatch::take(const CheckedRecord& checked, std::vector<Piece>& pieces) {
  const Record& record = checked.record;
  Row* const row = awaiting(record.row, record.attempt);
  if (row == nullptr || (checked.packed && row->retry_on_cpu)) return;
  if (record.is_message()) {
    const auto message = about(*row, std::string(checked.payload.begin(), checked.payload.end()));
    if (record.kind == Record::Kind::bad) {
      on_bad(*row, message);
    } else if (record.kind == Record::Kind::left_out) {
      on_left_out(*row, record.field, message);
    } else {
      fail(*row, std::make_exception_ptr(SampleError(message, row->task.index)));
    }
    return;
  }

  if (record.written > rules_.last_written) {
    fail(*row, error_about(*row, kFileChanged));
    return;
  }

  // After a worker's death, a value that took several slots comes again from its start.
  Value& value = values_of(*row)[record.field];
  const std::uint64_t end = record.begin + record.bytes;
  if (value.whole || (end <= value.received && record.total > 0)) return;
  if (has_changed(value, checked)) {
    fail(*row, error_about(*row, "it changed while it was being loaded"));
    return;
  }
  place(checked, checked.steps ? 0 : value.received - record.begin, pieces);
  value = {end, end == record.total, checked.packed.has_value()};
  if (value.whole && row->fields_left == 1) {
    settle(*row);
  } else if (value.whole) {
    --row->fields_left;
  }
}

bool OpenBatch::has_changed(const Value& value, const CheckedRecord& checked) const {
  const Record& record = checked.record;
  if (record.begin > value.received) return true;
  return value.received > 0 &&
         rules_.plan.fields[record.field].form != FieldPlan::Form::host_bytes &&
         batch_.layout.type(record.field, record.row) != checked.type();
}

void OpenBatch::place(const CheckedRecord& checked, std::size_t skipped,
                      std::vector<Piece>& pieces) {
  const Record& record = checked.record;
  const Bytes fresh = checked.payload.subspan(skipped);
  const bool narrow = batch_.layout.is_narrow(record.field);
  if (!narrow && rules_.plan.fields[record.field].form == FieldPlan::Form::host_bytes) {
    std::string& bytes = batch_.host_bytes[record.field][record.row];
    bytes.resize(record.begin + skipped);
    bytes.append(reinterpret_cast<const char*>(fresh.data()), fresh.size());
    return;
  }
  const std::size_t offset =
      narrow ? batch_.layout.place_narrow(record.field, record.row, record.total)
             : batch_.layout.place(record.field, record.row, checked.type());
  // Past the capacity, the batch will fail when it closes.
  if (record.bytes == 0 || batch_.layout.bytes() > rules_.capacity) return;

  const std::size_t destination = offset + record.begin + skipped;
  const std::size_t source = record.offset + skipped;
  if (checked.steps || checked.packed || pieces.empty() ||
      !pieces.back().extend(batch_.buffer, destination, source, fresh.size())) {
    pieces.push_back({batch_.buffer, record.field, destination, source, fresh.size(), checked.steps,
                      checked.packed, record.batch_id, record.row, rows_[record.row].task.place});
  }
  if (checked.packed) ++decoding_;
  const bool is_last_part = record.begin + record.bytes == record.total;
  pieces.back().spare =
      is_last_part && !narrow ? batch_.layout.spare_after(record.field, record.total) : 0;
}

void OpenBatch::take(const DecodeStatus& status) {
  --decoding_;
  Row& row = rows_[status.row];
  if (!status.rejected || given_up_) return;
  if (row.retry_on_cpu || row.padding || failures_.contains(status.row)) return;
  row.retry_on_cpu = true;
  // The row's other values stay, since the rest of a streamed one may still be on its way.
  if (row.fields_left == 0) ++waiting_;
  for (Value& value : values_of(row)) {
    if (!value.is_packed) continue;
    value = {};
    ++row.fields_left;
  }
  retries_on_cpu_.push_back(row.task);
}

void OpenBatch::on_bad(Row& row, const std::string& message) {
  const auto raise = [&](std::string_view more) {
    fail(row, std::make_exception_ptr(SampleError(message + std::string(more), row.task.index)));
  };
  if (!row.padding) {
    if (rules_.on_error == OnError::raise) {
      raise(R"( (set on_error to "replace" to skip such files))");
      return;
    }
    batch_.errors.push_back({row.task.row, row.task.index, printable(message)});
    const bool replaces = rules_.on_error == OnError::replace;
    if (replaces && fits_ && request_another_that_fits(row)) return;
    if (replaces && stream_items_ && request_another_of_this_batch(row)) return;
    if (!replaces || fits_ || stream_items_) {
      row.padding = true;
      settle(row);
      return;
    }
  }
  if (row.task.attempt >= kMostAttempts) {
    raise(fmt::format("; the {} samples tried before it for one row were bad too", kMostAttempts));
  } else if (row.padding || !replacement_) {
    request_another(row);
  } else if (!request_replacement(row)) {
    row.padding = true;
    settle(row);
  }
}

// After a worker's death, a row's messages come again.
void OpenBatch::on_left_out(Row& row, std::uint32_t number, const std::string& message) {
  if (row.padding || !left_out_.insert({row.task.row, row.task.attempt, number}).second) return;
  if (rules_.on_error == OnError::replace || rules_.on_error == OnError::mask) {
    batch_.errors.push_back({row.task.row, row.task.index, printable(message)});
  } else {
    on_bad(row, message);
  }
}

void OpenBatch::lose(const TaskRow& row, const std::string& reason) {
  Row* const found = awaiting(row.row, row.attempt);
  if (found == nullptr) return;
  fail(*found, std::make_exception_ptr(WorkerError(about(*found, reason))));
  // The batch has failed, and waiting for its other rows could cost as many deaths again.
  given_up_ = true;
  requests_.clear();
  retries_on_cpu_.clear();
  for (Row& other : rows_) {
    if (other.fields_left > 0) settle(other);
  }
}

void OpenBatch::fail(Row& row, const std::exception_ptr& error) {
  failures_[row.task.row] = error;
  settle(row);
}

std::string OpenBatch::about(const Row& row, std::string_view text) const {
  return fmt::format("{}: {}", rules_.index.location(row.task.index), text);
}

std::exception_ptr OpenBatch::error_about(const Row& row, std::string_view problem) const {
  return std::make_exception_ptr(SampleError(about(row, problem), row.task.index));
}

std::string OpenBatch::describe(const BatchLayout::Misfit& misfit) const {
  const std::string other = rules_.index.location(rows_[misfit.first_row].task.index);
  return describe_misfit(rules_.plan.fields[misfit.field],
                         batch_.layout.type(misfit.field, misfit.row), other + " in the same batch",
                         batch_.layout.type(misfit.field, misfit.first_row));
}

std::vector<Mix> OpenBatch::mixes() const {
  RowSet real;
  for (const Row& row : rows_) {
    if (!row.padding) real.add(static_cast<int>(row.task.row));
  }
  return draw_mixes(rules_.plan, rows_[0].task.place, real, [&](std::size_t field) {
    const BatchLayout::Tensor& tensor = batch_.layout.tensor({{}, field}).value();
    PlacedRows placed{tensor.offset, {tensor.dtype}};
    for (const std::int64_t extent : std::span(tensor.shape).subspan(1)) {
      placed.row.shape.extents[placed.row.shape.rank++] = static_cast<std::int32_t>(extent);
    }
    return placed;
  });
}

// Returns the batch's failure, if it has one.
std::exception_ptr OpenBatch::lay_out() {
  if (!failures_.empty()) return failures_.begin()->second;
  if (const auto misfit = batch_.layout.find_misfit(batch_.index)) {
    return error_about(rows_[misfit->row], describe(*misfit));
  }
  const auto counted = field_of_tokens(rules_.plan, rules_.index.catalog().schema);
  if (counted) batch_.tokens = tokens_in(batch_.layout, *counted, batch_.index);
  std::vector<Move> moves = batch_.layout.close(batch_.index, batch_.host_bytes);
  if (counted) batch_.padding_tokens = places_in(batch_.layout, *counted) - batch_.tokens;
  if (const auto& packed = batch_.layout.packed()) {
    batch_.tokens = packed->tokens();
    batch_.padding_tokens = packed->padding();
  }
  if (batch_.layout.bytes() <= rules_.capacity) {
    batch_.moves = std::move(moves);
    if (!rules_.plan.batch_steps.empty()) batch_.mixes = mixes();
    return nullptr;
  }
  const auto first = std::ranges::find(rows_, false, &Row::padding);
  return error_about(first == rows_.end() ? rows_[0] : *first,
                     fmt::format("its batch takes {}, and there is room for {}; {}",
                                 format_bytes(batch_.layout.bytes()), format_bytes(rules_.capacity),
                                 rules_.capacity_advice));
}

Assembled OpenBatch::close() {
  if (rows_.empty()) return std::move(batch_);
  batch_.index.reserve(rows_.size());
  std::ranges::stable_sort(batch_.errors, {}, &BadSample::row);
  const std::vector<FieldPlan>& fields = rules_.plan.fields;
  for (const Row& row : rows_) {
    batch_.index.push_back(row.padding ? -1 : row.task.index);
    for (std::size_t field = 0; field < fields.size(); ++field) {
      auto& bytes = batch_.host_bytes[field];
      if (row.padding && !bytes.empty()) bytes[row.task.row].clear();
      if (row.padding || fields[field].form != FieldPlan::Form::image) continue;
      ++batch_.images;
      if (row.retry_on_cpu) ++batch_.doubted_images;
      if (values_of(row)[field].is_packed) ++batch_.gpu_images;
    }
  }
  batch_.failure = lay_out();
  return std::move(batch_);
}

}  // namespace stoker
