// A host that has done all that breaks forked workers, and then loads two pipelines.
//
//   openmp_host TRAINING.json VALIDATION.json direct|forked REPORT

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <fstream>
#include <future>
#include <sstream>
#include <thread>

#include "tests/loader/recovery/digest.hpp"
#include "tests/loader/recovery/processes.hpp"

namespace {

namespace st = stoker;

constexpr int kStray = 40;

/// A set of signals, without the two that the C library keeps for itself.
std::uint64_t signals_in(pid_t pid, std::string_view key) {
  return std::stoull(test::status_of(pid, key), nullptr, 16) & ~(std::uint64_t{3} << 31U);
}

void describe_worker(pid_t pid, std::ostream& report) {
  test::wait_until("a worker maps the index", [&] {
    std::ostringstream maps;
    maps << std::ifstream("/proc/" + std::to_string(pid) + "/maps").rdbuf();
    return maps.str().find("stoker-index") != std::string::npos;
  });
  const auto descriptors = test::numbers_in("/proc/" + std::to_string(pid) + "/fd");
  report << "blocked " << signals_in(pid, "SigBlk") << ", ignored " << signals_in(pid, "SigIgn")
         << ", stray " << std::ranges::count(descriptors, kStray) << ", cores "
         << test::status_of(pid, "Cpus_allowed_list") << '\n';
}

std::string load(const char* training_file, const char* validation_file) {
  const st::Options options{.workers = 2, .device = st::Device::cpu()};
  st::Loader training(st::Pipeline::from_file(training_file), options);
  st::Loader validation(st::Pipeline::from_file(validation_file), options);
  std::ostringstream report;
  for (st::Loader* loader : {&training, &validation}) {
    for (const std::size_t digest : test::digests_of(*loader)) report << digest << '\n';
  }
  for (const pid_t pid : test::workers_of(::getpid())) describe_worker(pid, report);
  return report.str();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  std::atomic<int> team = 0;
#pragma omp parallel num_threads(2)
  ++team;
  cpu_set_t cores;
  ::sched_getaffinity(0, sizeof cores, &cores);

  std::promise<void> end;
  std::thread bystander([ended = end.get_future()] { ended.wait(); });
  sigset_t blocked;
  ::sigemptyset(&blocked);
  ::sigaddset(&blocked, SIGTERM);
  ::pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
  std::signal(SIGINT, SIG_IGN);
  const st::Descriptor stray(::dup2(STDERR_FILENO, kStray));

  const auto body = [&] { return load(argv[1], argv[2]); };
  const bool forked = std::string_view(argv[3]) == "forked";
  const std::string report = forked ? test::Fork(body).result() : body();
  std::ofstream(argv[4]) << "a team of " << team << ", bound to " << CPU_COUNT(&cores) << '\n'
                         << report;
  end.set_value();
  bystander.join();
}
