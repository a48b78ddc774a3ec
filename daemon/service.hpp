#pragma once

#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include "base/events/event_loop.hpp"
#include "daemon/sharing/exchange.hpp"
#include "shm/protocol/connection.hpp"
#include "shm/segment.hpp"
#include "workers/pool/pool.hpp"

namespace stoker::daemon {

/// Checks whether the files and folders that a listing depended on are unchanged. Storage may hang,
/// so the check runs on a detached thread.
class FreshnessCheck {
 public:
  /// `on_result` is called once, from the loop, and must destroy this. A check that takes
  /// longer than `timeout` seconds gives false.
  FreshnessCheck(EventLoop& loop, std::shared_ptr<const Segment> stamps, double timeout,
                 std::function<void(bool fresh)> on_result);

 private:
  std::shared_ptr<const Descriptor> result_;
  Timer deadline_;
  Watch watch_;
};

/// One pipeline: its workers, index and rings, and the clients that have opened it.
class Service final : Feed::Listener, Exchange::Output {
 public:
  enum class State : std::uint8_t {
    listing,
    listed,  ///< Until `serve`.
    serving,
    stale,  ///< The data may have changed since it was listed. Admitted clients go on.
    failed,
  };

  /// `on_change` is called when the state changes by itself, and must not destroy this at once.
  /// Clients from `first_late_client` on connect after the listing began, so the data is checked
  /// again for them. Throws WorkerError.
  Service(EventLoop& loop, PoolSettings settings, protocol::Open open, ClientId first_late_client,
          std::function<void()> on_change);

  [[nodiscard]] State state() const { return state_; }
  [[nodiscard]] const std::exception_ptr& fault() const { return fault_; }
  [[nodiscard]] const protocol::Open& request() const { return request_; }
  [[nodiscard]] std::size_t memory_bytes() const;

  /// It may outlive its clients only if it can check later that its index is up to date.
  [[nodiscard]] bool can_keep_warm() const;

  /// None while it has a client.
  [[nodiscard]] std::optional<double> idle_seconds() const;

  /// The client waits until the index is there and known to be fresh, and is then admitted.
  void add(ClientId client, Connection& connection);
  void remove(ClientId client);
  [[nodiscard]] std::vector<ClientId> waiting() const { return {waiting_.begin(), waiting_.end()}; }
  [[nodiscard]] bool has_admitted_clients() const { return clients_.size() > waiting_.size(); }

  /// Moves on from `listed`, and admits the waiting clients.
  void serve();

  /// If a newer service has an identical index, returns true and makes this one `listed` again.
  bool renew_from(const Service& newer);

  /// Throws protocol::Violation.
  template <class Message>
  void take(ClientId client, Message message) {
    if (waiting_.contains(client)) throw protocol::Violation("a message came out of turn");
    exchange_->set_time(clock_.seconds());
    exchange_->take(client, std::move(message));
  }

  /// Makes room in the logs and starts jobs. Call it after a series of `take`s.
  void pump();

  [[nodiscard]] std::int64_t samples() const { return samples_; }
  [[nodiscard]] Counters counters() const;
  [[nodiscard]] const ClientState* state_of(ClientId client) const;  ///< Null while it waits.
  [[nodiscard]] bool is_stalled(ClientId client) const;

 private:
  struct Client {
    Connection* connection;
    std::int64_t earlier_restarts = 0;  ///< Of workers, before it was admitted.
  };

  void on_index(std::shared_ptr<const Segment> index) override;
  void on_slot(Slot slot) override;
  void on_lost(LostRow lost) override;

  void lend(ClientId client, protocol::Loan loan) override;
  void lose(ClientId client, protocol::Lost lost) override;
  void reclaim(int ring, std::uint64_t position) override;
  void set_wrap_after_slots(std::uint32_t slots) override;

  void check_freshness();
  void on_checked(bool fresh);
  void admit(ClientId client);
  void change_to(State state);
  void fail(std::exception_ptr fault);

  EventLoop& loop_;
  protocol::Open request_;
  ClientId first_late_client_;
  std::function<void()> on_change_;
  std::size_t ring_bytes_;
  double timeout_;
  State state_ = State::listing;
  std::exception_ptr fault_;
  Stopwatch clock_;
  Stopwatch since_left_;

  std::map<ClientId, Client> clients_;
  std::set<ClientId> waiting_;
  std::set<ClientId> checking_for_;  ///< Clients that came before the running check began.

  std::shared_ptr<const Segment> index_;
  std::shared_ptr<const Segment> stamps_;
  std::int64_t samples_ = 0;
  bool reads_urls_ = false;
  std::optional<FreshnessCheck> check_;
  std::optional<Exchange> exchange_;
  Timer grace_;
  Pool pool_;
};

}  // namespace stoker::daemon
