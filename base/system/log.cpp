#include "base/system/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>
#include <unistd.h>

#include <cstdlib>
#include <mutex>

#include "base/text/text.hpp"

namespace stoker::log {
namespace {

/// One `write` a line, so that the lines of many ranks do not mix.
class StderrSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
  void sink_it_(const spdlog::details::log_msg& message) override {
    const std::string line =
        fmt::format("stoker: {}{}\n", message.level == spdlog::level::warn ? "warning: " : "",
                    printable({message.payload.data(), message.payload.size()}));
    [[maybe_unused]] const auto written = ::write(STDERR_FILENO, line.data(), line.size());
  }
  void flush_() override {}
};

/// It takes no lock that a fork could leave held, is not in the host's spdlog registry, and is
/// never destroyed, since a loader may outlive `main`.
spdlog::logger& logger() {
  static auto* const instance = [] {
    auto* made = new spdlog::logger("stoker", std::make_shared<StderrSink>());
    const char* const set = std::getenv("STOKER_LOG");
    const std::string level = set == nullptr ? "" : set;
    const auto parsed = spdlog::level::from_str(level);
    if (parsed != spdlog::level::off || level == "off") made->set_level(parsed);
    return made;
  }();
  return *instance;
}

void write(spdlog::level::level_enum level, std::string_view message) {
  logger().log(level, spdlog::string_view_t(message.data(), message.size()));
}

}  // namespace

void debug(std::string_view message) { write(spdlog::level::debug, message); }
void info(std::string_view message) { write(spdlog::level::info, message); }
void warn(std::string_view message) { write(spdlog::level::warn, message); }

}  // namespace stoker::log
