#pragma once

#include <string>

#include "stoker/batch.hpp"

namespace stoker::cli {

/// A line of JSON with the batch's place, its rows' indices, and each field's CRC-32.
std::string digest_line(const Batch& batch);

}  // namespace stoker::cli
