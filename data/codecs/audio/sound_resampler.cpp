#include "data/codecs/audio/sound_resampler.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/tensor/shape.hpp"

namespace stoker {
namespace {

constexpr double kZeroCrossings = 6;
constexpr double kRollOff = 0.99;

/// A dot product keeps this many partial sums. That fixes the order of its additions, and so the
/// result, whatever vector width the compiler uses.
constexpr std::size_t kLanes = 8;

/// sin(pi * x). libm's may differ between builds in the last place, and this series does not.
double sin_pi(double x) {
  const double whole = std::floor(x + 0.5);
  const double angle = (x - whole) * std::numbers::pi;
  double sum = 1;
  for (int power = 19; power > 1; power -= 2) {
    sum = 1 - (sum * (angle * angle / (power * (power - 1))));
  }
  return (static_cast<std::int64_t>(whole) % 2 == 0 ? angle : -angle) * sum;
}

/// `t` counts zero crossings from the filter's centre.
double windowed_sinc(double t) {
  if (std::abs(t) >= kZeroCrossings) return 0;
  if (t == 0) return 1;
  const double window = sin_pi(0.5 + (t / (2 * kZeroCrossings)));
  return sin_pi(t) / (std::numbers::pi * t) * window * window;
}

float dot_product(const float* a, const float* b, std::size_t count) {
  std::array<float, kLanes> sums{};
  for (std::size_t at = 0; at < count; at += kLanes) {
#pragma GCC unroll 8
    for (std::size_t lane = 0; lane < kLanes; ++lane) sums[lane] += a[at + lane] * b[at + lane];
  }
  return ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
}

}  // namespace

SoundResampler::SoundResampler(int from_rate, int to_rate)
    : from_(to_size(from_rate / std::gcd(from_rate, to_rate))),
      to_(to_size(to_rate / std::gcd(from_rate, to_rate))) {
  // The filter's zero crossings for each input frame.
  const double scale =
      kRollOff * static_cast<double>(std::min(from_, to_)) / static_cast<double>(from_);
  reach_ = static_cast<std::size_t>(kZeroCrossings / scale);
  taps_ = round_up((2 * reach_) + 2, kLanes);
  weights_.reserve(to_ * taps_);
  for (std::size_t phase = 0; phase < to_; ++phase) {
    const double centre =
        static_cast<double>(reach_) + (static_cast<double>(phase) / static_cast<double>(to_));
    for (std::size_t tap = 0; tap < taps_; ++tap) {
      const double t = (static_cast<double>(tap) - centre) * scale;
      weights_.push_back(static_cast<float>(windowed_sinc(t) * scale));
    }
  }
}

std::int64_t SoundResampler::frames_after(std::int64_t frames, int from_rate, int to_rate) {
  const std::int64_t from = from_rate / std::gcd(from_rate, to_rate);
  const std::int64_t to = to_rate / std::gcd(from_rate, to_rate);
  // torchaudio rounds to float32 before it rounds up, which can make a clip a frame shorter.
  const auto length = static_cast<float>(static_cast<double>(frames) * static_cast<double>(to) /
                                         static_cast<double>(from));
  return std::min(static_cast<std::int64_t>(std::ceil(length)), ((frames / from) + 1) * to);
}

void SoundResampler::run(std::span<const float> in, std::size_t channels,
                         std::span<float> out) const {
  const std::size_t in_frames = in.size() / channels;
  const std::size_t out_frames = out.size() / channels;
  // One channel at a time, with silence before and after it.
  std::vector<float> padded(std::max(in_frames, out_frames * from_ / to_) + taps_);
  const std::size_t whole_step = from_ / to_;
  const std::size_t phase_step = from_ % to_;
  for (std::size_t channel = 0; channel < channels; ++channel) {
    for (std::size_t frame = 0; frame < in_frames; ++frame) {
      padded[reach_ + frame] = in[(frame * channels) + channel];
    }
    std::size_t first = 0;
    std::size_t phase = 0;
    for (std::size_t frame = 0; frame < out_frames; ++frame) {
      out[(frame * channels) + channel] =
          dot_product(&padded[first], &weights_[phase * taps_], taps_);
      phase += phase_step;
      const std::size_t carry = phase >= to_ ? 1 : 0;
      phase -= carry * to_;
      first += whole_step + carry;
    }
  }
}

}  // namespace stoker
