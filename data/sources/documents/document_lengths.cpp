#include "data/sources/documents/document_lengths.hpp"

namespace stoker::documents {
namespace {

constexpr std::size_t kBetweenMarks = 16;
constexpr std::size_t kLengthsAtOnce = 1 << 20;

}  // namespace

Column tokens_column(DType dtype) {
  return {"tokens", Column::Kind::tensor, dtype, Shape::of({Column::kVaries})};
}

void set_lengths(IndexBuilder& index, Spill<std::int32_t> lengths, const Advance& advance) {
  Spill<std::uint64_t> marks;
  std::uint64_t tokens = 0;
  for (std::size_t sample = 0; sample < lengths.size(); ++sample) {
    if (sample % kBetweenMarks == 0) marks.push_back(tokens);
    if (sample % kLengthsAtOnce == 0) advance(0);
    tokens += to_size(lengths[sample]);
  }
  index.set_table(kMarks, std::move(marks));
  index.set_lengths(0, std::move(lengths));
}

TokenRange range_of(const Index& index, std::int64_t sample, std::uint64_t tokens_before) {
  const std::size_t mark = to_size(sample) / kBetweenMarks;
  const auto lengths =
      index.lengths_in(0).slice(mark * kBetweenMarks, (to_size(sample) % kBetweenMarks) + 1);
  std::uint64_t first = index.items<std::uint64_t>(kMarks)[mark];
  for (const std::int32_t earlier : lengths.first(lengths.size() - 1)) first += to_size(earlier);
  const std::int32_t length = lengths.back();
  if (length < 0 || first < tokens_before) refuse_index();
  return {first - tokens_before, to_size(length)};
}

}  // namespace stoker::documents
