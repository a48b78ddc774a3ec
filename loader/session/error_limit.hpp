#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "pipeline/spec/pipeline_spec.hpp"
#include "stoker/batch.hpp"

namespace stoker {

/// Enforces `max_error_rate` on one rank. It has no threads, clocks or system calls.
///
/// The limit is on a whole epoch over all ranks: `max_error_rate` of its samples may be bad, or
/// `kFreeErrors` if that is more. Ranks do not communicate, so each decides from its own rows. It
/// fails once it alone has seen more than the limit, or so many that data within the limit would
/// give it that count less than once in 10^12 epochs. So data within the limit passes in every
/// epoch and at every world size.
class ErrorLimit {
 public:
  /// `samples` are those of an epoch. A stream has 1, so the rate applies to its rows so far.
  ErrorLimit(const PipelineSpec& spec, std::int64_t samples, int world);

  /// Forgets the rows so far, as an epoch begins or is resumed.
  void reset() { seen_ = {}; }

  /// Takes a batch's `index`, and its errors in the order of their rows. Returns whether those
  /// show that the epoch is over the limit.
  bool add(std::span<const std::int64_t> index, std::span<const BadSample> errors);

  /// How many bad samples were seen and how many are allowed, for the error message.
  [[nodiscard]] std::string describe() const;

 private:
  /// What the order assigns to ranks independently. Bad samples within one such unit count as one
  /// piece of evidence, since a damaged stretch of a file reaches one rank whole.
  enum class Unit : std::uint8_t { sample, neighbours, block, batch };

  /// In this epoch. A row counts once, however many replacements were tried for it.
  struct Counts {
    std::int64_t rows = 0;
    std::int64_t bad_rows = 0;
    std::int64_t bad_units = 0;
  };

  [[nodiscard]] double limit() const;
  [[nodiscard]] bool is_exceeded() const;

  double rate_;
  std::int64_t samples_;
  int world_;
  std::int64_t block_;
  Unit unit_ = Unit::sample;
  Counts seen_;
};

}  // namespace stoker
