#include "loader/feeds/in_process_feed.hpp"

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "data/storage/remote/network_wait.hpp"
#include "data/storage/store.hpp"
#include "shm/ring_set.hpp"
#include "workers/pool/forecast_queue.hpp"
#include "workers/program/executor.hpp"
#include "workers/wrappers/surveyor.hpp"

namespace stoker {
namespace {

class InProcessFeed final : public Feed {
 public:
  InProcessFeed(EventLoop& loop, Listener& listener, PipelineSpec spec, const PoolSettings& pool)
      : loop_(loop),
        listener_(listener),
        spec_(std::move(spec)),
        rings_(1, pool.ring_bytes, pool.timeout),
        on_slots_(loop, rings_.doorbell(), [this] { read_slots(); }) {
    thread_ = std::thread([this] { work(); });
  }

  InProcessFeed(const InProcessFeed&) = delete;
  InProcessFeed& operator=(const InProcessFeed&) = delete;

  ~InProcessFeed() override {
    {
      const std::scoped_lock lock(mutex_);
      rings_.close();
    }
    changed_.notify_one();
    thread_.join();
    url_store().drop_forecasts();
  }

  [[nodiscard]] Size size() const override { return {0, rings_.slot_size()}; }
  [[nodiscard]] std::vector<MutableBytes> rings() const override { return rings_.memory(); }

  void submit(Task task) override {
    const std::scoped_lock lock(mutex_);
    const std::uint64_t batch_id = task.batch_id;
    tasks_.emplace(batch_id, std::move(task));
    changed_.notify_one();
  }

  void forecast(std::vector<std::int64_t> samples) override {
    const std::scoped_lock lock(mutex_);
    forecasts_.add(std::move(samples));
  }

  void set_slack(double seconds) override {
    const std::scoped_lock lock(mutex_);
    has_slack_ = seconds > 0;
  }

  void cancel_before(std::uint64_t batch_id) override {
    const std::scoped_lock lock(mutex_);
    tasks_.erase(tasks_.begin(), tasks_.lower_bound(batch_id));
    forecasts_.restart(batch_id);
    rings_.cancel_before(batch_id);
  }

  bool release(const Slot& slot) override { return rings_.release(slot); }
  [[nodiscard]] std::int64_t restarts() const override { return 0; }

 private:
  void read_slots() {
    rings_.clear_doorbell();
    for (std::size_t count = 0; count < kSlots; ++count) {
      if (auto slot = rings_.read(0)) listener_.on_slot(std::move(*slot));
    }
  }

  void throw_if_closed() const {
    if (rings_.cursor(0).closed != 0) throw RingClosed();
  }

  Task next_task() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return rings_.cursor(0).closed != 0 || !tasks_.empty(); });
    throw_if_closed();
    Task task = std::move(tasks_.extract(tasks_.begin()).mapped());
    if (task.handoff == Handoff::packed && has_slack_) task.handoff = Handoff::packed_if_cheap;
    forecasts_.attach_to(task, 1);
    return task;
  }

  std::vector<std::uint8_t> list(Toolkit& toolkit, double timeout) const {
    const auto alive = [this] { throw_if_closed(); };
    for (;;) {
      try {
        std::vector<std::uint8_t> index = toolkit.list(timeout, alive);
        toolkit.opener().drop_surveys();
        return index;
      } catch (const SurveyNeeded& survey) {
        const NetworkWait wait({.alive = alive, .timeout = timeout});
        Surveyor(toolkit.opener(), timeout, alive).answer_alone(survey);
      }
    }
  }

  void work() {
    try {
      RingWriter ring(rings_.segment(0).bytes(), rings_.cursor(0), rings_.doorbell());
      Toolkit toolkit(spec_, {}, "your own run only in a worker program, so workers must not be 0");
      const auto index = std::make_shared<const Segment>(
          Segment::freeze("stoker-index", list(toolkit, ring.timeout())));
      loop_.post([this, index] { listener_.on_index(index); });
      Executor executor(spec_, toolkit, index->bytes(), ring);
      for (;;) executor.run(next_task());
    } catch (...) {  // After RingClosed the loop has stopped, and never runs this.
      loop_.post([error = std::current_exception()] { std::rethrow_exception(error); });
    }
  }

  EventLoop& loop_;
  Listener& listener_;
  PipelineSpec spec_;
  RingSet rings_;
  Watch on_slots_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::multimap<std::uint64_t, Task> tasks_;  ///< By batch id.
  ForecastQueue forecasts_;
  bool has_slack_ = false;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Feed> make_in_process_feed(EventLoop& loop, Feed::Listener& listener,
                                           const PipelineSpec& spec, const PoolSettings& pool) {
  return std::make_unique<InProcessFeed>(loop, listener, spec, pool);
}

}  // namespace stoker
