#include <array>

#include "base/text/text.hpp"
#include "gpu_collate/collate/kernels.hpp"
#include "gpu_collate/device/cuda.hpp"
#include "gpu_collate/device/driver.hpp"

namespace stoker::gpu {
namespace {

class CudaDevice final : public Device {
 public:
  /// It shares the primary context with the host, and like the runtime never releases it.
  explicit CudaDevice(int ordinal) : ordinal_(ordinal), driver_(Driver::load()) {
    const std::string action = fmt::format("use cuda:{}", ordinal);
    CUdevice device = 0;
    check(driver_.device(&device, ordinal), action);
    check(driver_.retain_context(&context_, device), action);
    cudaDeviceProp gpu{};
    check(cudaGetDeviceProperties(&gpu, ordinal), action);
    call(fmt::format("{} ({}, compute capability {}{})", action, gpu.name, gpu.major, gpu.minor),
         load_kernels);
    call(action, load_decoder_kernels);
    call(action, load_augment_kernels);
    call(action, load_move_kernel);
  }

  [[nodiscard]] int ordinal() const override { return ordinal_; }

  Owned<std::uint8_t> allocate(std::size_t bytes) override {
    void* memory = nullptr;
    call(fmt::format("take {} of GPU memory", format_bytes(bytes)),
         [&] { return cudaMalloc(&memory, bytes); });
    return own(static_cast<std::uint8_t*>(memory), cudaFree);
  }

  Owned<std::uint8_t> allocate_pinned(std::size_t bytes) override {
    void* memory = nullptr;
    call(fmt::format("take {} of pinned memory", format_bytes(bytes)),
         [&] { return cudaHostAlloc(&memory, bytes, cudaHostAllocDefault); });
    return own(static_cast<std::uint8_t*>(memory), cudaFreeHost);
  }

  Owned<std::uint8_t> pin(MutableBytes memory) override {
    // The daemon's rings are mapped read-only and need the second flag, which some devices refuse.
    constexpr std::array<unsigned, 2> kWays{cudaHostRegisterDefault, cudaHostRegisterReadOnly};
    for (const unsigned flags : kWays) {
      const cudaError_t status =
          attempt([&] { return cudaHostRegister(memory.data(), memory.size(), flags); });
      if (status == cudaSuccess) return own(memory.data(), cudaHostUnregister);
    }
    return nullptr;
  }

  Owned<CUstream_st> make_stream() override {
    cudaStream_t stream = nullptr;
    call("make a stream",
         [&] { return cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking); });
    return own(stream, cudaStreamDestroy);
  }

  Owned<CUevent_st> make_event(bool timed) override {
    cudaEvent_t event = nullptr;
    const unsigned flags = timed ? cudaEventDefault : cudaEventDisableTiming;
    call("make an event", [&] { return cudaEventCreateWithFlags(&event, flags); });
    return own(event, cudaEventDestroy);
  }

  void copy(void* to, const void* from, std::size_t bytes, Stream stream) override {
    call("copy to or from the GPU",
         [&] { return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream); });
  }

  void launch(const Work& work, Stream stream) override {
    call("launch a kernel", [&] {
      return std::visit([&](const auto& kind) { return gpu::launch(kind, stream); }, work);
    });
  }

  void record(Event event, Stream stream) override {
    call("record an event", [&] { return cudaEventRecord(event, stream); });
  }

  void wait(Stream stream, Event event, Site /*site*/) override {
    call("make a stream wait (is it of the loader's GPU?)",
         [&] { return cudaStreamWaitEvent(stream, event, 0); });
  }

  bool done(Event event, Site /*site*/) override {
    const cudaError_t status = attempt([&] { return cudaEventQuery(event); });
    if (status != cudaErrorNotReady) check(status, "go on after a fault on the GPU");
    return status == cudaSuccess;
  }

  double seconds_between(Event earlier, Event later) override {
    float milliseconds = 0;
    call("read a timer", [&] { return cudaEventElapsedTime(&milliseconds, earlier, later); });
    return milliseconds * 1e-3;
  }

  bool capturing(Stream stream) override {
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    const cudaError_t status = attempt([&] { return cudaStreamIsCapturing(stream, &capture); });
    // The legacy stream may not be used while a stream that it synchronises with is captured.
    if (status == cudaErrorStreamCaptureImplicit) return true;
    check(status, "use the stream");
    return capture != cudaStreamCaptureStatusNone;
  }

  void synchronize(Stream stream) override {
    call("wait for a stream", [&] { return cudaStreamSynchronize(stream); });
  }

  void synchronize(Event event) override {
    call("wait for an event", [&] { return cudaEventSynchronize(event); });
  }

 private:
  /// Runs a runtime call in this device's context, and leaves the thread as it was. Going back
  /// with cudaSetDevice would make a context on the caller's device, if it had none. Relaxed mode
  /// keeps the call from ending another thread's graph capture.
  template <class Call>
  [[nodiscard]] cudaError_t attempt(const Call& run) const noexcept {
    const CUresult pushed = driver_.push_context(context_);
    if (pushed != CUDA_SUCCESS) return static_cast<cudaError_t>(pushed);
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    cudaThreadExchangeStreamCaptureMode(&mode);
    const cudaError_t status = run();
    if (status != cudaSuccess) cudaGetLastError();
    cudaThreadExchangeStreamCaptureMode(&mode);
    CUcontext popped = nullptr;
    driver_.pop_context(&popped);
    return status;
  }

  template <class Call>
  void call(std::string_view action, const Call& run) const {
    check(attempt(run), action);
  }

  /// Freeing fails only if the context is broken or the process is ending, and it is gone anyway.
  template <class T, class Free>
  [[nodiscard]] Owned<T> own(T* thing, Free free) const {
    return {thing, [this, free](T* owned) { std::ignore = attempt([&] { return free(owned); }); }};
  }

  int ordinal_;
  Driver driver_;
  CUcontext context_ = nullptr;
};

}  // namespace

std::shared_ptr<Device> open_device(int ordinal) { return std::make_shared<CudaDevice>(ordinal); }

}  // namespace stoker::gpu
