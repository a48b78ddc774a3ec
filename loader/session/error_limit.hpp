#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "pipeline/spec/pipeline_spec.hpp"
#include "stoker/batch.hpp"

namespace stoker {

/// Holds one rank to `max_error_rate`. It has no threads, clocks or system calls.
///
/// The limit is on a whole epoch over all ranks: `max_error_rate` of its samples may be bad, or
/// `kFreeErrors` if that is more. Ranks do not talk, so each judges the epoch by its own rows. It
/// objects once it has met more than the limit by itself, or a number that data within the limit
/// would deal to it less than once in 10^12 epochs. So data within the limit passes in every epoch
/// and at every world size.
class ErrorLimit {
 public:
  /// `samples` are those of an epoch.
  ErrorLimit(const PipelineSpec& spec, std::int64_t samples, int world);

  /// Forgets the rows so far, as an epoch begins or is resumed.
  void reset() { met_ = {}; }

  /// Takes a batch's `index`, and its errors in the order of their rows. Returns whether those
  /// show that the epoch is over the limit.
  bool add(std::span<const std::int64_t> index, std::span<const BadSample> errors);

  /// What has been met, and what is allowed.
  [[nodiscard]] std::string describe() const;

 private:
  /// What the order deals to ranks independently. Bad samples within one such unit count as one
  /// piece of evidence, since a damaged stretch of a file reaches one rank whole.
  enum class Unit : std::uint8_t { sample, neighbours, batch };

  /// In this epoch. A row counts once, however many replacements were tried for it.
  struct Met {
    std::int64_t rows = 0;
    std::int64_t bad_rows = 0;
    std::int64_t bad_units = 0;
  };

  [[nodiscard]] double limit() const;
  [[nodiscard]] bool is_exceeded() const;

  double rate_;
  std::int64_t samples_;
  int world_;
  Unit unit_ = Unit::sample;
  Met met_;
};

}  // namespace stoker
