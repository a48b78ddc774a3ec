// Sound files, through the checks of their framing and then libsndfile.

#include <optional>

#include "base/system/faults.hpp"
#include "data/codecs/audio/audio_decoder.hpp"
#include "tests/fuzz/images.hpp"

using namespace std::string_literals;

namespace {

using fuzz::little;

std::string chunk(const std::string& name, const std::string& data) {
  return name + little(data.size(), 4) + data;
}

std::string big(std::uint64_t number, std::size_t size) {
  const std::string bytes = little(number, size);
  return {bytes.rbegin(), bytes.rend()};
}

/// Two channels. `extra` is what the coding adds to the format chunk.
std::string format(unsigned coding, unsigned bits, unsigned block, const std::string& extra = "") {
  return chunk("fmt ", little(coding, 2) + little(2, 2) + little(8000, 4) +
                           little(8000UL * block, 4) + little(block, 2) + little(bits, 2) + extra);
}

/// Appends one of FLAC's checksums.
std::string with_crc(const std::string& bytes, unsigned bits, unsigned polynomial) {
  unsigned crc = 0;
  for (const char byte : bytes) {
    crc ^= unsigned{static_cast<std::uint8_t>(byte)} << (bits - 8);
    for (int i = 0; i < 8; ++i) crc = (crc << 1U) ^ (((crc >> (bits - 1)) & 1U) * polynomial);
  }
  return bytes + (bits == 16 ? little(crc >> 8U, 1) : "") + little(crc, 1);
}

/// One verbatim block of 16 samples: 16 bits, one channel, 8 kHz.
std::string flac(unsigned stated_frames) {
  const std::string info = "\0\x10\0\x10"s + little(0, 6) + "\x01\xf4\0\xf0\0\0\0"s +
                           little(stated_frames, 1) + little(0, 16);
  const std::string header = with_crc("\xff\xf8\x64\x08\0\x0f"s, 8, 0x07);
  return "fLaC\x80\0\0\x22"s + info + with_crc(header + "\x02" + fuzz::noise_bytes(32), 16, 0x8005);
}

/// The samples' bytes, or nothing for a bad file.
std::optional<std::string> samples_of(stoker::Bytes file, float filler) {
  constexpr std::size_t kMostBytes = 1 << 20;
  static stoker::AudioDecoder decoder;
  try {
    const stoker::AudioInfo info = decoder.open(file, {.sample_bytes = kMostBytes});
    fuzz::require(info.channels > 0 && info.samples() <= kMostBytes / 4, "the limit holds");
    std::vector<float> samples(info.samples(), filler);
    decoder.decode(samples);
    const auto* bytes = reinterpret_cast<const char*>(samples.data());
    return std::string(bytes, bytes + (4 * samples.size()));
  } catch (const stoker::BadData&) {
    return std::nullopt;
  }
}

}  // namespace

std::vector<std::string> fuzz::seeds() {
  const std::string data = chunk("data", noise_bytes(96));
  const std::string sizes = chunk("ds64", little(168, 8) + little(96, 8) + little(24, 12));
  std::vector<std::string> files{flac(16), flac(0), "ID3\x03\0\0\0\0\0\x02.."s + flac(16),
                                 "RF64\xff\xff\xff\xffWAVE" + sizes + format(1, 16, 4) + data};
  for (const std::string& coding :
       {format(1, 8, 2), format(1, 16, 4), format(1, 24, 6), format(3, 32, 8), format(7, 8, 2),
        format(0x11, 4, 48, little(2, 2) + little(41, 2))}) {
    files.push_back(chunk("RIFF", "WAVE" + coding + data));
  }
  const std::string samples = noise_bytes(96);
  files.push_back(".snd" + big(24, 4) + big(96, 4) + big(3, 4) + big(8000, 4) + big(1, 4) +
                  samples);
  files.push_back("FORM" + big(142, 4) + "AIFFCOMM" + big(18, 4) + big(1, 2) + big(48, 4) +
                  big(16, 2) + big(0x400bfa00, 4) + big(0, 6) + "SSND" + big(104, 4) + big(0, 8) +
                  samples);
  return files;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::require(samples_of({data, size}, 1) == samples_of({data, size}, 2),
                "the result depends on the file alone");
  return 0;
}
