#pragma once

// How a test steers the probed worker program: both map one file.

#include <fcntl.h>
#include <sys/mman.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <stdexcept>

#include "base/system/descriptor.hpp"
#include "shm/ring_writer.hpp"

namespace test {

/// Names the file.
constexpr const char* kOrdersVariable = "STOKER_TEST_ORDERS";

constexpr int kStages = static_cast<int>(stoker::Stage::published) + 1;

enum class Start : std::uint8_t { normal, exits, silent, other_version, exits_once_ready };

/// All zeros mean that workers behave.
struct Orders {
  std::atomic<Start> start;
  std::atomic<int> starts;

  /// Opening a folder never returns, as on a dead mount.
  std::atomic<bool> folders_hang;

  /// The slots that have been published in each worker's place.
  std::array<std::atomic<int>, 4> published;

  /// A trap, set by storing its signal last. Workers pass the stage `trap_passes` times; the next
  /// to reach it clears the signal, becomes the victim and sends itself the signal.
  std::atomic<stoker::Stage> trap_stage;
  std::atomic<int> trap_passes;
  std::atomic<int> trap_signal;
  std::atomic<pid_t> victim;

  /// Every worker that begins this sample sends itself this signal.
  std::atomic<std::int64_t> deadly_sample;
  std::atomic<int> deadly_signal;
  std::atomic<int> fresh_deaths;
};

inline std::shared_ptr<Orders> map_orders(const char* file) {
  const stoker::Descriptor fd(::open(file, O_RDWR | O_CLOEXEC));
  void* const memory =
      ::mmap(nullptr, sizeof(Orders), PROT_READ | PROT_WRITE, MAP_SHARED, fd.get(), 0);
  if (memory == MAP_FAILED) throw std::runtime_error("cannot map the orders");
  return {static_cast<Orders*>(memory), [](Orders* orders) { ::munmap(orders, sizeof(Orders)); }};
}

}  // namespace test
