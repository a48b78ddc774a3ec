#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "shm/private_descriptor.hpp"
#include "shm/record.hpp"

namespace stoker {

struct Message {
  enum class Type : std::uint8_t {
    // From a worker.
    ready,    ///< Its first message. The body is its `build_name()`.
    listed,   ///< With the index's descriptor.
    refused,  ///< The body is the message of a PipelineError.
    // To a worker.
    list,
    index,  ///< With the index's descriptor.
    task,
    // From a worker of the daemon.
    stamps,  ///< Before `listed`, with the descriptor of the file stamps that the listing rests on.
    // In a survey. See shm/survey.hpp. All but `survey_answered` come with the sheet's descriptor.
    survey_needed,    ///< In place of `listed`: the range of all samples, and what is being done.
    survey_range,     ///< To a worker: the samples to answer for.
    survey_answered,  ///< From that worker.
    survey_failed,    ///< To a worker: a sample that is given up on, and why. It is to refuse.
    survey_done,      ///< To a worker, before `list`: one for each survey so far.
    // For a stream with lanes. See shm/lane_messages.hpp. Both are sent with `send_any_size`.
    lane_request,
    lane_report,
  };

  Type type = Type::ready;
  std::vector<std::uint8_t> body;
  Descriptor fd;

  [[nodiscard]] std::string_view text() const {
    return {reinterpret_cast<const char*>(body.data()), body.size()};
  }
};

/// Stoker's version and `kProtocol`, on which a parent and its workers must agree.
std::string_view build_name();

/// One end of the socket between the parent and a worker. Messages arrive whole and in order.
class Channel {
 public:
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  /// The parent's end, which never blocks, and the worker's, which does.
  static std::pair<Channel, Descriptor> make();

  [[nodiscard]] int fd() const { return socket_.get(); }

  /// Sending to a peer that is gone does nothing: its death is noticed by `receive`.
  void send(Message::Type type, std::string_view text = {}, int fd = -1) const;
  void send(const Task& task) const;

  /// A body that is too large for the socket goes through shared memory.
  void send_any_size(Message::Type type, Bytes body) const;

  /// None if there is no message now, or if the peer is gone and `closed()`.
  std::optional<Message> receive();
  [[nodiscard]] bool closed() const { return closed_; }

 private:
  PrivateDescriptor socket_;
  bool closed_ = false;
};

/// What `send_any_size` was given.
std::vector<std::uint8_t> whole_body(Message message);

/// Throws WorkerError if the message is not a task.
Task task_of(const Message& message);

}  // namespace stoker
