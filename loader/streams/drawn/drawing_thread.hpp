#pragma once

#include <future>
#include <memory>
#include <thread>

#include "base/system/descriptor.hpp"
#include "loader/streams/drawn/producer.hpp"

namespace stoker {

/// Fills a queue from a stream that C++ reads.
class DrawingThread {
 public:
  DrawingThread(std::shared_ptr<ItemQueue> queue, std::unique_ptr<Producer> producer);
  DrawingThread(const DrawingThread&) = delete;
  DrawingThread& operator=(const DrawingThread&) = delete;

  /// The queue must be closed. A thread that does not end within a second is left behind.
  ~DrawingThread();

 private:
  std::shared_ptr<const Descriptor> stop_;
  std::future<void> ended_;
  std::thread thread_;
};

}  // namespace stoker
