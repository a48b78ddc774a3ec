// `stoker doctor`

#include <fmt/format.h>

#include <cerrno>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <system_error>

#include "cli/commands/commands.hpp"
#include "cli/input.hpp"
#include "cli/output/output.hpp"
#include "cli/output/picture.hpp"
#include "cli/output/report.hpp"
#include "stoker/stoker.hpp"

namespace stoker::cli {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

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

/// Has one real worker decode one small picture, in a temporary folder.
/// Returns what went wrong, or an empty string.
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

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

std::string as_json(const SystemInfo& system, const std::string& worker_problem) {
  Json gpus = Json::array();
  for (const GpuInfo& gpu : system.gpus) {
    gpus.push_back({{"index", gpu.index},
                    {"name", gpu.name},
                    {"memory_bytes", gpu.memory_bytes},
                    {"uuid", gpu.uuid},
                    {"compute_capability", gpu.compute_capability},
                    {"pins_rings", gpu.pins_rings},
                    {"problem", or_null(gpu.problem)}});
  }
  const Json object = {{"version", version()},
                       {"gpus", gpus},
                       {"no_gpu_reason", or_null(system.no_gpu_reason)},
                       {"cores", system.cores},
                       {"cpu_quota", or_null(system.cpu_quota)},
                       {"default_workers", system.default_workers},
                       {"memory_bytes", system.memory_bytes},
                       {"memory_limit_bytes", or_null(system.memory_limit_bytes)},
                       {"open_files_limit", system.open_files_limit},
                       {"codecs", system.codecs},
                       {"worker_program", or_null(system.worker_program.string())},
                       {"worker_problem", or_null(worker_problem)}};
  return object.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string gpu_row(const GpuInfo& gpu) {
  std::string verdict = gpu.pins_rings ? "copies straight from pinned rings"
                                       : "cannot pin rings, so copies are staged";
  if (!gpu.problem.empty()) verdict = "UNUSABLE: " + gpu.problem;
  return table_row(fmt::format("cuda:{}", gpu.index),
                   fmt::format("{}, {}, sm_{}; {}", gpu.name, size_text(gpu.memory_bytes),
                               gpu.compute_capability, verdict));
}

std::string as_text(const SystemInfo& system, const std::string& worker_problem) {
  std::string text = fmt::format("Stoker {}\n", version());
  for (const GpuInfo& gpu : system.gpus) text += gpu_row(gpu);
  if (system.gpus.empty()) text += table_row("GPU", "none: " + system.no_gpu_reason);

  std::string cpu = counted(system.cores, "core", "cores");
  if (system.cpu_quota) cpu += fmt::format(", cgroup quota {:g}", *system.cpu_quota);
  text += table_row("CPU", fmt::format("{}; {} by default", cpu,
                                       counted(system.default_workers, "worker", "workers")));

  std::string memory = size_text(system.memory_bytes);
  if (system.memory_limit_bytes)
    memory += ", cgroup limit " + size_text(*system.memory_limit_bytes);
  text += table_row("memory", memory);
  text += table_row("open files", fmt::format("at most {}", system.open_files_limit));

  std::string codecs;
  for (const std::string& codec : system.codecs) codecs += (codecs.empty() ? "" : ", ") + codec;
  text += table_row("codecs", codecs);
  return text + table_row("worker", worker_problem.empty()
                                        ? system.worker_program.string() + " starts and decodes"
                                        : "FAILED: " + worker_problem);
}

}  // namespace

int execute(const DoctorCommand& command) {
  const std::string worker_problem = try_worker();
  const SystemInfo system = system_info();
  print(command.json ? as_json(system, worker_problem) : as_text(system, worker_problem));
  return worker_problem.empty() ? kSuccess : kFault;
}

}  // namespace stoker::cli
