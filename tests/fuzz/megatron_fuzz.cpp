// Megatron's .idx, beside a .bin of a fixed size. It is read with and without listed lengths, and
// the two must agree. The input is also scanned as a flat file with a separator.

#include "data/sources/source.hpp"
#include "tests/fuzz/source_trial.hpp"

namespace {

constexpr std::size_t kBinBytes = 4096;

std::string idx(char type, std::int64_t width, const std::vector<std::int32_t>& lengths,
                const std::vector<std::int64_t>& bounds, const std::string& modes = "") {
  std::string file = std::string("MMIDIDX\0\0", 9) + fuzz::raw(std::uint64_t{1}) + type +
                     fuzz::raw(lengths.size()) + fuzz::raw(bounds.size());
  for (const std::int32_t length : lengths) file += fuzz::raw(length);
  std::int64_t offset = 0;
  for (const std::int32_t length : lengths) {
    file += fuzz::raw(offset);
    offset += length * width;
  }
  for (const std::int64_t bound : bounds) file += fuzz::raw(bound);
  return file + modes;
}

using Documents = std::vector<std::optional<std::vector<std::uint8_t>>>;

/// Each column of each document, or nothing where that is bad. Empty if the source is refused.
Documents read_all(const stoker::Megatron& spec, std::vector<std::string> ordered_by) {
  const auto source = stoker::open_source(spec, {});
  source->prepare({{"sequence_lengths", "sequence_modes"}, false, std::move(ordered_by)});
  std::vector<std::uint8_t> listed;
  try {
    listed = source->list([] {});
  } catch (const stoker::PipelineError&) {
    return {};
  }
  const stoker::Index index = stoker::open_index(listed);
  Documents documents;
  for (std::int64_t sample = 0; sample < index.size(); ++sample) {
    for (std::size_t column = 0; column < index.catalog().schema.size(); ++column) {
      auto& bytes = documents.emplace_back();
      try {
        const stoker::Value value = source->locate(index, sample, {&column, 1}).value;
        value.read(bytes.emplace(value.size()));
      } catch (const stoker::BadData&) {
        fuzz::require(!index.has_lengths(0), "a listing of the lengths finds all damage");
      }
    }
  }
  return documents;
}

}  // namespace

std::vector<std::string> fuzz::seeds() {
  return {idx(8, 2, {3, 1, 2}, {0, 1, 2, 3}), idx(4, 4, {2, 0, 5, 1}, {0, 0, 3, 3, 4}),
          idx(1, 1, {4, 4}, {0, 2}, "\x01\x02"), idx(6, 8, {}, {0, 0})};
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::set_cache(false);
  [[maybe_unused]] static const std::string bin = [] {
    std::string tokens;
    for (std::uint16_t i = 1; tokens.size() < kBinBytes; ++i) tokens += fuzz::raw(i);
    return fuzz::scratch_file("text.bin", tokens);
  }();
  const std::string file = fuzz::scratch_file("text.idx", fuzz::as_text(data, size));
  const stoker::Megatron spec{file, {"trailing"}};
  const Documents looked_up = read_all(spec, {});
  const Documents listed = read_all(spec, {"tokens"});
  fuzz::require(listed.empty() || listed == looked_up, "listed lengths change no document");
  fuzz::try_source(stoker::Tokens{
      .path = file, .dtype = stoker::DType::uint16, .accept = {"format"}, .separator = 0});
  return 0;
}
