// The headers of .npy, IDX and token files. Each input is tried as all three.

#include "data/sources/source.hpp"
#include "tests/fuzz/source_trial.hpp"

namespace {

std::string npy(const std::string& descr, const std::string& fortran, const std::string& shape) {
  using namespace std::string_literals;
  const std::string header =
      "{'descr': '" + descr + "', 'fortran_order': " + fortran + ", 'shape': " + shape + ", }\n";
  return "\x93NUMPY\x01\x00"s + fuzz::raw(static_cast<std::uint16_t>(header.size())) + header +
         std::string(96, '\x01');
}

}  // namespace

std::vector<std::string> fuzz::seeds() {
  using namespace std::string_literals;
  return {npy("<u2", "False", "(12L,)"),
          npy(">c8", "False", "(2, 3)"),
          npy(">i2", "True", "(2, 3, 2)"),
          "\0\0\x08\x03\0\0\0\x02\0\0\0\x01\0\0\0\x02wxyz"s,
          "\0\0\x0b\x02\0\0\0\x01\0\0\0\x02wxyz"s,
          raw(20240520) + raw(1) + raw(6) + std::string(1024, '\0')};
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::set_cache(true);
  const std::string file = fuzz::scratch_file("array", fuzz::as_text(data, size));
  fuzz::try_source(stoker::Npy{{{"label", file}}});
  fuzz::try_source(stoker::Idx{.images = file});
  fuzz::try_source(stoker::Idx{.images = file, .labels = file});
  fuzz::try_source(
      stoker::Tokens{.path = file, .dtype = stoker::DType::uint16, .length = 4, .stride = 3});
  return 0;
}
