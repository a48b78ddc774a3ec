#pragma once

// Stoker's log, on stderr. `STOKER_LOG` sets the level: debug, info (the default), warn or off.

#include <string_view>

namespace stoker::log {

void debug(std::string_view message);
void info(std::string_view message);
void warn(std::string_view message);

}  // namespace stoker::log
