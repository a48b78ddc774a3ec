#pragma once

#include "stoker/ops.hpp"

namespace stoker {

/// The highest rate, in Hz, that sound is resampled from or to. It bounds the filter's table.
constexpr int kMostSampleRate = 1'000'000;

/// libsndfile's limit.
constexpr int kMostSoundChannels = 1024;

/// The rate and channels that a clip must have, or else be a bad sample.
struct RequiredSound {
  static constexpr int kAny = 0;

  /// None of the source's first clips could be read, so no clip is known to match them.
  static constexpr int kUnknown = -1;

  int sample_rate = kAny;
  int channels = kAny;
};

struct AudioStep {
  DecodeAudio op;

  /// Stands in for the keys that the op leaves out. The worker that lists the source finds it, and
  /// stores it in the index.
  RequiredSound required{};
};

}  // namespace stoker
