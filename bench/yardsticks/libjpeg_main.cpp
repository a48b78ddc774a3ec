// The ceiling for any loader that decodes on the CPU: threads that only read a file and decode its
// crop window. Nothing is resized, normalised, collated or copied.

#include <fmt/core.h>

#include <atomic>
#include <memory>
#include <stdexcept>

#include "bench/yardsticks/command_line.hpp"
#include "bench/yardsticks/image_files.hpp"
#include "bench/yardsticks/libjpeg_decoder.hpp"
#include "bench/yardsticks/steady_rate.hpp"

namespace stoker::yardstick {
namespace {

constexpr int kWarmUpImages = 32;

// Deals a folder's files to many threads, round and round. A file that fails is not dealt again.
class FileCycle {
 public:
  explicit FileCycle(const std::string& folder)
      : folder_(folder), paths_(list_shuffled(folder)), is_skipped_(paths_.size()) {}

  void decode_next(FileReader& reader, LibjpegDecoder& decoder) {
    while (skipped_ < paths_.size()) {
      const std::size_t index = position_++ % paths_.size();
      if (is_skipped_[index]) continue;
      if (decoder.decode_crop(reader.read(paths_[index]))) return;
      if (!is_skipped_[index].exchange(true)) ++skipped_;
    }
    throw std::runtime_error(folder_ + ": libjpeg can decode none of its files");
  }

  std::size_t files() const { return paths_.size(); }
  std::size_t skipped() const { return skipped_; }

 private:
  std::string folder_;
  std::vector<std::string> paths_;
  std::vector<std::atomic<bool>> is_skipped_;
  std::atomic<std::size_t> position_ = 0;
  std::atomic<std::size_t> skipped_ = 0;
};

void run(const Arguments& arguments) {
  const Schedule schedule{.threads = parse_count(arguments[2]),
                          .warm_up_steps = kWarmUpImages,
                          .seconds = parse_seconds(arguments[1])};
  FileCycle cycle(arguments[0]);
  const double rate = measure_steady_rate(schedule, [&](unsigned thread) -> Step {
    return [&cycle, reader = FileReader{},
            decoder = std::make_shared<LibjpegDecoder>(thread)]() mutable {
      cycle.decode_next(reader, *decoder);
      return std::size_t{1};
    };
  });
  print_result(
      fmt::format(R"({{"samples_per_second":{:.1f},"threads":{},"files":{},"skipped_files":{},)"
                  R"("versions":{{"libjpeg-turbo":"{}.{}.{}"}}}})",
                  rate, schedule.threads, cycle.files(), cycle.skipped(),
                  LIBJPEG_TURBO_VERSION_NUMBER / 1000000,
                  LIBJPEG_TURBO_VERSION_NUMBER / 1000 % 1000, LIBJPEG_TURBO_VERSION_NUMBER % 1000));
}

}  // namespace
}  // namespace stoker::yardstick

int main(int argc, char** argv) {
  return stoker::yardstick::run_program({.usage = "stoker-yardstick-libjpeg FOLDER SECONDS THREADS",
                                         .required_arguments = 3,
                                         .run = stoker::yardstick::run},
                                        argc, argv);
}
