#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace stoker {

/// Changes the rate of sound as `torchaudio.functional.resample` does by default: by a sinc filter
/// with a Hann window, of 6 zero crossings to each side and a roll-off of 0.99. Its results are the
/// same on every machine.
///
/// It keeps only the weights inside the window, so its memory is about 13 floats for each Hz of the
/// higher rate at most, and its time does not depend on how awkward the ratio is.
class SoundResampler {
 public:
  /// Both rates are positive.
  SoundResampler(int from_rate, int to_rate);

  /// How many frames result from resampling `frames` frames.
  static std::int64_t frames_after(std::int64_t frames, int from_rate, int to_rate);

  /// Both are frames x `channels`, and `out` has the frames that `frames_after` gives.
  void run(std::span<const float> in, std::size_t channels, std::span<float> out) const;

  [[nodiscard]] std::size_t table_bytes() const { return weights_.size() * sizeof(float); }

 private:
  // The rates in their lowest terms. Output frame j lies at input frame j * from_ / to_.
  std::size_t from_;
  std::size_t to_;

  std::size_t reach_;  ///< How many input frames before an output frame contribute to it.
  std::size_t taps_;

  /// `taps_` weights for each of the `to_` phases, the positions between two input frames.
  std::vector<float> weights_;
};

}  // namespace stoker
