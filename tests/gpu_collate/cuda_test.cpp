// The GPU back end on a real GPU. Other processes may be using it, so what they could disturb is
// checked only by the hidden cases at the end: `./dev gpu-test` runs those last, and alone.

#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <thread>

#include "gpu_collate/device/cuda.hpp"
#include "tests/gpu_collate/slow_kernel.hpp"
#include "tests/loader/samples.hpp"
#include "tests/support/gpu.hpp"

#define CUDA_OK(call) REQUIRE((call) == cudaSuccess)

namespace test {
namespace {

template <class T>
using Owned = stoker::gpu::Owned<T>;

Owned<CUstream_st> make_stream() {
  cudaStream_t stream = nullptr;
  CUDA_OK(cudaStreamCreate(&stream));
  return {stream, cudaStreamDestroy};
}

Owned<std::byte> allocate(std::size_t bytes) {
  void* memory = nullptr;
  CUDA_OK(cudaMalloc(&memory, bytes));
  return {static_cast<std::byte*>(memory), cudaFree};
}

std::vector<std::byte> download(const std::byte* memory, std::size_t bytes) {
  std::vector<std::byte> host(bytes);
  CUDA_OK(cudaMemcpy(host.data(), memory, bytes, cudaMemcpyDeviceToHost));
  return host;
}

st::Options on_gpu() { return {.workers = 2, .device = "cuda"}; }

TEST_CASE("the kernels give the CPU's bytes on every path", "[gpu]") {
  STOKER_REQUIRE_GPU();
  const Samples samples(7);
  const bool pins = GENERATE(true, false);
  const auto jpeg = GENERATE(st::DecodeMode::workers, st::DecodeMode::gpu);
  ::setenv("STOKER_PIN_RINGS", pins ? "1" : "0", 1);
  for (const auto& [name, pipeline] : every_path(samples)) {
    INFO(name);
    st::Loader loader(pipeline, {.workers = 2,
                                 .device = "cuda",
                                 .decode = jpeg,
                                 .memory = 2 << 20,
                                 .gpu_memory = 64 << 20});
    CHECK(loader.stats().transfer == (pins ? st::Transfer::pinned : st::Transfer::staged));
    CHECK(load(loader, 0, 2) == load_on_cpu(pipeline, 2));
  }
  ::unsetenv("STOKER_PIN_RINGS");
}

// It is small, since racecheck is slow on blocks of a thousand threads.
TEST_CASE("the augmenting kernels give the CPU's bytes", "[gpu]") {
  STOKER_REQUIRE_GPU();
  const Samples samples(4);
  for (const auto& [name, pipeline] : every_augmentation(samples)) {
    INFO(name);
    st::Loader loader(
        pipeline,
        {.workers = 1, .device = "cuda", .decode = st::DecodeMode::workers, .prefetch = 1});
    CHECK(load(loader) == load_on_cpu(pipeline));
  }
}

TEST_CASE("the augmenting kernels take packed images, and more images than canvases",
          "[gpu][long]") {
  STOKER_REQUIRE_GPU();
  const Samples samples(40);
  auto pipelines = every_augmentation(samples);
  pipelines.emplace_back("more images than canvases", more_images_than_canvases(samples));
  for (const auto& [name, pipeline] : pipelines) {
    INFO(name);
    st::Loader loader(pipeline, {.workers = 2, .device = "cuda", .decode = st::DecodeMode::gpu});
    CHECK(load(loader) == load_on_cpu(pipeline));
  }
}

TEST_CASE("a batch of photos takes one round of launches, whatever its size",
          "[gpu][unsanitized]") {
  STOKER_REQUIRE_GPU();
  constexpr int batches = 16;
  const int rows = GENERATE(64, 1024);
  const Samples samples(8, 250);
  std::vector<int> indices(static_cast<std::size_t>(batches * rows));
  std::ranges::generate(indices, [next = 0]() mutable { return next++ % 8; });
  st::Loader loader(samples.modern_recipe(224).subset(indices).batch(rows),
                    {.device = "cuda", .decode = st::DecodeMode::gpu, .prefetch = 1});
  for (const st::Batch& batch : loader.epoch(0)) REQUIRE(batch.size() == rows);

  // Eight stages of decoding, tables, the pass, the effects, the labels' copy and two mixes. Two
  // batches may be made ahead.
  CHECK(loader.stats().gpu_images == batches * rows);
  CHECK(loader.stats().kernel_launches <= 14 * (batches + 2));
}

TEST_CASE("no batch is overwritten while a slow kernel still reads it", "[gpu]") {
  STOKER_REQUIRE_GPU();
  const Samples samples(48);
  const st::Pipeline pipeline = samples.recipe().batch(2);
  const std::vector<Seen> expected = load_on_cpu(pipeline);
  const std::size_t bytes = expected[0].tensors[0].size();
  const auto copies = allocate(expected.size() * bytes);
  const auto own = make_stream();
  cudaStream_t stream = GENERATE(true, false) ? own.get() : nullptr;

  st::Loader loader(pipeline, {.workers = 2,
                               .device = "cuda",
                               .decode = GENERATE(st::DecodeMode::workers, st::DecodeMode::gpu),
                               .prefetch = 2});
  std::byte* to = copies.get();
  bool ran_ahead = false;
  for (const st::Batch& batch : loader.epoch(0, stream)) {
    ran_ahead = ran_ahead || (batch.step() > 2 && cudaStreamQuery(stream) == cudaErrorNotReady);
    CUDA_OK(copy_slowly(to, batch["image"].data(), bytes, 20'000, stream));
    to += bytes;
  }
  CHECK(ran_ahead);
  CUDA_OK(cudaStreamSynchronize(stream));
  for (std::size_t step = 0; step < expected.size(); ++step) {
    REQUIRE(download(copies.get() + (step * bytes), bytes) == expected[step].tensors[0]);
  }
}

TEST_CASE("no batch is overwritten while a recorded stream still reads it", "[gpu]") {
  STOKER_REQUIRE_GPU();
  const Samples samples(24);
  const st::Pipeline pipeline = samples.recipe().batch(2);
  const std::vector<Seen> expected = load_on_cpu(pipeline);
  const std::size_t bytes = expected[0].tensors[0].size();
  const auto copies = allocate(expected.size() * bytes);
  const auto own = make_stream();
  const auto side = make_stream();

  st::Loader loader(pipeline, {.workers = 2, .device = "cuda", .prefetch = 2});
  std::byte* to = copies.get();
  for (const st::Batch& batch : loader.epoch(0, own.get())) {
    batch.record_stream(side.get());
    CUDA_OK(copy_slowly(to, batch["image"].data(), bytes, 20'000, side.get()));
    to += bytes;
  }
  CUDA_OK(cudaStreamSynchronize(side.get()));
  for (std::size_t step = 0; step < expected.size(); ++step) {
    REQUIRE(download(copies.get() + (step * bytes), bytes) == expected[step].tensors[0]);
  }
}

TEST_CASE("founding failure 1: a host that already uses CUDA makes loaders", "[gpu]") {
  STOKER_REQUIRE_GPU();
  const auto tensor = allocate(1024);
  CUDA_OK(cudaMemset(tensor.get(), 7, 1024));
  CHECK(st::cuda_initialized());

  const Samples samples(6);
  const st::Pipeline train = samples.recipe().batch(4);
  const st::Pipeline validate = samples.recipe(16).shuffle(false).batch(3);
  st::Batch kept;
  {
    st::Loader first(train, on_gpu());
    st::Loader second(validate, on_gpu());
    CHECK(load(second) == load_on_cpu(validate));
    kept = std::move(*first.epoch(0).begin());
  }
  CHECK(look_at(kept) == load_on_cpu(train)[0]);
  CHECK(download(tensor.get(), 1024) == std::vector<std::byte>(1024, std::byte{7}));
}

TEST_CASE("founding failure 3: a child forked after CUDA started is told so",
          "[gpu][unsanitized]") {
  STOKER_REQUIRE_GPU();
  const Samples samples(6);
  const st::Pipeline pipeline = samples.recipe().batch(2);
  auto loader = std::make_unique<st::Loader>(pipeline, on_gpu());
  st::Batch batch = std::move(*loader->epoch(0).begin());

  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(60);
    batch = {};
    loader.reset();
    try {
      const st::Loader another(pipeline, on_gpu());
    } catch (const st::DeviceError& error) {
      const bool says_why =
          std::string_view(error.what()).find("forked after CUDA") != std::string::npos;
      ::_exit(says_why && !load_on_cpu(pipeline).empty() ? 0 : 2);
    }
    ::_exit(1);
  }
  int status = -1;
  REQUIRE(::waitpid(child, &status, 0) == child);
  CHECK(status == 0);
  CHECK(look_at(batch) == load_on_cpu(pipeline)[0]);
  CHECK(load(*loader) == load_on_cpu(pipeline));
}

TEST_CASE("founding failure 4: a missing GPU is named, and the current one never changes",
          "[gpu]") {
  STOKER_REQUIRE_GPU();
  const Samples samples(4);
  const st::Pipeline pipeline = samples.recipe();
  const int count = st::device_count();
  CHECK_THAT(message_of<st::DeviceError>(
                 [&] { st::Loader(pipeline, {.workers = 1, .device = st::Device::cuda(count)}); }),
             ContainsSubstring("visible: cuda:0 ("));

  // With one GPU, what can be shown is that a thread without a context is not given one.
  if (count == 1) report_skip("a loader on another GPU than the current one needs two GPUs");
  const st::Options last{.workers = 1, .device = st::Device::cuda(count - 1)};
  std::optional<int> after = 0;
  std::thread([&] {
    st::Loader loader(pipeline, last);
    load(loader);
    after = stoker::gpu::current_device();
  }).join();
  CHECK(after == std::nullopt);

  CUDA_OK(cudaSetDevice(0));
  st::Loader loader(pipeline, last);
  CHECK(load(loader) == load_on_cpu(pipeline));
  CHECK(stoker::gpu::current_device() == 0);
}

TEST_CASE("a busy loader does not break the host's graph capture", "[gpu]") {
  STOKER_REQUIRE_GPU();
  const Samples samples(24);
  const st::Pipeline pipeline = samples.recipe().batch(2);
  const std::vector<Seen> expected = load_on_cpu(pipeline);
  const std::size_t bytes = expected[0].tensors[0].size();
  const auto copy = allocate(bytes);
  const auto stream = make_stream();
  CUDA_OK(copy_slowly(copy.get(), copy.get(), 0, 0, stream.get()));
  st::Loader loader(pipeline, on_gpu());
  auto epoch = loader.epoch(0, stream.get());
  auto batch = epoch.begin();

  // During the capture, batches are dropped and taken on the captured stream, and another loader
  // starts, copies and collates.
  CUDA_OK(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal));
  ++batch;
  const st::Loader other(pipeline, on_gpu());
  while (other.stats().gpu_seconds == 0) std::this_thread::yield();
  CUDA_OK(copy_slowly(copy.get(), (*batch)["image"].data(), bytes, 0, stream.get()));
  cudaGraph_t graph = nullptr;
  CUDA_OK(cudaStreamEndCapture(stream.get(), &graph));

  cudaGraphExec_t runnable = nullptr;
  CUDA_OK(cudaGraphInstantiate(&runnable, graph, 0));
  CUDA_OK(cudaGraphLaunch(runnable, stream.get()));
  CHECK(download(copy.get(), bytes) == expected[1].tensors[0]);
  CUDA_OK(cudaGraphExecDestroy(runnable));
  CUDA_OK(cudaGraphDestroy(graph));
  for (std::size_t step = 2; step < expected.size(); ++step)
    REQUIRE(look_at(*++batch) == expected[step]);
}

TEST_CASE("the ImageNet recipe asks for under 1 GiB of GPU memory", "[gpu][unsanitized]") {
  STOKER_REQUIRE_GPU();
  const Samples samples(256);
  st::Loader loader(samples.recipe(224).batch(256), {.device = "cuda"});
  for (const st::Batch& batch : loader.epoch(0)) REQUIRE(batch.size() == 256);
  const st::Stats stats = loader.stats();
  CHECK(stats.gpu_bytes < std::size_t{1} << 30);
  CHECK(stats.ring_bytes / static_cast<std::size_t>(stats.workers) <= 32 << 20);
}

// Timers on a stream also count the turns that other processes get on the GPU.
TEST_CASE("a slow kernel of the user's is named as the bottleneck", "[gpu][.][alone]") {
  STOKER_REQUIRE_GPU();
  const Samples samples(48);
  const auto stream = make_stream();
  st::Loader loader(samples.recipe().batch(2),
                    {.workers = 2,
                     .device = "cuda",
                     .decode = GENERATE(st::DecodeMode::workers, st::DecodeMode::gpu),
                     .prefetch = 2});
  for ([[maybe_unused]] const st::Batch& batch : loader.epoch(0, stream.get())) {
    CUDA_OK(copy_slowly(nullptr, nullptr, 0, 20'000, stream.get()));
  }
  CHECK(loader.stats().bottleneck() == st::Bottleneck::consumer);
}

// CUDA reports only the free memory of the whole GPU, which any process that starts or ends
// changes.
TEST_CASE("the ImageNet recipe takes under 1 GiB of GPU memory, flat over 100 epochs",
          "[gpu][.][alone]") {
  STOKER_REQUIRE_GPU();
  const auto free_bytes = [] {
    std::size_t free = 0;
    std::size_t total = 0;
    CUDA_OK(cudaMemGetInfo(&free, &total));
    return static_cast<double>(free) / (1 << 20);
  };
  const Samples samples(256);
  const double before = free_bytes();
  st::Loader loader(samples.recipe(224).batch(256), {.device = "cuda"});
  double after_first = 0;
  for (int epoch = 0; epoch < 100; ++epoch) {
    for (const st::Batch& batch : loader.epoch(epoch)) REQUIRE(batch.size() == 256);
    if (epoch == 0) after_first = free_bytes();
  }
  WARN("the loader took " << before - after_first << " MiB of GPU memory");
  CHECK(before - after_first < 1024);
  CHECK(free_bytes() == after_first);
}

}  // namespace
}  // namespace test
