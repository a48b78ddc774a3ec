#pragma once

// The messages between stokerd and its clients, as docs/daemon-protocol.md describes them.

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "shm/record.hpp"

namespace stoker::protocol {

/// Raise it with any change here. `Hello` and `Refusal` never change.
constexpr std::uint32_t kVersion = 1;
constexpr std::string_view kGreeting = "stoker";

constexpr std::size_t kMostLargeBytes = std::size_t{64} << 20;
constexpr std::size_t kMostSmallBytes = std::size_t{256} << 10;
constexpr std::size_t kMostAskRows = 4096;

/// What the other side sent breaks the protocol.
class Violation : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// From a client.

struct Hello {
  std::string greeting{kGreeting};
  std::uint32_t version = kVersion;
  void describe(auto& io) { io(greeting, version); }
};

struct Open {
  std::string build;     ///< The client's `build_name()`, which settles the layout of a ring.
  std::string source;    ///< A name for the data, for logs and the status.
  std::string pipeline;  ///< Packed. Clients share a pipeline if these bytes are equal.
  void describe(auto& io) { io(build, source, pipeline); }
};

struct Ask {
  std::uint64_t batch_id = 0;
  Handoff handoff = Handoff::finished;
  std::vector<TaskRow> rows;
  void describe(auto& io) { io(batch_id, handoff, rows); }
};

struct Cancel {
  std::uint64_t first_batch_id = 0;
  void describe(auto& io) { io(first_batch_id); }
};

struct Return {
  std::uint64_t loan = 0;
  bool missed = false;  ///< It was taken back before it was read, so its rows are wanted again.
  void describe(auto& io) { io(loan, missed); }
};

struct Slack {
  double seconds = 0;
  void describe(auto& io) { io(seconds); }
};

struct Ping {
  void describe(auto& /*io*/) {}
};

struct Status {
  void describe(auto& /*io*/) {}
};

// From the daemon.

/// The last message of a connection.
struct Refusal {
  enum class Reason : std::uint8_t { other, pipeline, full };

  Reason reason = Reason::other;
  std::string message;
  void describe(auto& io) { io(reason, message); }
};

/// Has no fields, but carries the file descriptor of one ring. The rings are sent in order.
struct Ring {
  void describe(auto& /*io*/) {}
};

/// After the rings, with the descriptor of the index.
struct Opened {
  void describe(auto& /*io*/) {}
};

/// Lets the client read some consecutive rows of a slot, until it sends a `Return`.
struct Loan {
  std::uint64_t id = 0;
  std::uint32_t ring = 0;
  SlotSummary slot{};  ///< With these rows' share of its effort.
  std::uint32_t first_record = 0;
  std::uint32_t records = 0;
  std::uint64_t batch_id = 0;
  std::uint32_t row_shift = 0;  ///< Added to a record's row, modulo 2^32, it gives the client's.
  std::int64_t restarts = 0;    ///< Of the pipeline's workers, since the client opened it.

  void describe(auto& io) {
    Effort& effort = slot.effort;
    io(id, ring, slot.position, slot.payload_bytes, slot.records, slot.splits_row, first_record,
       records, batch_id, row_shift, restarts, effort.read_seconds, effort.decode_seconds,
       effort.transform_seconds, effort.ring_wait_seconds, effort.cpu_seconds, effort.read_bytes);
    Traffic::for_each_figure([&](Traffic::Figure figure) { io(effort.traffic.*figure); });
  }
};

struct Lost {
  std::uint64_t batch_id = 0;
  std::uint32_t row = 0;
  std::uint32_t attempt = 0;
  std::string reason;
  void describe(auto& io) { io(batch_id, row, attempt, reason); }
};

struct Pong {
  void describe(auto& /*io*/) {}
};

struct Report {
  std::string json;
  void describe(auto& io) { io(json); }
};

// A message's type is its index here.
using Request = std::variant<Hello, Open, Ask, Cancel, Return, Slack, Ping, Status>;
using Reply = std::variant<Refusal, Ring, Opened, Loan, Lost, Pong, Report>;

std::string encode_request(Request request);
std::string encode_reply(Reply reply);

/// Removes and decodes the first message, if it is complete. Throws Violation if it is malformed,
/// or as soon as its header shows that it is too large.
std::optional<Request> take_request(std::string_view& bytes);
std::optional<Reply> take_reply(std::string_view& bytes);

}  // namespace stoker::protocol
