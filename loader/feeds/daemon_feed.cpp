#include "loader/feeds/daemon_feed.hpp"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <optional>
#include <utility>

#include "base/system/log.hpp"
#include "base/text/text.hpp"
#include "data/sources/shards/json_columns.hpp"
#include "pipeline/index/index.hpp"
#include "pipeline/order/token_count.hpp"
#include "shm/channel.hpp"
#include "shm/circular_log.hpp"
#include "shm/protocol/connection.hpp"
#include "shm/protocol/protocol.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

constexpr double kConnectPeriod = 0.05;

/// A daemon started just before its client needs a moment. After that, the path is likely wrong.
constexpr double kFirstConnectSeconds = 2;

/// However short the timeout, wait this long for an answer: the daemon may be replacing a worker.
constexpr double kLeastSilenceSeconds = 3;

/// Each send wakes the daemon, so a `Return` waits this long for another message to go with.
constexpr double kLatestReturn = 0.002;

/// Packs the pipeline without the settings that only the client uses, so that loaders which differ
/// only in those still share rows.
std::string what_workers_need(PipelineSpec spec) {
  const PipelineSpec defaults;
  spec.batch_size = defaults.batch_size;
  // A map, a table's listing and that of JSON members find only the lengths that the budget counts.
  const bool lists_on_demand = is_wrapper(spec.source) ||
                               std::holds_alternative<Parquet>(spec.source) ||
                               std::holds_alternative<Arrow>(spec.source) ||
                               (std::holds_alternative<WebDataset>(spec.source) &&
                                !json_columns_among(columns_counted(spec)).empty());
  if (!lists_on_demand) spec.order.batch_tokens.reset();
  spec.last_batch = defaults.last_batch;
  spec.on_error = defaults.on_error;
  spec.max_error_rate = defaults.max_error_rate;
  return std::string(text_of(pack(spec)));
}

/// Leaves out the other rows' payload, which would only be copied for nothing.
void trim_to_records(Slot& slot) {
  const std::size_t begin = slot.records.front().offset;
  const std::size_t end = std::size_t{slot.records.back().offset} + slot.records.back().bytes;
  if (begin > end || end > slot.payload.size()) throw protocol::Violation("a record is misplaced");
  slot.payload = slot.payload.first(std::min(round_up(end, kPayloadAlignment), slot.payload.size()))
                     .subspan(begin);
  for (Record& record : slot.records) record.offset -= static_cast<std::uint32_t>(begin);
}

/// A slot's generation is the id of its loan. Time is counted in ticks of a timer, so that a client
/// that was suspended does not blame the daemon for it.
class DaemonFeed final : public Feed {
 public:
  DaemonFeed(EventLoop& loop, Listener& listener, const Options& options, protocol::Open open)
      : loop_(loop),
        listener_(listener),
        socket_(options.daemon),
        timeout_(options.timeout.count()),
        saves_gpu_memory_(options.gpu_memory && options.device != Device::cpu()),
        open_(protocol::encode_request(std::move(open))),
        return_timer_(loop, [this] { send_with_returns({}); }),
        timer_(loop, [this] { tick(); }) {
    if (open_.size() > protocol::kMostLargeBytes) {
      throw PipelineError(fmt::format("a daemon takes a pipeline of at most {}, and this has {}",
                                      format_bytes(protocol::kMostLargeBytes),
                                      format_bytes(open_.size())));
    }
    // The process may change its folder before it has to connect again.
    const std::filesystem::path absolute = std::filesystem::absolute(socket_);
    if (absolute.native().size() < sizeof(sockaddr_un::sun_path)) socket_ = absolute;
    tick();
  }

  [[nodiscard]] Size size() const override {
    return {static_cast<int>(rings_.size()), slot_bytes_};
  }

  [[nodiscard]] std::vector<MutableBytes> rings() const override {
    std::vector<MutableBytes> all(rings_.size());
    std::ranges::transform(rings_, all.begin(), &Segment::bytes);
    return all;
  }

  void submit(Task task) override {
    for (std::span<const TaskRow> rest = task.rows; !rest.empty();) {
      const auto rows = rest.first(std::min(rest.size(), protocol::kMostAskRows));
      tell(protocol::Ask{task.batch_id, task.handoff, {rows.begin(), rows.end()}});
      rest = rest.subspan(rows.size());
    }
  }

  void set_slack(double seconds) override {
    if (std::abs(seconds - slack_) <= slack_ / 8) return;
    slack_ = seconds;
    tell(protocol::Slack{seconds});
  }

  void cancel_before(std::uint64_t batch_id) override {
    first_batch_id_ = batch_id;
    tell(protocol::Cancel{batch_id});
  }

