#pragma once

#include <string>

namespace stoker::cli {

/// Has one real worker decode one small picture, in a temporary folder.
/// Returns what went wrong, or an empty string.
std::string try_worker();

}  // namespace stoker::cli
