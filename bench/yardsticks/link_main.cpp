// What the link to the GPU can carry: large copies from pinned host memory, back to back.

#include <fmt/core.h>

#include <cstring>

#include "bench/yardsticks/command_line.hpp"
#include "bench/yardsticks/cuda_resources.hpp"
#include "bench/yardsticks/steady_rate.hpp"

namespace stoker::yardstick {
namespace {

constexpr std::size_t kPieceBytes = std::size_t{32} << 20;
constexpr std::size_t kBufferBytes = 16 * kPieceBytes;  // More than the CPU's cache holds.

void run(const Arguments& arguments) {
  const Schedule schedule{.threads = 1, .warm_up_steps = 2, .seconds = parse_seconds(arguments[0])};
  if (const auto skipped = skip_without_gpu()) {
    print_result(*skipped);
    return;
  }

  const PinnedMemory host = allocate_pinned(kBufferBytes);
  const DeviceMemory device = allocate_on_device(kBufferBytes);
  const Stream stream = make_stream();
  std::memset(host.get(), 0xA5, kBufferBytes);

  const auto copy_buffer = [&] {
    for (std::size_t offset = 0; offset < kBufferBytes; offset += kPieceBytes) {
      check(cudaMemcpyAsync(device.get() + offset, host.get() + offset, kPieceBytes,
                            cudaMemcpyHostToDevice, stream.get()),
            "cudaMemcpyAsync");
    }
    check(cudaStreamSynchronize(stream.get()), "cudaStreamSynchronize");
    return kBufferBytes;
  };
  const double rate = measure_steady_rate(schedule, [&](unsigned) -> Step { return copy_buffer; });
  print_result(fmt::format(
      R"({{"gigabytes_per_second":{:.2f},"piece_bytes":{},"versions":{{"CUDA":"{}.{}"}}}})",
      rate / 1e9, kPieceBytes, CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10));
}

}  // namespace
}  // namespace stoker::yardstick

int main(int argc, char** argv) {
  return stoker::yardstick::run_program({.usage = "stoker-yardstick-link SECONDS",
                                         .required_arguments = 1,
                                         .run = stoker::yardstick::run},
                                        argc, argv);
}