  Read read(const Slot& slot, const std::function<void()>& use) override {
    if (!is_intact(slot)) {
      // A split row cannot be sent again by itself: its other parts would arrive out of order.
      const bool send_again = slot.summary.splits_row == 0;
      tell(protocol::Return{slot.generation, send_again});
      return send_again ? Read::withdrawn : Read::torn;
    }
    try {
      use();
      if (is_intact(slot)) return Read::done;
    } catch (const WorkerError&) {  // Bytes that were overwritten may look malformed.
      if (is_intact(slot)) throw;
    }
    tell(protocol::Return{slot.generation, false});
    return Read::torn;
  }

  bool release(const Slot& slot) override {
    const bool intact = is_intact(slot);
    returns_ += protocol::encode_request(protocol::Return{slot.generation, false});
    if (!return_timer_.armed()) return_timer_.fire_within(kLatestReturn);
    return intact;
  }

  [[nodiscard]] std::int64_t restarts() const override { return earlier_restarts_ + restarts_; }

 private:
  [[nodiscard]] bool is_intact(const Slot& slot) const {
    return CircularLog(rings_[to_size(slot.ring)].bytes()).still_holds(slot.summary);
  }

  /// Messages are dropped while disconnected, since everything is requested again after
  /// reconnecting.
  void tell(protocol::Request request) {
    send_with_returns(protocol::encode_request(std::move(request)));
  }

  void send_with_returns(const std::string& bytes) {
    std::string all = std::exchange(returns_, {}) + bytes;
    if (is_open_ && !all.empty()) connection_->send(std::move(all));
  }

  void tick() {
    if (!connection_) connect();
    const double period = connection_ ? std::clamp(timeout_ / 4, 0.25, 2.0) : kConnectPeriod;
    if (connection_) {
      if (seconds_silent_ >= std::max(timeout_, kLeastSilenceSeconds)) {
        throw WorkerError(fmt::format(
            "the daemon at {} has not answered within the timeout of {} s (is it stopped?)",
            socket_.string(), timeout_));
      }
      connection_->send(protocol::encode_request(protocol::Ping{}));
      seconds_silent_ += period;
    }
    timer_.fire_within(period);
  }

  void connect() {
    if (seconds_disconnected_ >=
        (expects_daemon_ ? timeout_ : std::min(timeout_, kFirstConnectSeconds))) {
      throw WorkerError(!expects_daemon_
                            ? problem_
                            : fmt::format("the daemon was not back within the timeout of {} s: {}",
                                          timeout_, problem_));
    }
    seconds_disconnected_ += kConnectPeriod;
    Descriptor socket = connect_to(socket_);
    if (!socket) {
      const int error = errno;
      problem_ = connect_problem(socket_, error);
      if (error == EACCES && !index_) throw WorkerError(problem_);
      // A socket file that nobody answers on means that a daemon was killed, and may come back.
      std::error_code ignored;
      if (!expects_daemon_ && seconds_disconnected_ > kConnectPeriod &&
          std::filesystem::is_socket(socket_, ignored)) {
        wait_for_daemon();
      }
      return;
    }
    problem_ = fmt::format("the daemon at {} keeps closing the connection", socket_.string());
    seconds_silent_ = 0;
    connection_.emplace(loop_, std::move(socket), /*wants_descriptors=*/true,
                        [this] { read_replies(); });
    connection_->send(protocol::encode_request(protocol::Hello{}));
    connection_->send(open_);
    // Now, so that the data is listed while this thread starts CUDA.
    connection_->flush();
  }

  void wait_for_daemon() {
    expects_daemon_ = true;
    log::warn(fmt::format("the daemon at {} has gone; waiting up to {} s for it", socket_.string(),
                          timeout_));
  }

  void read_replies() {
    try {
      while (auto reply = protocol::take_reply(connection_->input())) {
        seconds_silent_ = 0;
        std::visit([this](auto& message) { handle(message); }, *reply);
      }
    } catch (const protocol::Violation& violation) {
      throw WorkerError(fmt::format("what listens at {} is no daemon of {}: {}", socket_.string(),
                                    build_name(), violation.what()));
    }
    if (!connection_->ended()) return;
    if (std::exchange(is_open_, false) || !expects_daemon_) wait_for_daemon();
    connection_.reset();
    new_rings_.clear();
    timer_.fire_within(kConnectPeriod);
  }

  Segment take_segment() {
    Descriptor fd = connection_->take_descriptor();
    if (!fd || is_open_) throw protocol::Violation("shared memory came out of turn");
    return {std::move(fd), Segment::Access::read};
  }

  void handle(const protocol::Refusal& refusal) {
    using Reason = protocol::Refusal::Reason;
    if (refusal.reason == Reason::pipeline) throw PipelineError(refusal.message);
    problem_ = fmt::format("the daemon at {}: {}", socket_.string(), refusal.message);
    // When reconnecting to a full daemon, keep trying rather than end a run that has begun.
    if (refusal.reason != Reason::full || !index_) throw WorkerError(problem_);
  }

