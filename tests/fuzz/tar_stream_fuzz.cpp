// A tar that comes through a pipe, in pieces of any size.

#include "data/sources/shards/tar_stream.hpp"

#include <cstdlib>

#include "base/system/faults.hpp"
#include "base/tensor/packing.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "tests/fuzz/tars.hpp"

namespace {

/// The samples, and whether they ended with a refusal.
std::string read_in_pieces(std::string_view rest, std::size_t piece) {
  const stoker::Omissions omissions({"links", "empty"});
  const auto pull = [&](stoker::MutableBytes out) {
    const std::size_t size =
        rest.copy(reinterpret_cast<char*>(out.data()), std::min(piece, out.size()));
    rest.remove_prefix(size);
    return size;
  };
  stoker::TarStream stream(pull, omissions, {});
  std::string seen;
  try {
    while (const auto sample = stream.next()) {
      fuzz::require(!sample->files.empty(), "a sample has a file");
      for (const auto& [suffix, bytes] : sample->files) {
        seen.append(sample->key).append(suffix).append(stoker::text_of(bytes));
      }
    }
  } catch (const stoker::BadData&) {
    seen += "refused";
  }
  return seen;
}

}  // namespace

std::vector<std::string> fuzz::seeds() { return tar_seeds(); }

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  ::setenv("STOKER_LOG", "warn", 0);
  const std::string tar = fuzz::with_tar_checksums(std::string(fuzz::as_text(data, size)));
  const std::string whole = read_in_pieces(tar, SIZE_MAX);
  // How much of a damaged gzip stream comes before the refusal may depend on the pieces.
  if (tar.starts_with('\x1f')) return 0;
  fuzz::require(whole == read_in_pieces(tar, 1 + (size % 700)), "the pieces make no difference");
  return 0;
}
