#pragma once

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/system/descriptor.hpp"

namespace stoker {

/// A `msghdr` with two buffers and room for one descriptor, for `sendmsg` and `recvmsg`.
class Envelope {
 public:
  Envelope(iovec first, iovec second) : parts_{first, second} {
    header.msg_iov = parts_.data();
    header.msg_iovlen = parts_.size();
    header.msg_control = control_.data();
    header.msg_controllen = control_.size();
  }

  /// With -1, it neither sends nor takes a descriptor.
  void attach(int fd) {
    if (fd < 0) {
      header.msg_control = nullptr;
      header.msg_controllen = 0;
      return;
    }
    cmsghdr* const control = CMSG_FIRSTHDR(&header);
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    control->cmsg_len = CMSG_LEN(sizeof fd);
    std::memcpy(CMSG_DATA(control), &fd, sizeof fd);
  }

  /// The one received, if any. Throws WorkerError, naming the action, if there was no room for it.
  Descriptor attached(const char* action) {
    int fd = -1;
    if (const cmsghdr* const control = CMSG_FIRSTHDR(&header)) {
      std::memcpy(&fd, CMSG_DATA(control), sizeof fd);
    }
    Descriptor received(fd);
    if ((header.msg_flags & MSG_CTRUNC) != 0) {
      errno = EMFILE;
      fail_system_call(action);
    }
    return received;
  }

  msghdr header{};

 private:
  std::array<iovec, 2> parts_;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control_{};
};

}  // namespace stoker
