#pragma once

#include <cstdint>

#include "base/system/descriptor.hpp"

namespace stoker {

/// Owns a close-on-fork descriptor: in a forked child it is closed and this is empty. The child
/// would otherwise keep a loader's memory and sockets alive for as long as it runs.
class PrivateDescriptor {
 public:
  PrivateDescriptor() = default;
  explicit PrivateDescriptor(Descriptor fd);
  PrivateDescriptor(PrivateDescriptor&& other) noexcept;
  PrivateDescriptor& operator=(PrivateDescriptor&& other) noexcept;
  ~PrivateDescriptor();

  explicit operator bool() const { return get() >= 0; }
  [[nodiscard]] int get() const;

 private:
  int fd_ = -1;
  std::uint64_t forks_ = 0;  ///< The fork depth of the process that owns it.
};

}  // namespace stoker
