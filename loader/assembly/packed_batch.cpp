#include "loader/assembly/packed_batch.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "pipeline/plan/packed_form.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

using PackedKind = PackedForm::Made::Kind;

std::size_t room_for_row(const PackedForm::Sent& sent) {
  return round_up(sent.elements * sent.widest, 16);
}

/// Eight bytes that hold two int32, the first at the lower address.
std::uint64_t pair_of(std::int64_t first, std::int64_t second) {
  return static_cast<std::uint32_t>(first) | (static_cast<std::uint64_t>(second) << 32U);
}

std::uint64_t repeated(std::int64_t number, DType dtype) {
  return dtype == DType::int32 ? pair_of(number, number) : static_cast<std::uint64_t>(number);
}

Move filling(std::size_t destination, std::size_t bytes, std::uint64_t pattern) {
  return {.destination = destination, .bytes = bytes, .pattern = pattern};
}

}  // namespace

PackedBatch::PackedBatch(const PackedForm& form, std::size_t rows, BufferPlan& buffer)
    : form_(&form), rows_(rows), widths_(form.sent.size() * rows), tensors_(form.made.size()) {
  for (const PackedForm::Sent& sent : form.sent) {
    sent_offsets_.push_back(buffer.reserve_tensor(rows, room_for_row(sent)));
  }
  std::optional<std::size_t> lengths;  // Those of queries and of keys are one tensor.
  for (const PackedForm::Made& made : form.made) {
    if (made.kind == PackedKind::cumulative_lengths) {
      const std::size_t most = (rows * to_size(form.length)) + 1;
      if (!lengths) lengths = buffer.reserve_tensor(most, size_of(made.dtype));
      made_offsets_.push_back(*lengths);
    } else {
      const std::size_t row = made.is_tensor() ? made.row.elements() * size_of(made.dtype) : 0;
      made_offsets_.push_back(buffer.reserve_tensor(rows, row));
    }
  }
}

bool PackedBatch::is_narrow(std::size_t field) const {
  return std::ranges::count(form_->sent, field, &PackedForm::Sent::field) > 0;
}

std::size_t PackedBatch::place(std::size_t field, std::size_t row, std::size_t bytes) {
  const auto sent = std::ranges::find(form_->sent, field, &PackedForm::Sent::field);
  const std::size_t width = bytes / sent->elements;
  if (width * sent->elements != bytes || !std::has_single_bit(width) || width > sent->widest) {
    throw WorkerError("a worker sent a record with a wrong size");
  }
  const std::size_t number = to_size(sent - form_->sent.begin());
  widths_[(number * rows_) + row] = static_cast<std::uint8_t>(width);
  return sent_offsets_[number] + (row * room_for_row(*sent));
}

void PackedBatch::find_runs(const std::vector<std::string>& rows) {
  for (std::uint32_t row = 0; row < rows_; ++row) {
    Run run{row};
    for (std::size_t at = 0; at + sizeof run.length <= rows[row].size(); at += sizeof run.length) {
      std::memcpy(&run.length, &rows[row][at], sizeof run.length);
      if (run.length < 1 || run.length > form_->length - run.begin) {
        throw WorkerError("a worker sent a packed row with wrong lengths");
      }
      ++run.id;
      runs_.push_back(run);
      run.begin += run.length;
    }
    tokens_ += run.begin;
    if (run.begin < form_->length) runs_.push_back({row, run.begin, form_->length - run.begin, 0});
  }
  for (const Run& run : runs_) longest_ = std::max(longest_, run.length);
}

void PackedBatch::close(const std::vector<std::vector<std::string>>& host_bytes,
                        BufferPlan& buffer) {
  find_runs(host_bytes[form_->documents]);
  bool has_lengths = false;
  for (std::size_t made = 0; made < form_->made.size(); ++made) {
    const PackedKind kind = form_->made[made].kind;
    if (kind == PackedKind::values) {
      make_values(made, buffer);
    } else if (kind == PackedKind::cumulative_lengths) {
      if (!std::exchange(has_lengths, true)) make_cumulative_lengths(made, buffer);
    } else if (form_->made[made].is_tensor()) {
      make_by_document(made, buffer);
    }
    if (form_->made[made].is_tensor()) tensors_[made] = placed(made);
  }
}

