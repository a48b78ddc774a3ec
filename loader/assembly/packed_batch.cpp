#include "loader/assembly/packed_batch.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "pipeline/plan/packed_form.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

using PackedKind = PackedForm::Made::Kind;

/// What DLPack asks for.
constexpr std::size_t kPackedTensorAlignment = 256;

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

/// Adds a fill. If it goes on from the move before with the same pattern, that one does it.
void add_fill(std::size_t destination, std::size_t bytes, std::uint64_t pattern,
              std::vector<Move>& moves) {
  if (!moves.empty() && moves.back().destination + moves.back().bytes == destination &&
      moves.back().pattern == pattern) {
    moves.back().bytes += bytes;
  } else {
    moves.push_back({.destination = destination, .bytes = bytes, .pattern = pattern});
  }
}

}  // namespace

PackedBatch::PackedBatch(const PackedForm& form, std::size_t rows)
    : form_(&form), rows_(rows), widths_(form.sent.size() * rows) {
  lay_out();
}

std::size_t PackedBatch::bytes_for(const PackedForm& form, std::size_t rows) {
  PackedBatch batch(form, 0);
  batch.rows_ = rows;
  return batch.lay_out();
}

std::size_t PackedBatch::lay_out() {
  std::size_t end = 0;
  const auto reserve = [&](std::size_t bytes) {
    return std::exchange(end, end + round_up(bytes, kPackedTensorAlignment));
  };
  sent_offsets_.clear();
  made_offsets_.clear();
  for (const PackedForm::Sent& sent : form_->sent) {
    sent_offsets_.push_back(reserve(rows_ * room_for_row(sent)));
  }
  std::optional<std::size_t> lengths;  // Those of queries and of keys are one tensor.
  for (const PackedForm::Made& made : form_->made) {
    if (made.kind == PackedKind::cumulative_lengths) {
      if (!lengths) lengths = reserve(((rows_ * to_size(form_->length)) + 1) * size_of(made.dtype));
      made_offsets_.push_back(*lengths);
    } else {
      const std::size_t row = made.is_tensor() ? made.row.elements() * size_of(made.dtype) : 0;
      made_offsets_.push_back(reserve(rows_ * row));
    }
  }
  return end;
}

std::optional<std::size_t> PackedBatch::place(std::size_t field, std::size_t row,
                                              std::size_t bytes) {
  const auto sent = std::ranges::find(form_->sent, field, &PackedForm::Sent::field);
  if (sent == form_->sent.end()) return std::nullopt;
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
                        std::vector<Move>& moves) {
  find_runs(host_bytes[form_->documents]);
  moves.reserve(moves.size() + (3 * runs_.size()) + rows_);
  bool has_lengths = false;
  for (std::size_t made = 0; made < form_->made.size(); ++made) {
    const PackedKind kind = form_->made[made].kind;
    if (kind == PackedKind::values) {
      make_values(made, moves);
    } else if (kind == PackedKind::cumulative_lengths) {
      if (!std::exchange(has_lengths, true)) make_cumulative_lengths(made, moves);
    } else if (form_->made[made].is_tensor()) {
      make_by_document(made, moves);
    }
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

void PackedBatch::make_values(std::size_t made, std::vector<Move>& moves) const {
  const PackedForm::Made& tensor = form_->made[made];
  const std::size_t elements = tensor.row.elements();
  const std::size_t bytes = elements * size_of(tensor.dtype);
  for (const Run& run : runs_) {
    if (run.begin > 0) continue;
    if (run.id > 0) {
      moves.push_back(widening(made, run.row, 0, elements));
    } else {
      add_fill(made_offsets_[made] + (run.row * bytes), bytes,
               repeated(tensor.padding, tensor.dtype), moves);
    }
  }
}

void PackedBatch::make_by_document(std::size_t made, std::vector<Move>& moves) const {
  const PackedForm::Made& tensor = form_->made[made];
  const std::size_t elements = tensor.row.elements() / to_size(form_->length);
  const std::size_t step = elements * size_of(tensor.dtype);
  const std::uint64_t padding = repeated(tensor.padding, tensor.dtype);
  std::size_t to = made_offsets_[made];
  for (const Run& run : runs_) {
    const std::size_t bytes = to_size(run.length) * step;
    if (run.id == 0) {
      add_fill(to, bytes, padding, moves);
    } else if (tensor.kind == PackedKind::segments) {
      add_fill(to, bytes, repeated(run.id, tensor.dtype), moves);
    } else if (tensor.kind == PackedKind::positions) {
      moves.push_back({to, bytes, 0, bytes, padding, {0, static_cast<std::uint8_t>(step)}});
    } else {
      add_fill(to, step, padding, moves);
      if (run.length > 1) {
        moves.push_back(widening(made, run.row, to_size(run.begin + 1) * elements,
                                 to_size(run.length - 1) * elements));
        moves.back().pattern = padding;
      }
    }
    to += bytes;
  }
}

void PackedBatch::make_cumulative_lengths(std::size_t made, std::vector<Move>& moves) const {
  const auto start_of = [&](std::size_t run) {
    const auto row = static_cast<std::int64_t>(run < runs_.size() ? runs_[run].row : rows_);
    return (row * form_->length) + (run < runs_.size() ? runs_[run].begin : 0);
  };
  for (std::size_t run = 0; run <= runs_.size(); run += 2) {
    moves.push_back({.destination = made_offsets_[made] + (run * sizeof(std::int32_t)),
                     .bytes = (run < runs_.size() ? 2 : 1) * sizeof(std::int32_t),
                     .pattern = pair_of(start_of(run), start_of(run + 1))});
  }
}

std::optional<BatchLayout::Tensor> PackedBatch::tensor(std::size_t made) const {
  const PackedForm::Made& tensor = form_->made[made];
  if (!tensor.is_tensor()) return std::nullopt;
  std::vector<std::int64_t> shape = {static_cast<std::int64_t>(rows_)};
  shape.insert(shape.end(), tensor.row.extents.begin(),
               tensor.row.extents.begin() + tensor.row.rank);
  if (tensor.kind == PackedKind::cumulative_lengths) shape = {std::ssize(runs_) + 1};
  return BatchLayout::Tensor{tensor.dtype, std::move(shape), made_offsets_[made]};
}

std::int64_t PackedBatch::number(std::size_t made) const {
  return form_->made[made].kind == PackedKind::longest ? longest_ : 0;
}

std::int64_t PackedBatch::padding() const {
  return (static_cast<std::int64_t>(rows_) * form_->length) - tokens_;
}

}  // namespace stoker
