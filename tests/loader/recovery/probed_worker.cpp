// The real worker program, but that it fails where a test orders it to.

#include <dirent.h>
#include <dlfcn.h>
#include <sys/prctl.h>

#include <csignal>
#include <cstdlib>

#include "base/text/parse.hpp"
#include "shm/channel.hpp"
#include "stoker/worker.hpp"
#include "tests/loader/recovery/file_stream.hpp"
#include "tests/loader/recovery/orders.hpp"
#include "workers/launch.hpp"
#include "workers/program/worker.hpp"

namespace {

using namespace stoker;

bool folders_hang = false;

void suffer(int signal) {
  if (signal == SIGSEGV) {  // With no core dump, and no report from a sanitizer.
    ::prctl(PR_SET_DUMPABLE, 0);
    std::signal(SIGSEGV, SIG_DFL);
  }
  std::raise(signal);
}

void obey(test::Orders& orders, Stage stage, std::int64_t sample, int samples_written) {
  if (stage == Stage::sample_begun && orders.deadly_signal != 0 && sample == orders.deadly_sample) {
    if (samples_written == 0) ++orders.fresh_deaths;
    suffer(orders.deadly_signal);
  }
  if (orders.trap_signal == 0 || stage != orders.trap_stage || orders.trap_passes-- > 0) return;
  if (const int signal = orders.trap_signal.exchange(0); signal != 0) {
    orders.victim = ::getpid();
    suffer(signal);
  }
}

int fail_to_start(test::Start how) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  Channel channel{Descriptor(launch::kChannel)};
  if (how == test::Start::exits_once_ready) channel.send(Message::Type::ready, build_name());
  if (how == test::Start::other_version) channel.send(Message::Type::ready, "Stoker 0.0.0");
  if (how == test::Start::silent || how == test::Start::other_version) {
    while (!channel.closed()) channel.receive();
  }
  return 3;
}

}  // namespace

// The linker takes this before the C library's.
extern "C" DIR* fdopendir(int fd) {
  if (folders_hang) ::pause();
  return reinterpret_cast<DIR* (*)(int)>(::dlsym(RTLD_NEXT, "fdopendir"))(fd);
}

int main(int argc, char** argv) {
  const char* const file = std::getenv(test::kOrdersVariable);
  if (file == nullptr || argc < 3) return 2;
  const auto orders = test::map_orders(file);
  ++orders->starts;
  if (const test::Start how = orders->start; how != test::Start::normal) return fail_to_start(how);
  folders_hang = orders->folders_hang;
  const std::size_t place = parse_number<std::size_t>(argv[2]).value_or(0);
  int samples_written = 0;
  const std::array extensions = {detail::extension_of<test::FileStream>()};
  const auto probe = [&](Stage stage, std::int64_t sample) {
    if (stage == Stage::sample_written) ++samples_written;
    if (stage == Stage::published) ++orders->published.at(place);
    obey(*orders, stage, sample, samples_written);
  };
  return run_worker(argc, argv, probe, extensions);
}
