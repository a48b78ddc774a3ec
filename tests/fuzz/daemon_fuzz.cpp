// The daemon's messages, in both directions, and what the daemon does with those of two clients.

#include "daemon/sharing/exchange.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace {

namespace st = stoker;
namespace protocol = st::protocol;
using st::daemon::ClientId;

constexpr std::int64_t kSamples = 1000;

/// An exchange, and a worker that loads a task at each Ping. A Status lets time pass, and a Hello
/// switches to the other client.
class Simulation final : st::daemon::Exchange::Output {
 public:
  Simulation() {
    exchange_.join(0);
    exchange_.join(1);
  }

  template <class Message>
  void take(const Message& message) {
    if constexpr (requires { exchange_.take(client_, message); }) exchange_.take(client_, message);
  }

  void take(const protocol::Hello& /*hello*/) { client_ = 1 - client_; }
  void take(const protocol::Status& /*status*/) { exchange_.set_time(++now_); }

  void take(const protocol::Open& /*open*/) {
    exchange_.leave(client_);
    exchange_.join(client_);
  }

  void take(const protocol::Ping& /*ping*/) {
    exchange_.make_room();
    if (log_.needed_for(1, end_) > reclaimed_) return;
    const auto task = exchange_.next_task();
    if (!task) return;
    st::Slot slot;
    for (const st::TaskRow& row : task->rows) {
      fuzz::require(row.index >= 0 && row.index < kSamples, "workers get only real samples");
      slot.records.push_back({.batch_id = task->batch_id, .row = row.row});
    }
    slot.summary = {.records = static_cast<std::uint32_t>(slot.records.size()),
                    .payload_bytes = 120'000,
                    .position = log_.start_after(end_)};
    end_ = st::LogLayout::end_of(slot.summary);
    exchange_.take(slot);
  }

 private:
  void lend(ClientId /*client*/, protocol::Loan loan) override {
    fuzz::require(loan.slot.position >= reclaimed_, "a loan is of a slot that is still there");
    fuzz::require(loan.records > 0 && loan.first_record + loan.records <= loan.slot.records,
                  "a loan is of records in its slot");
  }
  void lose(ClientId /*client*/, protocol::Lost /*lost*/) override {}
  void reclaim(int /*ring*/, std::uint64_t position) override { reclaimed_ = position; }
  void set_wrap_after_slots(std::uint32_t slots) override {
    log_ = st::LogLayout(st::kLeastRingBytes, slots);
  }

  st::daemon::Exchange exchange_{*this, 1, st::kLeastRingBytes, kSamples};
  st::LogLayout log_{st::kLeastRingBytes};
  std::uint64_t end_ = 0;
  std::uint64_t reclaimed_ = 0;
  ClientId client_ = 0;
  double now_ = 0;
};

template <class Take, class Encode, class Use>
void read_all(std::string_view bytes, Take take, Encode encode, Use use) {
  try {
    for (std::string_view before = bytes; auto message = take(bytes); before = bytes) {
      fuzz::require(encode(*message) == before.substr(0, before.size() - bytes.size()),
                    "a message has one form");
      use(*message);
    }
  } catch (const protocol::Violation&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace

std::vector<std::string> fuzz::seeds() {
  std::string requests;
  const auto add = [&](const auto&... messages) {
    ((requests += protocol::encode_request(messages)), ...);
  };
  add(protocol::Hello{}, protocol::Open{"build", "source", "pipeline"}, protocol::Slack{0.5});
  for (std::int64_t at = 0; at < 10; ++at) {
    const auto batch_id = static_cast<std::uint64_t>(at);
    add(
        protocol::Ask{
            batch_id, st::Handoff::packed, {{at, {0, at}, 0, 0}, {at + 1, {0, at + 1}, 1, 0}}},
        protocol::Hello{}, protocol::Ping{});
  }
  add(protocol::Return{1, true}, protocol::Status{}, protocol::Cancel{3}, protocol::Ping{});
  std::string replies;
  for (const protocol::Reply& reply : std::initializer_list<protocol::Reply>{
           protocol::Ring{}, protocol::Opened{}, protocol::Loan{.id = 1},
           protocol::Lost{1, 2, 3, "why"}, protocol::Pong{}, protocol::Report{"{}"},
           protocol::Refusal{.message = "no"}}) {
    replies += protocol::encode_reply(reply);
  }
  return {requests, replies};
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes = fuzz::as_text(data, size);
  Simulation simulation;
  read_all(bytes, protocol::take_request, protocol::encode_request, [&](const auto& request) {
    std::visit([&](const auto& message) { simulation.take(message); }, request);
  });
  read_all(bytes, protocol::take_reply, protocol::encode_reply, [](const auto& /*reply*/) {});
  return 0;
}
