// A training loop on the GPU. The "model" learns the mean colour of each class.
//
//     stoker-example-train-loop FOLDER
//     mpirun -n 4 stoker-example-train-loop FOLDER

#include <cuda_runtime_api.h>

#include <cstdio>
#include <memory>
#include <stdexcept>
#include <stoker/stoker.hpp>
#include <string>
#include <vector>

#include "train_step.hpp"

namespace st = stoker;

namespace {

constexpr int kEpochs = 2;
constexpr int kSide = 224;
constexpr std::size_t kClassesShown = 10;

void require(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

auto make_stream() {
  cudaStream_t stream = nullptr;
  require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return std::unique_ptr<CUstream_st, decltype(&cudaStreamDestroy)>(stream, cudaStreamDestroy);
}

auto make_model(std::size_t classes, cudaStream_t stream) {
  void* memory = nullptr;
  require(cudaMalloc(&memory, classes * sizeof(ClassColor)));
  std::unique_ptr<ClassColor, decltype(&cudaFree)> model(static_cast<ClassColor*>(memory),
                                                         cudaFree);
  require(cudaMemsetAsync(memory, 0, classes * sizeof(ClassColor), stream));
  return model;
}

void print_row(const ClassColor& color, const std::string& name) {
  std::printf("%8.0f", color.images);
  for (const double sum : color.channel_sums) std::printf(" %8.4f", sum / color.images);
  std::printf("  %s\n", name.c_str());
}

void print_model(const std::vector<ClassColor>& model, const std::vector<std::string>& classes) {
  std::printf("%8s %8s %8s %8s  class\n", "images", "red", "green", "blue");
  ClassColor all{};
  for (std::size_t label = 0; label < model.size(); ++label) {
    if (label < kClassesShown && model[label].images > 0) print_row(model[label], classes[label]);
    all.images += model[label].images;
    for (int c = 0; c < kChannels; ++c) all.channel_sums[c] += model[label].channel_sums[c];
  }
  if (all.images > 0) print_row(all, "(all)");
}

void train(const char* folder) {
  const auto pipeline = st::Pipeline(st::ImageFolder{.path = folder})
                            .field("image", st::DecodeImage{}, st::RandomResizedCrop{.size = kSide},
                                   st::RandomFlip{}, st::Normalize{.dtype = st::DType::bfloat16})
                            .field("label")
                            .shuffle()
                            .seed(42)
                            .batch(256, st::LastBatch::keep);
  st::Loader loader(pipeline, {.device = "cuda", .shard = st::Shard::from_environment()});

  // The loader picks this rank's GPU, but leaves it to us to make it current.
  require(cudaSetDevice(loader.device().index()));
  const auto stream = make_stream();
  const auto model = make_model(loader.classes().size(), stream.get());

  // The loop never waits for the GPU: a batch's memory is safe until the kernel has read it.
  for (int epoch = 0; epoch < kEpochs; ++epoch) {
    for (const st::Batch& batch : loader.epoch(epoch, stream.get())) {
      require(train_step({.images = batch["image"].data<__nv_bfloat16>(),
                          .labels = batch["label"].data<std::int64_t>(),
                          .rows = static_cast<int>(batch.size()),
                          .pixels = kSide * kSide},
                         model.get(), stream.get()));
    }
  }

  std::vector<ClassColor> learnt(loader.classes().size());
  require(cudaMemcpyAsync(learnt.data(), model.get(), learnt.size() * sizeof(ClassColor),
                          cudaMemcpyDeviceToHost, stream.get()));
  require(cudaStreamSynchronize(stream.get()));
  print_model(learnt, loader.classes());
  std::printf("%s\n", loader.stats().summary().c_str());
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("usage: stoker-example-train-loop FOLDER\n", stderr);
    return 2;
  }
  try {
    train(argv[1]);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
