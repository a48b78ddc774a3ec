#pragma once

#include <cstdint>

#include "base/system/descriptor.hpp"

namespace stoker {

/// Owns a descriptor that is closed in a forked child, which would otherwise keep a loader's memory
/// and sockets for as long as it lives. There it holds nothing.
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
  std::uint64_t forks_ = 0;  ///< How many lie between the first process and its owner.
};

}  // namespace stoker
