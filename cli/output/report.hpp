#pragma once

// Puts numbers and statistics into words.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "stoker/device.hpp"
#include "stoker/stats.hpp"

namespace stoker::cli {

/// 0 if the whole is 0.
inline double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

/// "1,281,167".
std::string grouped(std::int64_t number);

/// "1 batch", "2 batches".
std::string counted(std::int64_t number, std::string_view one, std::string_view many);

/// A number a second, without its unit.
std::string rate_text(std::int64_t count, double seconds);

/// "1.5 GiB".
std::string size_text(std::size_t bytes);

/// "12.3 ms".
std::string time_text(double seconds);

/// One line of a table of two columns.
std::string table_row(std::string_view name, std::string_view value);

/// Lines that say how fast `stats` went, over `seconds`, and where the time and memory went.
/// Then come `more_rows`, and last of all what limited it.
std::string report(const Stats& stats, double seconds, Device device,
                   std::string_view more_rows = {});

}  // namespace stoker::cli