// `begin` and `count` are in elements.
Move PackedBatch::widening(std::size_t made, std::size_t row, std::size_t begin,
                           std::size_t count) const {
  const PackedForm::Made& tensor = form_->made[made];
  const PackedForm::Sent& sent = form_->sent[tensor.sent];
  const std::uint8_t from = widths_[(tensor.sent * rows_) + row];
  const auto to = static_cast<std::uint8_t>(size_of(tensor.dtype));
  return {.destination = made_offsets_[made] + (((row * sent.elements) + begin) * to),
          .bytes = count * to,
          .source = sent_offsets_[tensor.sent] + (row * room_for_row(sent)) + (begin * from),
          .copied = count * to,
          .widening = from == to ? Widening() : Widening{from, to}};
}

void PackedBatch::make_values(std::size_t made, BufferPlan& buffer) const {
  const PackedForm::Made& tensor = form_->made[made];
  const std::size_t elements = tensor.row.elements();
  const std::size_t bytes = elements * size_of(tensor.dtype);
  for (const Run& run : runs_) {
    if (run.begin > 0) continue;
    if (run.id > 0) {
      buffer.add_move(widening(made, run.row, 0, elements));
    } else {
      buffer.add_move(filling(made_offsets_[made] + (run.row * bytes), bytes,
                              repeated(tensor.padding, tensor.dtype)));
    }
  }
}

void PackedBatch::make_by_document(std::size_t made, BufferPlan& buffer) const {
  const PackedForm::Made& tensor = form_->made[made];
  const std::size_t elements = tensor.row.elements() / to_size(form_->length);
  const std::size_t step = elements * size_of(tensor.dtype);
  const std::uint64_t padding = repeated(tensor.padding, tensor.dtype);
  std::size_t to = made_offsets_[made];
  for (const Run& run : runs_) {
    const std::size_t bytes = to_size(run.length) * step;
    if (run.id == 0) {
      buffer.add_move(filling(to, bytes, padding));
    } else if (tensor.kind == PackedKind::segments) {
      buffer.add_move(filling(to, bytes, repeated(run.id, tensor.dtype)));
    } else if (tensor.kind == PackedKind::positions) {
      buffer.add_move({to, bytes, 0, bytes, padding, {0, static_cast<std::uint8_t>(step)}});
    } else {
      buffer.add_move(filling(to, step, padding));
      if (run.length > 1) {
        Move rest = widening(made, run.row, to_size(run.begin + 1) * elements,
                             to_size(run.length - 1) * elements);
        rest.pattern = padding;
        buffer.add_move(rest);
      }
    }
    to += bytes;
  }
}

void PackedBatch::make_cumulative_lengths(std::size_t made, BufferPlan& buffer) const {
  const auto start_of = [&](std::size_t run) {
    const auto row = static_cast<std::int64_t>(run < runs_.size() ? runs_[run].row : rows_);
    return (row * form_->length) + (run < runs_.size() ? runs_[run].begin : 0);
  };
  for (std::size_t run = 0; run <= runs_.size(); run += 2) {
    buffer.add_move({.destination = made_offsets_[made] + (run * sizeof(std::int32_t)),
                     .bytes = (run < runs_.size() ? 2 : 1) * sizeof(std::int32_t),
                     .pattern = pair_of(start_of(run), start_of(run + 1))});
  }
}

PlacedTensor PackedBatch::placed(std::size_t made) const {
  const PackedForm::Made& tensor = form_->made[made];
  std::vector<std::int64_t> shape = tensor.kind == PackedKind::cumulative_lengths
                                        ? batch_shape_of(runs_.size() + 1, {})
                                        : batch_shape_of(rows_, tensor.row);
  return {tensor.dtype, std::move(shape), made_offsets_[made]};
}

std::int64_t PackedBatch::number(std::size_t made) const {
  return form_->made[made].kind == PackedKind::longest ? longest_ : 0;
}

std::int64_t PackedBatch::padding() const {
  return (static_cast<std::int64_t>(rows_) * form_->length) - tokens_;
}

}  // namespace stoker
