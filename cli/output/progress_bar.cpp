#include "cli/output/progress_bar.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string>

#include "cli/output/output.hpp"
#include "cli/output/report.hpp"

namespace stoker::cli {
namespace {

constexpr double kSecondsBetweenDraws = 0.1;
constexpr std::size_t kBarColumns = 30;
constexpr std::string_view kEraseRest = "\x1b[K";

bool on_terminal() {
  const char* const terminal = std::getenv("TERM");
  return ::isatty(STDERR_FILENO) != 0 &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

std::size_t terminal_columns() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

ProgressBar::ProgressBar() : enabled_(on_terminal()) {}

void ProgressBar::show(std::string_view label, std::int64_t done, std::int64_t total,
                       std::int64_t samples) {
  if (!enabled_) return;
  const double seconds = since_start_.seconds();
  if (seconds < next_draw_seconds_) return;
  next_draw_seconds_ = seconds + kSecondsBetweenDraws;

  const double share = std::min(1.0, ratio(static_cast<double>(done), static_cast<double>(total)));
  const std::string filled(static_cast<std::size_t>(share * kBarColumns), '#');
  const std::string line =
      total == 0
          ? fmt::format("{} {}, {} samples/s", label, grouped(done), rate_text(samples, seconds))
          : fmt::format("{} [{:.<{}}] {}/{}, {} samples/s", label, filled, kBarColumns,
                        grouped(done), grouped(total), rate_text(samples, seconds));
  // The cursor is left at the line's start, so that a warning from the library replaces the bar.
  print_aside(fmt::format("\r{}{}\r", line.substr(0, terminal_columns() - 1), kEraseRest));
  drawn_ = true;
}

void ProgressBar::erase() noexcept {
  if (drawn_) print_aside("\r\x1b[K");
  drawn_ = false;
}

}  // namespace stoker::cli
