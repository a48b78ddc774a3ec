// Tar headers, and their grouping into samples.

#include "data/sources/source.hpp"
#include "tests/fuzz/source_trial.hpp"
#include "tests/fuzz/tars.hpp"

std::vector<std::string> fuzz::seeds() { return tar_seeds(); }

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::set_cache(false);
  const std::string tar = fuzz::with_tar_checksums(std::string(fuzz::as_text(data, size)));
  fuzz::try_source(stoker::WebDataset{fuzz::scratch_file("a.tar", tar)});
  return 0;
}
