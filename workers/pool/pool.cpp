#include "workers/pool/pool.hpp"

#include <array>
#include <utility>

#include "base/system/log.hpp"
#include "base/text/text.hpp"
#include "stoker/errors.hpp"
#include "workers/launch.hpp"
#include "workers/pool/lane_keeper.hpp"

namespace stoker {
namespace {

constexpr double kEndingPoll = 0.002;

}  // namespace

Pool::Pool(EventLoop& loop, Listener& listener, PoolSettings settings, Bytes pipeline)
    : loop_(loop),
      listener_(listener),
      settings_(std::move(settings)),
      pipeline_(Segment::freeze("stoker-pipeline", pipeline)),
      rings_(settings_.workers, settings_.ring_bytes, settings_.timeout, settings_.ring_kind),
      placer_(settings_.workers, settings_.limits),
      restarts_(settings_.workers, settings_.timeout,
                settings_.first_arguments.empty() ? Restarts::kProgramStart
                                                  : Restarts::kInterpreterStart),
      own_reaper_(loop),
      workers_(to_size(settings_.workers)),
      on_slots_(loop, rings_.doorbell(), guarded([this] {
                  rings_.clear_doorbell();
                  for (int number = 0; number < rings_.size(); ++number) read_slots(number);
                })),
      watchdog_(loop, guarded([this] { look_for_hangs(); })),
      ending_poll_(loop, guarded([this] {
                     for (int number = 0; number < rings_.size(); ++number) {
                       replace_if_ended(number);
                     }
                   })) {
  for (int number = 0; number < settings_.workers; ++number) spawn(number);
}

Pool::Worker::~Worker() {
  on_exit.reset();
  if (process) reaper.adopt(std::move(process));
}

void Pool::submit(Task task) {
  placer_.add(std::move(task));
  place_tasks();
}

void Pool::set_slack(double seconds) {
  placer_.set_slack(seconds);
  place_tasks();  // Without slack, more workers take part.
}

void Pool::cancel_before(std::uint64_t batch_id) {
  placer_.cancel_before(batch_id);
  rings_.cancel_before(batch_id);
}

bool Pool::release(const Slot& slot) {
  if (rings_.release(slot)) return true;
  throw WorkerError("a worker wrote over a slot that was still being copied");
}

std::function<void()> Pool::guarded(std::function<void()> callback) {
  if (!settings_.on_fault) return callback;
  return [this, callback = std::move(callback)] {
    try {
      if (!failed_) callback();
    } catch (...) {
      failed_ = true;
      settings_.on_fault(std::current_exception());
    }
  };
}

void Pool::spawn(int number) {
  auto worker =
      std::make_unique<Worker>(settings_.reaper != nullptr ? *settings_.reaper : own_reaper_);
  auto [channel, far_end] = Channel::make();
  worker->channel = std::move(channel);
  const std::array own = {far_end.get(), rings_.segment(number).fd(), rings_.cursors().fd(),
                          rings_.doorbell(), pipeline_.fd()};
  static_assert(launch::kChannel + std::tuple_size_v<decltype(own)> == launch::kFirstUnused);
  std::vector<int> passed = settings_.descriptors;
  passed.insert(passed.begin(), own.begin(), own.end());
  std::vector<std::string> arguments = settings_.first_arguments;
  arguments.insert(arguments.end(),
                   {"--worker", std::to_string(number), "--parent", std::to_string(::getpid())});
  arguments.insert(arguments.end(), settings_.arguments.begin(), settings_.arguments.end());
  worker->process = std::make_unique<Process>(settings_.program, std::move(arguments),
                                              settings_.environment, passed);
  worker->on_message.emplace(loop_, worker->channel->fd(), guarded([this, number] {
                               read_messages(number);
                               if (workers_[to_size(number)]->channel->closed())
                                 retire(number, /*hung=*/false);
                             }));
  // A fork by the host can keep the socket open after the worker has died.
  if (const int fd = worker->process->exit_fd(); fd >= 0) {
    worker->on_exit.emplace(loop_, fd, guarded([this, number] {
                              if (workers_[to_size(number)]->process->wait(0))
                                retire(number, /*hung=*/false);
                            }));
  }
  // Sent at once, so that the data is listed while the parent starts CUDA.
  if (is_listing(number)) surveys_.ask_to_list(*worker->channel);
  workers_[to_size(number)] = std::move(worker);
  watch_workers();
}

void Pool::read_messages(int number) {
  while (auto message = workers_[to_size(number)]->channel->receive()) {
    handle(number, std::move(*message));
  }
}

void Pool::handle(int number, Message message) {
  Worker& worker = *workers_[to_size(number)];
  if (!worker.ready) {
    if (message.type != Message::Type::ready || message.text() != build_name()) {
      throw WorkerError(
          fmt::format("the worker program {} is of \"{}\", and this is {}: rebuild it",
                      settings_.program.string(), message.text().substr(0, 60), build_name()));
    }
    worker.ready = true;
    restarts_.started(number);
    if (index_) open(number);
    if (!worker.ending) surveys_.offer(number, *worker.channel);
  } else if (message.type == Message::Type::refused) {
    throw PipelineError(message.text());
  } else if (message.type == Message::Type::stamps && !index_) {
    stamps_ = std::make_shared<Segment>(std::move(message.fd), Segment::Access::read);
  } else if (message.type == Message::Type::survey_needed && is_listing(number)) {
    surveys_.begin(std::move(message));
    go_on_listing();
  } else if (message.type == Message::Type::survey_answered) {
    surveys_.answered(number);
    restarts_.delivered(number);
    go_on_listing();
  } else if (message.type == Message::Type::lane_report && worker.is_drawing) {
    take_lane_report(number, std::move(message));
  } else if (message.type == Message::Type::listed && !index_) {
    surveys_.clear();
    index_ = std::make_shared<Segment>(std::move(message.fd), Segment::Access::read);
    restarts_.delivered(number);
    for (int other = 0; other < rings_.size(); ++other) {
      if (workers_[to_size(other)]->ready) open(other);
    }
    listener_.on_index(index_);
  } else {
    throw WorkerError("a worker sent a message out of turn");
  }
}

void Pool::open(int number) {
  workers_[to_size(number)]->channel->send(Message::Type::index, {}, index_->fd());
  ask_to_draw(number, /*is_new=*/true);
  placer_.open(number);
  place_tasks();
}

void Pool::draw_lanes() {
  for (int number = 0; number < rings_.size(); ++number) ask_to_draw(number, /*is_new=*/false);
}

void Pool::ask_to_draw(int number, bool is_new) {
  Worker& worker = *workers_[to_size(number)];
  if (lanes_ == nullptr || !worker.ready || worker.is_drawing || worker.ending) return;
  const std::optional<LaneRequest> request = lanes_->next_request(number, is_new);
  if (!request) return;
  worker.channel->send_any_size(Message::Type::lane_request, pack(*request));
  worker.is_drawing = true;
  watch_workers();
}

void Pool::take_lane_report(int number, Message message) {
  workers_[to_size(number)]->is_drawing = false;
  if (lanes_->take_report(number, unpack_lane_report(whole_body(std::move(message))))) {
    restarts_.delivered(number);
  }
  ask_to_draw(number, /*is_new=*/false);
}

void Pool::read_slots(int number) {
  // The limit keeps a fast worker from starving the loop. Any later slot rings the doorbell again.
  for (std::size_t count = 0; count < kSlots; ++count) {
    auto slot = rings_.read(number);
    if (!slot) return;
    if (!placer_.progress(number, slot->summary)) {
      throw WorkerError("a worker reported a task that it was not given");
    }
    restarts_.delivered(number);
    place_tasks();
    listener_.on_slot(std::move(*slot));
  }
}

void Pool::place_tasks() {
  while (const auto placed = placer_.next()) {
    workers_[to_size(placed->worker)]->channel->send(*placed->task);
    watch_workers();
  }
}

void Pool::go_on_listing() {
  if (is_listing(kLister)) surveys_.ask_to_list(*workers_[kLister]->channel);
  for (int number = 0; number < rings_.size(); ++number) {
    const Worker& worker = *workers_[to_size(number)];
    if (worker.ready && !worker.ending) surveys_.offer(number, *worker.channel);
  }
  watch_workers();
}

bool Pool::is_listing(int number) const {
  return number == kLister && !index_ && !surveys_.running();
}

bool Pool::has_work(int number) const {
  return placer_.busy(number) || surveys_.busy(number) || is_listing(number) ||
         workers_[to_size(number)]->is_drawing;
}

void Pool::watch_workers() {
  if (watchdog_.armed()) return;
  since_look_.lap();
  watchdog_.fire_within(restarts_.period());
}

// The watchdog runs only while a worker is starting or busy, so that an idle loader uses no CPU.
void Pool::look_for_hangs() {
  const double elapsed = since_look_.lap();
  for (int number = 0; number < rings_.size(); ++number) {
    read_slots(number);
    Worker& worker = *workers_[to_size(number)];
    if (worker.ending) continue;
    const bool waited_for = !worker.ready || has_work(number);
    const bool should_progress = !worker.ready || (has_work(number) && !rings_.full(number));
    if (restarts_.hung(number, worker.ready, should_progress, rings_.heartbeat(number), elapsed)) {
      retire(number, /*hung=*/true);
    } else if (!worker.on_exit && worker.process->wait(0)) {
      retire(number, /*hung=*/false);
    }
    if (waited_for) watch_workers();
  }
}

void Pool::retire(int number, bool hung) {
  Worker& worker = *workers_[to_size(number)];
  if (!worker.ending) worker.ending = Ending{hung, has_work(number)};
  worker.on_message.reset();  // A closed socket is readable for ever.
  replace_if_ended(number);
}

void Pool::replace_if_ended(int number) {
  Worker& worker = *workers_[to_size(number)];
  if (!worker.ending) return;
  Ending& ending = *worker.ending;
  const bool overdue = ending.clock.seconds() >= Process::kSecondsToEnd;
  if (worker.process->wait(0)) {
    replace(number, worker.process->end());
  } else if (ending.killed && overdue) {
    replace(number, {true, "is stuck in the kernel"});
  } else {
    // A socket closes a moment before its worker ends, and a kill in between would hide the cause.
    if (!ending.killed && (ending.hung || overdue)) {
      worker.process->kill();
      ending.killed = true;
      ending.clock.lap();
    }
    ending_poll_.fire_within(kEndingPoll);
  }
}

void Pool::replace(int number, Exit exit) {
  Worker& worker = *workers_[to_size(number)];
  const Ending ending = *worker.ending;
  if (ending.hung) {
    exit = {true, fmt::format("made no progress within the timeout of {} s", settings_.timeout)};
  }
  read_messages(number);
  read_slots(number);

  const auto working_on = rings_.working_on(number);
  const Restarts::Death death{.ready = worker.ready,
                              .had_work = ending.had_work,
                              .in_sample = working_on.has_value() || surveys_.busy(number),
                              .killed = exit.killed,
                              .unexplained = exit.unexplained,
                              .hung = ending.hung,
                              .listing = worker.ready && is_listing(number)};
  if (!restarts_.replace(number, death)) give_up(death, exit);
  surveys_.lose(number, exit.text);
  auto lost = placer_.close(number, working_on, ending.hung);
  if (placer_.is_stalled()) {
    throw WorkerError(fmt::format(
        "workers hang on every sample that they try of the {}: each made no progress within the "
        "timeout of {} s (check that storage answers, or raise {})",
        settings_.source, settings_.timeout, settings_.timeout_option));
  }
  if (worker.ready) {
    log::warn(fmt::format("worker {} (process {}) {}; starting another", number,
                          worker.process->pid(), exit.text));
  }
  workers_[to_size(number)].reset();
  rings_.reset_writer(number);
  spawn(number);
  place_tasks();
  if (lost) {
    lost->reason = fmt::format("this sample took down {} fresh workers in a row; the last one {}",
                               Placer::kStrikes, exit.text);
    listener_.on_lost(std::move(*lost));
  }
}

void Pool::give_up(const Restarts::Death& death, const Exit& exit) const {
  if (death.hung && death.ready && !index_) {
    throw WorkerError(
        fmt::format("workers keep hanging before they have listed the {}: the last one {} (check "
                    "that storage answers and that any source or op of your own returns from "
                    "open(), or raise {})",
                    settings_.source, exit.text, settings_.timeout_option));
  }
  const std::string stage = !death.ready ? "cannot start"
                            : lanes_ != nullptr
                                ? "keep dying while they draw the " + settings_.source
                            : index_ ? "keep dying"
                                     : "keep dying before they have listed the " + settings_.source;
  throw WorkerError(fmt::format("workers {}: the last one ({}) {}", stage,
                                settings_.program.string(), exit.text));
}

}  // namespace stoker
