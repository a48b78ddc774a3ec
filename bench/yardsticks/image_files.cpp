#include "bench/yardsticks/image_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <random>
#include <stdexcept>
#include <system_error>

namespace stoker::yardstick {
namespace {

[[noreturn]] void throw_errno(const std::string& path) {
  throw std::system_error(errno, std::generic_category(), path);
}

class OpenFile {
 public:
  explicit OpenFile(const std::string& path)
      : descriptor_(::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor_ < 0) throw_errno(path);
  }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() { ::close(descriptor_); }

  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

}  // namespace

std::vector<std::string> list_shuffled(const std::string& folder) {
  namespace fs = std::filesystem;
  std::vector<std::string> paths;
  for (const fs::directory_entry& entry :
       fs::recursive_directory_iterator(folder, fs::directory_options::follow_directory_symlink)) {
    if (entry.is_regular_file()) paths.push_back(entry.path().string());
  }
  if (paths.empty()) throw std::runtime_error(folder + ": holds no files");
  std::ranges::sort(paths);
  std::shuffle(paths.begin(), paths.end(), std::mt19937{});
  return paths;
}

ByteView FileReader::read(const std::string& path) {
  const OpenFile file(path);
  struct stat status = {};
  if (::fstat(file.descriptor(), &status) != 0) throw_errno(path);
  const auto size = static_cast<std::size_t>(status.st_size);
  if (buffer_.size() < size) buffer_.resize(size);

  std::size_t filled = 0;
  while (filled < size) {
    const ssize_t count = ::read(file.descriptor(), buffer_.data() + filled, size - filled);
    if (count < 0) throw_errno(path);
    if (count == 0) break;
    filled += static_cast<std::size_t>(count);
  }
  return {buffer_.data(), filled};
}

}  // namespace stoker::yardstick
