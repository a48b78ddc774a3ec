// Packing. The bytes are the arguments and the documents' lengths, and are also tried as a
// snapshot.

#include <algorithm>
#include <numeric>

#include "pipeline/packing/row_plan.hpp"
#include "stoker/errors.hpp"
#include "stoker/stream_packer.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace {

namespace st = stoker;
using Lengths = std::vector<std::int32_t>;

void check_plan(const st::Packed& spec, const Lengths& lengths) {
  std::vector<st::IndexBytes> arrays = {st::IndexBytes(st::bytes_of(lengths))};
  const std::vector<st::IndexPart> made = st::plan_rows(spec, lengths, [](std::uint64_t) {});
  for (const st::IndexPart& part : made) arrays.emplace_back(part.bytes);
  const st::RowPlan plan(
      spec, {st::IndexArray<std::int32_t>(arrays[0]), st::IndexArray<std::uint32_t>(arrays[1]),
             st::IndexArray<std::uint32_t>(arrays[2]), st::IndexArray<std::uint64_t>(arrays[3])});
  Lengths given(lengths.size(), -1);
  std::vector<st::DocumentPart> parts;
  for (std::int64_t row = 0; row < plan.rows(); ++row) {
    plan.find(row, parts);
    std::int64_t tokens = 0;
    for (const st::DocumentPart& part : parts) {
      std::int32_t& end = given.at(st::to_size(part.document));
      fuzz::require(part.begin == std::max(end, 0), "a document's parts follow one another");
      end = part.begin + part.length;
      tokens += part.length;
    }
    fuzz::require(tokens > 0 && tokens <= spec.length, "a row is neither empty nor too long");
  }
  fuzz::require(plan.rows() == 0 || given == lengths, "every document is in the rows, whole");
}

/// Its tokens count up from 1.
struct PackedCount {
  PackedCount(const st::Packed& spec, const Lengths& all)
      : lengths(all),
        packer(spec, {{"ids", st::DatumType::tensor(st::DType::int32, {st::DatumType::kVaries})}}) {
  }

  /// Empty at the end.
  Lengths next() {
    const auto draw = [&](std::int64_t /*more*/) -> std::optional<st::Sample> {
      if (at == lengths.size()) return std::nullopt;
      Lengths tokens(st::to_size(lengths[at]));
      std::iota(tokens.begin(), tokens.end(),
                std::accumulate(lengths.data(), &lengths[at++], std::int32_t{1}));
      return st::Sample{st::Datum::sequence(tokens)};
    };
    const auto row = packer.next({draw, [&] { return std::to_string(at); }});
    if (!row) return {};
    const auto tokens = row->front().elements<std::int32_t>();
    return {tokens.begin(), tokens.end()};
  }

  const Lengths& lengths;
  std::size_t at = 0;
  st::StreamPacker packer;
};

void check_stream(const st::Packed& spec, const Lengths& lengths, std::size_t saved_after) {
  PackedCount whole(spec, lengths);
  std::optional<PackedCount> resumed;
  Lengths tokens;
  for (std::size_t rows = 1;; ++rows) {
    const Lengths row = whole.next();
    fuzz::require(!resumed || resumed->next() == row, "a resumed stream gives the same rows");
    if (row.empty()) break;
    tokens.insert(tokens.end(), row.begin(), row.end());
    if (rows != saved_after) continue;
    const std::string saved = whole.packer.save().value();
    resumed.emplace(spec, lengths).packer.load(saved);
    resumed->at = std::stoul(st::StreamPacker::documents_in(saved));
  }
  std::erase(tokens, 0);
  std::ranges::sort(tokens);
  Lengths expected(st::to_size(std::accumulate(lengths.begin(), lengths.end(), 0)));
  std::iota(expected.begin(), expected.end(), 1);
  fuzz::require(tokens == expected, "every token comes once");
}

}  // namespace

std::vector<std::string> fuzz::seeds() {
  return {"\x1f\x20\x09 Documents of many lengths, with @ and ` for the empty ones.",
          "\x0a\x01\x40@@@ Another method, and shorter rows, so that there are several windows.@@"};
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size < 4) return 0;
  const st::Packed spec{.length = 1 + (data[0] % 80),
                        .method = static_cast<st::Packed::Method>(data[1] % 2),
                        .seed = data[1]};
  Lengths lengths;
  for (std::size_t at = 3; at < std::min<std::size_t>(size, 200); ++at) {
    lengths.push_back(data[at] % 32);
  }
  check_plan(spec, lengths);
  check_stream(spec, lengths, data[2]);
  try {
    PackedCount(spec, lengths).packer.load(fuzz::as_text(data, size));
  } catch (const st::Error&) {  // NOLINT(bugprone-empty-catch): damaged
  }
  return 0;
}
