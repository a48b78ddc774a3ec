#pragma once

#include <filesystem>

namespace stoker {

/// The folder of the library or program that holds this code, or empty if it cannot be found.
std::filesystem::path own_folder();

}  // namespace stoker
