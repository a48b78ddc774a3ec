// RecordIO's framing, image headers and .idx files. An input is a .rec, and after "IDX" its .idx.

#include "data/sources/source.hpp"
#include "tests/fuzz/source_trial.hpp"

namespace {

std::string part(std::uint32_t kind, std::string data) {
  const auto word = static_cast<std::uint32_t>(kind << 29U | data.size());
  data.resize(stoker::round_up(data.size(), 4));
  return fuzz::raw(0xced7230aU) + fuzz::raw(word) + data;
}

std::string header(std::uint32_t labels) {
  return fuzz::raw(labels) + fuzz::raw(3.0F) + std::string(16 + (4 * labels), '\0');
}

}  // namespace

std::vector<std::string> fuzz::seeds() {
  return {part(0, header(0) + "image") + part(0, header(2) + "x") + part(0, header(2)),
          part(1, header(1)) + part(2, "") + part(3, "end"),
          part(0, header(0) + "abcd") + part(0, header(0) + "e") + "IDX1\t36\n0\t0\n"};
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::set_cache(false);
  const std::string_view input = fuzz::as_text(data, size);
  const std::size_t mark = input.find("IDX");
  const bool has_idx = mark != std::string_view::npos;
  if (has_idx) fuzz::scratch_file("with.idx", input.substr(mark + 3));
  fuzz::try_source(stoker::RecordIO{
      fuzz::scratch_file(has_idx ? "with.rec" : "without.rec", input.substr(0, mark))});
  return 0;
}
