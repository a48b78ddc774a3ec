#include "shm/segment.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <boost/interprocess/mapped_region.hpp>
#include <cerrno>

#include "base/text/text.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

namespace bip = boost::interprocess;

constexpr int kSizeSeals = F_SEAL_SHRINK | F_SEAL_GROW;

/// What `mapped_region` asks of a thing that it maps.
struct Mappable {
  int fd;
  [[nodiscard]] bip::mapping_handle_t get_mapping_handle() const { return {fd, false}; }
};

Descriptor make_memfd(const char* name) {
  Descriptor fd(::memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!fd) fail_system_call("make shared memory");
  return fd;
}

void seal(const Descriptor& fd, int seals) {
  if (::fcntl(fd.get(), F_ADD_SEALS, seals | F_SEAL_SEAL) != 0) {
    fail_system_call("seal shared memory");
  }
}

}  // namespace

Segment Segment::create(const char* name, std::size_t bytes) {
  Descriptor fd = make_memfd(name);
  if (::ftruncate(fd.get(), static_cast<off_t>(bytes)) != 0) fail_system_call("size shared memory");
  seal(fd, kSizeSeals);
  return {std::move(fd), Access::write};
}

Segment Segment::freeze(const char* name, Bytes content) {
  Descriptor fd = make_memfd(name);
  while (!content.empty()) {
    const ssize_t written = ::write(fd.get(), content.data(), content.size());
    if (written < 0 && errno != EINTR) fail_system_call("fill shared memory");
    if (written > 0) content = content.subspan(static_cast<std::size_t>(written));
  }
  seal(fd, kSizeSeals | F_SEAL_WRITE);
  return {std::move(fd), Access::read};
}

Segment::Segment(Descriptor fd, Access access) : fd_(std::move(fd)) {
  struct stat status{};
  if (::fstat(fd_.get(), &status) != 0) fail_system_call("open shared memory");
  const int seals = ::fcntl(fd_.get(), F_GET_SEALS);
  if (seals < 0 || (seals & kSizeSeals) != kSizeSeals) {
    throw WorkerError("shared memory arrived without its seals");
  }
  // Before Linux 6.7, memory sealed against writing cannot be mapped as shared even to be read.
  // Pages that are never written are shared all the same.
  const bip::mode_t mode = (seals & F_SEAL_WRITE) != 0 ? bip::read_private
                           : access == Access::read    ? bip::read_only
                                                       : bip::read_write;
  const auto size = static_cast<std::size_t>(status.st_size);
  try {
    region_ = std::make_unique<bip::mapped_region>(
        Mappable{fd_.get()}, mode, 0, size, nullptr,
        access == Access::write_now ? MAP_POPULATE : bip::default_map_options);
  } catch (const bip::interprocess_exception& error) {
    throw WorkerError(
        fmt::format("cannot map {} of shared memory: {}", format_bytes(size), error.what()));
  }
  bytes_ = {static_cast<std::uint8_t*>(region_->get_address()), size};
  ::madvise(bytes_.data(), size, MADV_DONTFORK);
}

Descriptor Segment::for_readers() const {
  Descriptor reader(::open(fmt::format("/proc/self/fd/{}", fd()).c_str(), O_RDONLY | O_CLOEXEC));
  if (!reader || ::fchmod(fd(), S_IRUSR) != 0) fail_system_call("share memory for reading");
  return reader;
}

Segment::Segment(Segment&& other) noexcept = default;
Segment& Segment::operator=(Segment&& other) noexcept = default;
Segment::~Segment() = default;

}  // namespace stoker
