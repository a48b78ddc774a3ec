// An upper bound for loaders built on nvJPEG, such as DALI: the files are already in memory, and
// nothing is resized or normalised. It uses the GPU's JPEG engines, and reports its best setting.

#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "bench/yardsticks/command_line.hpp"
#include "bench/yardsticks/nvjpeg_decoder.hpp"
#include "bench/yardsticks/steady_rate.hpp"

namespace stoker::yardstick {
namespace {

using Region = NvjpegDecoder::Region;

constexpr std::size_t kMostBytesLoaded = std::size_t{4} << 30;
constexpr int kWarmUpBatches = 3;

struct Setting {
  Region region;
  int threads;
};

std::vector<Setting> settings_for(int cores) {
  const int many = std::min(4, cores);
  return {{Region::whole, 1}, {Region::crop, 1}, {Region::whole, many}, {Region::crop, many}};
}

std::vector<Bytes> load_files(const std::string& folder) {
  std::vector<Bytes> files;
  FileReader reader;
  std::size_t loaded = 0;
  for (const std::string& path : list_shuffled(folder)) {
    const ByteView file = reader.read(path);
    files.emplace_back(file.begin(), file.end());
    loaded += file.size();
    if (loaded > kMostBytesLoaded) break;
  }
  return files;
}

double measure_setting(nvjpegHandle_t library, std::span<const Jpeg> jpegs, Setting setting,
                       double seconds) {
  const Schedule schedule{
      .threads = setting.threads, .warm_up_steps = kWarmUpBatches, .seconds = seconds};
  return measure_steady_rate(schedule, [&](unsigned thread) -> Step {
    return [decoder = std::make_shared<NvjpegDecoder>(library, jpegs, setting.region, thread)] {
      decoder->decode_batch();
      return NvjpegDecoder::kBatchSize;
    };
  });
}

std::string measure_best(const std::vector<Bytes>& files, int cores, double seconds) {
  const NvjpegLibrary library = open_nvjpeg();
  if (!library) return R"({"skipped":"this GPU has no JPEG engines"})";
  const std::vector<Jpeg> jpegs = select_decodable(library.get(), files);
  if (jpegs.empty()) return R"({"skipped":"the JPEG engines take none of the files"})";

  double best = 0;
  std::string outcomes;
  for (const Setting setting : settings_for(cores)) {
    if (!outcomes.empty()) outcomes += ", ";
    outcomes +=
        fmt::format("{} x{}: ", setting.region == Region::crop ? "crop" : "whole", setting.threads);
    try {
      const double rate = measure_setting(library.get(), jpegs, setting, seconds / 3);
      best = std::max(best, rate);
      outcomes += fmt::format("{:.0f}", rate);
    } catch (const std::runtime_error& error) {  // A GPU may refuse one setting and take the rest.
      outcomes += error.what();
    }
  }
  if (best == 0) throw std::runtime_error(outcomes);
  return fmt::format(R"({{"samples_per_second":{:.1f},"note":"{}","files":{},"skipped_files":{},)"
                     R"("versions":{{"nvJPEG":"{}.{}.{}"}}}})",
                     best, outcomes, files.size(), files.size() - jpegs.size(), NVJPEG_VER_MAJOR,
                     NVJPEG_VER_MINOR, NVJPEG_VER_PATCH);
}

void run(const Arguments& arguments) {
  const double seconds = parse_seconds(arguments[1]);
  const int cores = parse_count(arguments[2]);
  const auto skipped = skip_without_gpu();
  print_result(skipped ? *skipped : measure_best(load_files(arguments[0]), cores, seconds));
}

}  // namespace
}  // namespace stoker::yardstick

int main(int argc, char** argv) {
  return stoker::yardstick::run_program({.usage = "stoker-yardstick-nvjpeg FOLDER SECONDS CORES",
                                         .required_arguments = 3,
                                         .run = stoker::yardstick::run},
                                        argc, argv);
}
