#pragma once

namespace stoker {

/// The highest rate, in Hz, that sound is resampled from or to. It bounds the filter's table.
constexpr int kMostSampleRate = 1'000'000;

/// libsndfile's limit.
constexpr int kMostSoundChannels = 1024;

}  // namespace stoker
