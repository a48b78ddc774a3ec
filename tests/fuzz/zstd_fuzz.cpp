// The loop around libzstd: frames in a row, skippable ones, and ones that are cut short.

#include "data/storage/zstd.hpp"

#include "base/system/faults.hpp"
#include "base/tensor/packing.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace {

/// A frame with one block, which holds up to 31 bytes as they are.
std::string frame_of(const std::string& content) {
  const auto size = static_cast<char>(content.size());
  return std::string("\x28\xb5\x2f\xfd\x20") + size + static_cast<char>((size * 8) + 1) +
         std::string(2, '\0') + content;
}

std::optional<std::string> decompressed(std::string_view packed) {
  stoker::ByteReader reader(stoker::bytes_of(packed));
  std::string content;
  try {
    stoker::zstd_decompressor()->read_all(reader, [&](stoker::Bytes bytes) {
      if (content.size() > 1 << 20) throw stoker::BadData("enough");
      content += stoker::text_of(bytes);
    });
  } catch (const stoker::BadData&) {
    return std::nullopt;
  }
  return content;
}

}  // namespace

std::vector<std::string> fuzz::seeds() {
  return {frame_of("a,b\n"), frame_of("") + frame_of("1,2\n"),
          std::string("\x50\x2a\x4d\x18\x01\0\0\0x", 9) + frame_of("y")};
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string packed(fuzz::as_text(data, size));
  const auto content = decompressed(packed);
  if (!content || content->size() > 1 << 19) return 0;
  fuzz::require(decompressed(packed + frame_of("end")) == *content + "end", "every frame is read");
  fuzz::require(!decompressed(packed.substr(0, size - 1)), "a frame that is cut short is refused");
  return 0;
}
