#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/tensor/buffer.hpp"
#include "shm/private_descriptor.hpp"

namespace boost::interprocess {
class mapped_region;  // NOLINT(readability-identifier-naming)
}

namespace stoker {

/// Shared memory in a memfd that is sealed against resizing. It has no name, so nothing is left
/// behind however its users end, and it is outside the quota of /dev/shm. A forked child inherits
/// neither the mapping nor the descriptor. Faults throw WorkerError.
class Segment {
 public:
  enum class Access : std::uint8_t {
    read,
    write,
    write_now,  ///< Also faults in every page at once.
  };

  /// Zeroed and writable. `name` shows in /proc/PID/maps.
  static Segment create(const char* name, std::size_t bytes);

  /// Holds a copy of `content`, and is sealed against writing as well.
  static Segment freeze(const char* name, Bytes content);

  /// Maps a segment that another process made.
  Segment(Descriptor fd, Access access);

  Segment(Segment&& other) noexcept;
  Segment& operator=(Segment&& other) noexcept;
  ~Segment();

  [[nodiscard]] MutableBytes bytes() const { return bytes_; }
  [[nodiscard]] int fd() const { return fd_.get(); }

  /// A read-only descriptor. Other users cannot get write access by reopening it through /proc.
  [[nodiscard]] Descriptor for_readers() const;

 private:
  PrivateDescriptor fd_;
  std::unique_ptr<boost::interprocess::mapped_region> region_;
  MutableBytes bytes_;
};

}  // namespace stoker
