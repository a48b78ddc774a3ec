#pragma once

#include <cstdint>
#include <string_view>

#include "base/system/clock.hpp"

namespace stoker::cli {

/// One line on stderr, redrawn in place and erased at the end. It draws only on a terminal.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  [[nodiscard]] bool enabled() const { return enabled_; }

  /// Shows `done` of `total`, and the rate of `samples`, which are counted since the bar was made.
  /// A total of 0 is one that is not known. Cheap enough to call for every batch.
  void show(std::string_view label, std::int64_t done, std::int64_t total, std::int64_t samples);

  /// Makes room for other output on the terminal, until the next `show`.
  void erase() noexcept;

 private:
  bool enabled_;
  bool drawn_ = false;
  Stopwatch since_start_;
  double next_draw_seconds_ = 0;
};

}  // namespace stoker::cli
