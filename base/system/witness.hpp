#pragma once

// What a listing depended on: each path that it looked at, and how that stood. Packed, it is the
// number of paths, and then a path and its mark for each.

#include <sys/stat.h>

#include <string>

#include "base/math/random.hpp"
#include "base/tensor/packing.hpp"

namespace stoker {

/// Differs once a file is written or replaced, or a folder gains or loses an entry.
inline std::uint64_t mark_of(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return 0;
  Hash mark;
  mark.add(status.st_ino).add(to_size(status.st_size));
  for (const timespec& time : {status.st_mtim, status.st_ctim}) {
    mark.add(to_size(time.tv_sec)).add(to_size(time.tv_nsec));
  }
  return mark.value();
}

inline bool still_holds(Bytes witness) {
  Unpacker in(witness);
  for (std::uint64_t left = in.number(); left > 0; --left) {
    const std::string path(in.text());
    if (mark_of(path) != in.number()) return false;
  }
  return true;
}

}  // namespace stoker
