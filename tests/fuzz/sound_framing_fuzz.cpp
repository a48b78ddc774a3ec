// The checks of a sound file's framing, without libsndfile and its decoders.

#include <boost/crc.hpp>

#include "base/system/faults.hpp"
#include "data/codecs/audio/sound_container.hpp"
#include "tests/fuzz/images.hpp"

using namespace std::string_literals;

namespace {

using fuzz::little;

std::string ogg_page(unsigned flags) {
  std::string page = "OggS\0"s + little(flags, 21) + "\x02\x09\x03" + fuzz::noise_bytes(12);
  boost::crc_optimal<32, 0x04c11db7> crc;
  crc.process_bytes(page.data(), page.size());
  return page.replace(22, 4, little(crc.checksum(), 4));
}

/// MPEG-2 layer III, mono, at 8 kbit/s and 16 kHz.
std::string mp3_frame(std::string content) {
  content.resize(23, 'a');
  return "\xff\xf3\x18\xc4" + little(0, 9) + content;
}

}  // namespace

std::vector<std::string> fuzz::seeds() {
  const std::string frames = mp3_frame("") + mp3_frame("");
  return {ogg_page(2) + ogg_page(0) + ogg_page(4),
          frames + "TAG" + little(0, 125),
          "ID3\x03\0\0\0\0\0\x02.."s + mp3_frame("Xing\0\0\0\x01\0\0\0\x02"s) + frames,
          "caff\0\x01\0\0free"s + little(0, 8) + "data" + little(0, 7) + "\x04....",
          "NIST_1A\n   1024\nsample_count -i 20\nend_head\n",
          "riff" + little(0, 12) + little(24, 8)};
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view file = fuzz::as_text(data, size);
  try {
    const std::string_view part = stoker::checked_sound_stream(file).bytes;
    fuzz::require(part.empty() || (part.data() >= file.data() &&
                                   part.data() + part.size() <= file.data() + file.size()),
                  "the stream is a part of the file");
  } catch (const stoker::BadData&) {
    return 0;
  }
  return 0;
}
