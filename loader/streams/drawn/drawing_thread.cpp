#include "loader/streams/drawn/drawing_thread.hpp"

#include <fmt/core.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include <chrono>
#include <utility>

#include "base/math/random.hpp"
#include "base/system/blocked_signals.hpp"
#include "base/tensor/packing.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

std::string digest_of_item(Producer::Item item) {
  Hash hash;
  for (const ItemQueue::Value& value : item) hash.add(text_of(value.bytes));
  return fmt::format("{:016x}", hash.value());
}

void draw_pass(ItemQueue& queue, const ItemQueue::Pass& pass, Producer& producer) {
  const bool replays = producer.traits().replays;
  for (std::int64_t number = 0; queue.wait_for_room(); ++number) {
    const Producer::Item item = producer.next();
    if (item.empty()) {
      queue.end({number});
      return;
    }
    if (number == 0) queue.describe(producer.traits());
    if (replays && pass.marks(number)) queue.mark({number, {}, digest_of_item(item)});
    if (number >= pass.first) queue.put(item);
  }
}

}  // namespace

DrawingThread::DrawingThread(std::shared_ptr<ItemQueue> queue, std::unique_ptr<Producer> producer)
    : stop_(std::make_shared<Descriptor>(::eventfd(0, EFD_CLOEXEC))) {
  if (!*stop_) fail_system_call("make an eventfd");
  std::promise<void> ended;
  ended_ = ended.get_future();
  const BlockedSignals blocked;
  thread_ = std::thread([queue = std::move(queue), producer = std::move(producer), stop = stop_,
                         ended = std::move(ended)]() mutable {
    ::pthread_setname_np(::pthread_self(), "stoker-drawer");
    while (const auto pass = queue->next_pass()) {
      try {
        producer->begin(pass->epoch, stop->get());
        draw_pass(*queue, *pass, *producer);
      } catch (...) {
        queue->fail(std::current_exception());
      }
    }
    producer.reset();
    ended.set_value();
  });
}

DrawingThread::~DrawingThread() {
  ::eventfd_write(stop_->get(), 1);
  if (ended_.wait_for(std::chrono::seconds(1)) == std::future_status::ready) {
    thread_.join();
  } else {
    thread_.detach();
  }
}

}  // namespace stoker