  void handle(const protocol::Ring& /*ring*/) {
    if (new_rings_.emplace_back(take_segment()).bytes().size() < kLeastRingBytes) {
      throw protocol::Violation("a ring is too small");
    }
  }

  void handle(const protocol::Opened& /*opened*/) {
    auto index = std::make_shared<const Segment>(take_segment());
    if (index_) require_same_samples(*index);
    plan_for_slots();
    std::swap(rings_, new_rings_);
    is_open_ = true;
    returns_.clear();
    seconds_disconnected_ = 0;
    slack_ = 0;
    earlier_restarts_ += std::exchange(restarts_, 0);
    if (!index_) {
      index_ = index;
      listener_.on_index(std::move(index));
      return;
    }
    log::info(fmt::format("connected to the daemon at {} again", socket_.string()));
    listener_.on_new_rings();
    new_rings_.clear();
  }

  /// The back end is sized once, but the daemon may restart with larger slots. So unless GPU memory
  /// is limited, plan for the largest slots that any daemon has.
  void plan_for_slots() {
    std::size_t largest = 0;
    for (const Segment& ring : new_rings_) {
      largest = std::max(largest, LogLayout(ring.bytes().size()).slot_size());
    }
    if (!index_) slot_bytes_ = saves_gpu_memory_ ? largest : kMostLogSlotBytes;
    if (largest <= slot_bytes_) return;
    throw WorkerError(
        "the daemon came back with larger rings than this loader's gpu_memory was divided for "
        "(restart it with the same --memory and --workers)");
  }

  void require_same_samples(const Segment& listed) const {
    const Index::Digests before = Index(index_->bytes()).digests();
    const Index::Digests now = Index(listed.bytes()).digests();
    if (now.fingerprint != before.fingerprint || now.content != before.content ||
        now.versions != before.versions) {
      throw WorkerError(
          "the data changed while the daemon was away, so the run cannot go on as it began (make "
          "a new loader to read it as it is now)");
    }
  }

  void handle(const protocol::Loan& loan) {
    const auto bytes = is_open_ && loan.ring < rings_.size()
                           ? CircularLog(rings_[loan.ring].bytes()).find(loan.slot)
                           : std::nullopt;
    if (!bytes || loan.records == 0 ||
        std::size_t{loan.first_record} + loan.records > loan.slot.records) {
      throw protocol::Violation("a slot is not in its ring");
    }
    restarts_ = loan.restarts;
    if (loan.batch_id < first_batch_id_) {
      tell(protocol::Return{loan.id, false});
      return;
    }
    Slot slot{static_cast<int>(loan.ring), loan.id, loan.slot,
              bytes->first(loan.slot.payload_bytes),
              copy_records(*bytes, loan.first_record, loan.records)};
    // A slot that has been taken back stays so, and then nobody looks at its records.
    if (is_intact(slot)) trim_to_records(slot);
    for (Record& record : slot.records) {
      record.batch_id = loan.batch_id;
      record.row += loan.row_shift;
    }
    listener_.on_slot(std::move(slot));
  }

  void handle(protocol::Lost& lost) {
    if (!is_open_) throw protocol::Violation("a row came out of turn");
    listener_.on_lost({lost.batch_id, {0, {}, lost.row, lost.attempt}, std::move(lost.reason)});
  }

  static void handle(const protocol::Pong& /*pong*/) {}
  static void handle(const protocol::Report& /*report*/) {
    throw protocol::Violation("a report came out of turn");
  }

  EventLoop& loop_;
  Listener& listener_;
  std::filesystem::path socket_;
  double timeout_;
  bool saves_gpu_memory_;
  std::string open_;

  std::optional<Connection> connection_;
  bool is_open_ = false;
  std::vector<Segment> rings_;
  std::vector<Segment> new_rings_;  ///< The rings of a connection that is not open yet.
  std::shared_ptr<const Segment> index_;
  std::size_t slot_bytes_ = 0;

  std::uint64_t first_batch_id_ = 0;
  double slack_ = 0;
  std::int64_t restarts_ = 0;
  std::int64_t earlier_restarts_ = 0;

  bool expects_daemon_ = false;  ///< One has been seen at this socket.
  double seconds_disconnected_ = 0;
  double seconds_silent_ = 0;
  std::string problem_;  ///< Why the last try to connect came to nothing.
  std::string returns_;  ///< Encoded `Return`s that have not been sent yet.
  Timer return_timer_;
  Timer timer_;
};

}  // namespace

std::unique_ptr<Feed> make_daemon_feed(EventLoop& loop, Feed::Listener& listener,
                                       const Options& options, const PipelineSpec& spec,
                                       const std::string& source) {
  return std::make_unique<DaemonFeed>(
      loop, listener, options,
      protocol::Open{std::string(build_name()), source, what_workers_need(spec)});
}

}  // namespace stoker
