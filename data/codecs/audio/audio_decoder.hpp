#pragma once

#include <memory>
#include <span>
#include <string>

#include "base/tensor/buffer.hpp"
#include "data/codecs/audio/sound_file.hpp"
#include "stoker/pipeline.hpp"

namespace stoker {

/// Reads what libsndfile reads, as `soundfile.read(file, dtype="float32", always_2d=True)` does.
/// Every fault in a file is thrown as BadData, and leaves the object ready for the next `open`.
class AudioDecoder {
 public:
  /// Reads the headers, and checks that the decoded samples fit `limits.sample_bytes`. There may be
  /// no frames. The bytes must stay valid until `decode` returns.
  AudioInfo open(Bytes file, const Limits& limits);

  /// Decodes frames x channels into `out`, which must hold exactly `samples()`. Call it once after
  /// each `open`. Damage to compressed sound, and a truncated FLAC, are found only here.
  void decode(std::span<float> out);

 private:
  std::string mended_;  ///< A corrected copy of a file whose header libsndfile would misread.
  std::unique_ptr<SoundFile> sound_;
  AudioInfo info_;
};

}  // namespace stoker
