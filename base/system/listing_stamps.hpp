#pragma once

// Lets the daemon check later whether a listing is out of date. The worker records a stamp for each
// path that it lists, and packs them as the number of paths, then each path and its stamp.

#include <sys/stat.h>

#include <string>

#include "base/math/random.hpp"
#include "base/tensor/packing.hpp"

namespace stoker {

/// Changes when a file is written or replaced, or a folder gains or loses an entry.
inline std::uint64_t stamp_of_path(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return 0;
  Hash stamp;
  stamp.add(status.st_ino).add(to_size(status.st_size));
  for (const timespec& time : {status.st_mtim, status.st_ctim}) {
    stamp.add(to_size(time.tv_sec)).add(to_size(time.tv_nsec));
  }
  return stamp.value();
}

inline bool stamps_match(Bytes stamps) {
  Unpacker in(stamps);
  for (std::uint64_t left = in.number(); left > 0; --left) {
    const std::string path(in.text());
    if (stamp_of_path(path) != in.number()) return false;
  }
  return true;
}

}  // namespace stoker
