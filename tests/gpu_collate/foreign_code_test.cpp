// This program is linked with kernels that were built for sm_75 alone.

#include "tests/loader/samples.hpp"
#include "tests/support/gpu.hpp"

namespace test {
namespace {

// First, since it needs a process in which CUDA has not started.
TEST_CASE("founding failure 3: asking whether CUDA has started does not start it") {
  const Samples samples(2);
  CHECK_FALSE(st::cuda_initialized());
  CHECK(load_on_cpu(samples.recipe()).size() == 2);
  CHECK_FALSE(st::cuda_initialized());
  const bool has_gpu = st::device_count() > 0;
  CHECK(st::cuda_initialized() == has_gpu);
}

TEST_CASE("founding failure 5: a GPU that the build has no code for names the setting",
          "[gpu][unsanitized]") {
  STOKER_REQUIRE_GPU();
  if (st::system_info().gpus[0].compute_capability == 75) STOKER_SKIP("this GPU is an sm_75");
  const Samples samples(1);
  CHECK_THAT(
      message_of<st::DeviceError>(
          [&] { st::Loader(samples.recipe(), {.workers = 1, .device = "cuda:0"}); }),
      ContainsSubstring("CMAKE_CUDA_ARCHITECTURES") && ContainsSubstring("compute capability"));
}

}  // namespace
}  // namespace test
