#pragma once

#include <utility>

#include "base/system/clock.hpp"
#include "shm/record.hpp"

namespace stoker {

/// Divides a worker's time among reading, decoding and transforming. The clock is read only when
/// the account changes, since loading a small sample takes no longer than a few readings of it.
class Meter {
 public:
  using Account = double Effort::*;

  static constexpr Account kRead = &Effort::read_seconds;
  static constexpr Account kDecode = &Effort::decode_seconds;
  static constexpr Account kTransform = &Effort::transform_seconds;
  static constexpr Account kNone = nullptr;

  /// The time from now on goes to this account.
  void enter(Account account) {
    if (account == account_) return;
    settle();
    account_ = account;
  }

  void count_read(std::size_t bytes) { spent_.read_bytes += static_cast<std::int64_t>(bytes); }

  /// What was spent since the last call. The time from now on goes to `next`.
  Effort take(Account next) {
    settle();
    account_ = next;
    return std::exchange(spent_, {});
  }

 private:
  void settle() {
    const double seconds = watch_.lap();
    if (account_ != kNone) spent_.*account_ += seconds;
  }

  Stopwatch watch_;
  Account account_ = kNone;
  Effort spent_;
};

}  // namespace stoker
