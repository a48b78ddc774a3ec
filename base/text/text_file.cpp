#include "base/text/text_file.hpp"

#include <fcntl.h>
#include <sys/random.h>

#include <array>
#include <cerrno>
#include <cstdio>

#include "base/system/descriptor.hpp"
#include "base/text/text.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

bool write_all(int fd, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = ::write(fd, text.data(), text.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) text.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

}  // namespace

void require_document_size(std::size_t bytes) {
  if (bytes > std::size_t{64} << 20) throw PipelineError("it is larger than the limit of 64 MiB");
}

std::string read_document(const std::filesystem::path& file) {
  const Descriptor fd(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) throw PipelineError(system_message(errno));
  std::string text;
  std::array<char, 16384> chunk{};
  for (;;) {
    const ssize_t got = ::read(fd.get(), chunk.data(), chunk.size());
    if (got == 0) return text;
    if (got < 0 && errno != EINTR) throw PipelineError(system_message(errno));
    if (got > 0) text.append(chunk.data(), static_cast<std::size_t>(got));
    require_document_size(text.size());
  }
}

void write_atomically(const std::filesystem::path& file, std::string_view text) {
  const auto failure = [&](int error) {
    return Error(fmt::format("cannot write {}: {}", file.string(), system_message(error)));
  };
  std::error_code ignored;
  if (std::filesystem::is_other(file, ignored)) {  // A pipe or a device must not be replaced.
    const Descriptor fd(::open(file.c_str(), O_WRONLY | O_CLOEXEC));
    if (!fd || !write_all(fd.get(), text)) throw failure(errno);
    return;
  }
  // If `file` is a symbolic link, replace its target and keep the link.
  std::filesystem::path target = std::filesystem::weakly_canonical(file, ignored);
  if (target.empty()) target = file;

  // Ranks on several machines may save to one path at once, so the process id is not enough.
  std::uint64_t salt = 0;
  if (::getrandom(&salt, sizeof salt, 0) < 0) throw failure(errno);
  const std::string draft = fmt::format("{}.{:016x}.tmp", target.string(), salt);
  const Descriptor fd(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!fd) throw failure(errno);
  if (!write_all(fd.get(), text) || ::fsync(fd.get()) != 0 ||
      std::rename(draft.c_str(), target.c_str()) != 0) {
    const int error = errno;
    ::unlink(draft.c_str());
    throw failure(error);
  }
  const auto parent = target.has_parent_path() ? target.parent_path() : ".";
  const Descriptor folder(::open(parent.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder) ::fsync(folder.get());
}

}  // namespace stoker
