#pragma once
#include <stdlib.h>
#include <filesystem>
#include "data/storage/cache_folder.hpp"
namespace stoker {
inline std::string writable_cache_root() { for (auto& r : cache_roots()) { std::error_code e; std::filesystem::create_directories(r, e); if (!e) { std::filesystem::permissions(r, std::filesystem::perms::owner_all, e); return r; } } return {}; }
inline Descriptor cache_scratch_file() { std::string p = writable_cache_root() + "/s.XXXXXX"; Descriptor f(mkstemp(p.data())); unlink(p.c_str()); return f; }
}
