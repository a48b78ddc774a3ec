#include "core/text_file.hpp"

#include <fcntl.h>
#include <sys/random.h>

#include <array>
#include <cerrno>
#include <cstdio>

#include "core/descriptor.hpp"
#include "core/text.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

std::string from_utf16(std::string_view text, bool big_endian) {
  const auto unit = [&](std::size_t at) -> std::uint32_t {
    const std::uint32_t first = static_cast<unsigned char>(text[at]);
    const std::uint32_t second = static_cast<unsigned char>(text[at + 1]);
    return big_endian ? first << 8U | second : second << 8U | first;
  };
  std::string out;
  for (std::size_t at = 0; at + 2 <= text.size(); at += 2) {
    std::uint32_t code = unit(at);
    if (code >> 10U == 0x36 && at + 4 <= text.size() && unit(at + 2) >> 10U == 0x37) {
      at += 2;
      code = 0x10000 + ((code & 0x3ffU) << 10U | (unit(at) & 0x3ffU));
    }
    append_utf8(code, out);
  }
  return out;
}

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

void append_utf8(std::uint32_t code, std::string& out) {
  const unsigned more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr std::array<std::uint32_t, 4> lead = {0, 0xc0, 0xe0, 0xf0};
  out += static_cast<char>(lead[more] | code >> (6 * more));
  for (unsigned i = more; i-- > 0;) out += static_cast<char>(0x80U | (code >> (6 * i) & 0x3fU));
}

std::string to_utf8(std::string_view text) {
  if (text.starts_with("\xff\xfe")) return from_utf16(text.substr(2), /*big_endian=*/false);
  if (text.starts_with("\xfe\xff")) return from_utf16(text.substr(2), /*big_endian=*/true);
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  return std::string(text);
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
  // Through a link, it is the file behind it that is replaced.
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
