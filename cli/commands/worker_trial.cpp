#include "cli/commands/worker_trial.hpp"

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "cli/input.hpp"
#include "cli/output/picture.hpp"
#include "stoker/stoker.hpp"

namespace stoker::cli {
namespace {

namespace fs = std::filesystem;

class TemporaryFolder {
 public:
  TemporaryFolder() : path_(fs::temp_directory_path() / "stoker-doctor-XXXXXX") {
    if (::mkdtemp(path_.data()) == nullptr) {
      throw std::system_error(errno, std::generic_category(), path_);
    }
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  [[nodiscard]] fs::path path() const { return path_; }

 private:
  std::string path_;
};

bool round_trip(const fs::path& folder) {
  constexpr std::uint8_t gray = 77;
  fs::create_directory(folder / "class");
  Picture(8, 8, gray).save_png(folder / "class" / "gray.png");

  const auto pipeline = Pipeline(ImageFolder{.path = folder}).field("image", DecodeImage{});
  Loader loader(pipeline, interruptible({.workers = 1, .device = Device::cpu(), .prefetch = 1}));
  Epoch epoch = loader.epoch(0);
  return epoch.begin()->to_host("image") ==
         std::vector(Picture::kChannels * 8 * 8, std::byte{gray});
}

}  // namespace

std::string try_worker() {
  try {
    const TemporaryFolder folder;
    return round_trip(folder.path()) ? "" : "it decoded a test picture wrongly";
  } catch (const Interrupted&) {
    throw;
  } catch (const Error& error) {
    return error.what();
  } catch (const std::system_error& error) {
    return std::string("no test picture could be made (set TMPDIR to a writable folder): ") +
           error.what();
  }
}

}  // namespace stoker::cli
