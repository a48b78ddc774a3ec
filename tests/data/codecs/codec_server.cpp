// Decodes files for tests/data/codecs/server.py. Each request is a line, and then the file's bytes:
//
//   SIZE MODE EXIF LEFT TOP RIGHT BOTTOM IMAGE_PIXELS SAMPLE_BYTES
//
// A window of all zeros means the whole picture. The answer is a line, "bad MESSAGE" or
// "DTYPE ORIENTATION_OR_RATE SHAPE...|DAMAGE", and after the second the array's bytes.

#include <iostream>
#include <vector>

#include "base/system/faults.hpp"
#include "base/text/text.hpp"
#include "data/codecs/audio/audio_decoder.hpp"
#include "data/codecs/image/image_format.hpp"

namespace {

using namespace stoker;

struct Request {
  std::string mode;
  bool exif = false;
  Rect window;
  Limits limits;
  std::vector<std::uint8_t> file;
};

bool read_request(Request& request) {
  std::size_t size = 0;
  auto& [x, y] = request.window;
  std::cin >> size >> request.mode >> request.exif >> x.begin >> y.begin >> x.end >> y.end >>
      request.limits.image_pixels >> request.limits.sample_bytes;
  request.file = std::vector<std::uint8_t>(size);
  std::cin.ignore().read(reinterpret_cast<char*>(request.file.data()), std::ssize(request.file));
  return std::cin.good();
}

/// The orientation that an image file states, from 1 (upright, or none stated) to 8.
int orientation_of(Bytes file) {
  for (const ImageFormat* format : kImageFormats) {
    if (format->orientation && format->recognises(text_of(file))) {
      return format->orientation(text_of(file));
    }
  }
  return 1;
}

void answer(const Request& request, ImageDecoder& decoder) {
  ImageCodec& codec = decoder.codec_for(request.file, request.exif ? Exif::apply : Exif::ignore);
  const Extent extent = codec.open(request.file, request.limits);
  const Rect window = request.window.empty() ? Rect::whole(extent) : request.window;
  const bool unchanged = request.mode == "unchanged";
  const PixelType type =
      unchanged ? codec.unchanged_type() : PixelType{request.mode == "rgb" ? 3 : 1};
  ImageView view{nullptr, codec.widen(window), type.bytes()};
  std::vector<std::uint8_t> pixels(view.bytes(), 0xa5);
  view.data = pixels.data();
  if (unchanged) {
    codec.decode_unchanged(view);
  } else {
    codec.decode(view);
  }
  std::cout << name_of(type.dtype) << ' ' << orientation_of(request.file) << ' ' << window.y.size()
            << ' ' << window.x.size() << ' ' << type.channels << '|' << printable(codec.damage())
            << '\n';
  for (int y = window.y.begin; y < window.y.end; ++y) {
    std::cout.write(reinterpret_cast<char*>(view.at(window.x.begin, y)),
                    window.x.size() * type.bytes());
  }
}

void answer(const Request& request, AudioDecoder& decoder) {
  const AudioInfo info = decoder.open(request.file, request.limits);
  std::vector<float> samples(info.samples());
  decoder.decode(samples);
  std::cout << "float32 " << info.sample_rate << ' ' << info.frames << ' ' << info.channels
            << "|\n";
  std::cout.write(reinterpret_cast<char*>(samples.data()), std::ssize(samples) * 4);
}

}  // namespace

int main() {
  std::ios::sync_with_stdio(false);
  for (const std::string& codec : codec_descriptions()) std::cout << codec << ' ';
  std::cout << '\n' << std::flush;
  ImageDecoder images;
  AudioDecoder audio;
  for (Request request; read_request(request); std::cout.flush()) {
    try {
      if (request.mode == "audio") {
        answer(request, audio);
      } else {
        answer(request, images);
      }
    } catch (const BadData& fault) {
      std::cout << "bad " << printable(fault.what()) << '\n';
    }
  }
}
