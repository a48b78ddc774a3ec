#include <cerrno>

#include "base/text/text.hpp"
#include "shm/protocol/connection.hpp"
#include "shm/protocol/protocol.hpp"
#include "stoker/daemon.hpp"
#include "stoker/errors.hpp"

namespace stoker {

std::string daemon_status(const std::filesystem::path& socket,
                          std::chrono::duration<double> timeout) {
  const auto failure = [&](std::string_view problem) {
    return WorkerError(fmt::format("the daemon at {}: {}", socket.string(), problem));
  };
  EventLoop loop;
  Descriptor connected = connect_to(socket);
  if (!connected) throw WorkerError(connect_problem(socket, errno));

  std::optional<protocol::Reply> reply;
  std::optional<Connection> connection;
  connection.emplace(loop, std::move(connected), /*wants_descriptors=*/false, [&] {
    reply = protocol::take_reply(connection->input());
    if (reply || connection->ended()) loop.stop();
  });
  connection->send(protocol::encode_request(protocol::Hello{}));
  connection->send(protocol::encode_request(protocol::Status{}));
  Timer deadline(loop, [&] {
    throw failure(fmt::format("it has not answered within {} s (is it stopped?)", timeout.count()));
  });
  deadline.fire_within(std::min(timeout.count(), 1e9));
  try {
    loop.run();
  } catch (const protocol::Violation& violation) {
    throw failure(violation.what());
  }
  if (!reply) throw failure("it closed the connection");
  if (const auto* const report = std::get_if<protocol::Report>(&*reply)) return report->json;
  const auto* const refusal = std::get_if<protocol::Refusal>(&*reply);
  throw failure(refusal != nullptr ? refusal->message : "it answered out of turn");
}

}  // namespace stoker
