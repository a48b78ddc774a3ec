// An upper bound for loaders built on nvJPEG, such as DALI: the files are already in memory, and
// nothing is resized or normalised. Prints one line for each back end, with its best setting.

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

struct Backend {
  nvjpegBackend_t id;
  double share_of_seconds;  // For each setting.
  std::vector<Setting> settings;
};

Backend find_backend(const std::string& name, int cores) {
  if (name == "hardware") {
    const int many = std::min(4, cores);
    return {NVJPEG_BACKEND_HARDWARE,
            1.0 / 3,
            {{Region::whole, 1}, {Region::crop, 1}, {Region::whole, many}, {Region::crop, many}}};
  }
  if (name == "hybrid") {
    return {NVJPEG_BACKEND_GPU_HYBRID, 0.5, {{Region::whole, std::min(12, cores)}}};
  }
  throw std::invalid_argument(fmt::format("expected hardware or hybrid, found '{}'", name));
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

std::string measure_backend(const Backend& backend, const std::vector<Bytes>& files,
                            double seconds) {
  const NvjpegLibrary library = open_nvjpeg(backend.id);
  if (!library) return R"({"skipped":"this GPU lacks that nvJPEG back end"})";
  const std::vector<Jpeg> jpegs = select_decodable(library.get(), backend.id, files);
  if (jpegs.empty()) return R"({"skipped":"this nvJPEG back end takes none of the files"})";

  double best = 0;
  std::string outcomes;
  for (const Setting setting : backend.settings) {
    if (!outcomes.empty()) outcomes += ", ";
    outcomes +=
        fmt::format("{} x{}: ", setting.region == Region::crop ? "crop" : "whole", setting.threads);
    try {
      const double rate =
          measure_setting(library.get(), jpegs, setting, seconds * backend.share_of_seconds);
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
  std::vector<Backend> backends;
  for (const std::string& name : std::span(arguments).subspan(3)) {
    backends.push_back(find_backend(name, cores));
  }

  const auto skipped = skip_without_gpu();
  const std::vector<Bytes> files = skipped ? std::vector<Bytes>{} : load_files(arguments[0]);
  for (const Backend& backend : backends) {
    print_result(skipped ? *skipped : measure_backend(backend, files, seconds));
  }
}

}  // namespace
}  // namespace stoker::yardstick

int main(int argc, char** argv) {
  return stoker::yardstick::run_program(
      {.usage = "stoker-yardstick-nvjpeg FOLDER SECONDS CORES hardware|hybrid...",
       .required_arguments = 4,
       .run = stoker::yardstick::run},
      argc, argv);
}
