#pragma once

#include <cstddef>
#include <filesystem>
#include <iterator>
#include <string>
#include <string_view>
#include <type_traits>

namespace test {

/// A new, empty folder, removed with all that is in it by the process that made it.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  /// Absolute, and free of links.
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// Writes a file, making the folders on the way, and returns its whole path.
  std::filesystem::path write(const std::filesystem::path& relative, std::string_view bytes) const;

  /// The same, from a vector, span or array of bytes.
  template <class Bytes>
    requires(!std::is_convertible_v<const Bytes&, std::string_view>)
  std::filesystem::path write(const std::filesystem::path& relative, const Bytes& bytes) const {
    static_assert(sizeof(*std::data(bytes)) == 1);
    return write(relative, std::string_view(reinterpret_cast<const char*>(std::data(bytes)),
                                            std::size(bytes)));
  }

  [[nodiscard]] std::string read(const std::filesystem::path& relative) const;

 private:
  std::filesystem::path path_;
  int owner_;
};

}  // namespace test
