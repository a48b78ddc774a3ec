// The loop around zlib: members in a row, padding, and ends that come too soon.

#include "data/storage/inflate.hpp"

#include <zlib.h>

#include "base/system/faults.hpp"
#include "base/tensor/packing.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace {

std::string packed(std::string_view plain) {
  uLongf size = ::compressBound(plain.size());
  std::string out(size, '\0');
  ::compress(reinterpret_cast<Bytef*>(out.data()), &size, stoker::bytes_of(plain).data(),
             plain.size());
  return out.substr(0, size);
}

std::string unpacked(std::string_view input) {
  stoker::ByteReader reader(stoker::bytes_of(input));
  std::string out;
  stoker::inflate_all(reader, [&](stoker::Bytes bytes) { out += stoker::text_of(bytes); });
  return out;
}

}  // namespace

std::vector<std::string> fuzz::seeds() {
  return {packed("one") + packed(std::string(200'000, 'x')) + std::string(3, '\0')};
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string input(fuzz::as_text(data, size));
  const std::string member = packed(input);
  fuzz::require(unpacked(member + std::string(size % 3, '\0') + member) == input + input,
                "members are joined");
  try {
    unpacked(input);
  } catch (const stoker::BadData&) {  // NOLINT(bugprone-empty-catch): damaged
  }
  return 0;
}
