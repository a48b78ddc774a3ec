#include "shm/channel.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>

#include "shm/segment.hpp"
#include "stoker/errors.hpp"
#include "tests/support/catch.hpp"

namespace {

using namespace stoker;

struct Ends {
  explicit Ends(std::pair<Channel, Descriptor> made = Channel::make())
      : parent(std::move(made.first)), worker(std::in_place, std::move(made.second)) {}

  Channel parent;
  std::optional<Channel> worker;
};

constexpr std::array<std::uint8_t, 3> kContent = {7, 8, 9};

}  // namespace

TEST_CASE("the largest tasks that a worker can hold arrive whole, though it is not reading") {
  Task task{.batch_id = std::uint64_t{1} << 40U, .handoff = Handoff::decoded, .rows = {}};
  for (std::uint32_t row = 0; row < kMaxTaskRows; ++row) {
    task.rows.push_back({.index = std::int64_t{row} << 33U, .place = {3, row}, .row = row});
  }
  Ends ends;
  for (task.id = 1; task.id <= 2; ++task.id) ends.parent.send(task);
  for (std::uint32_t id = 1; id <= 2; ++id) {
    const Task got = task_of(ends.worker->receive().value());
    CHECK(got.id == id);
    CHECK(got.batch_id == task.batch_id);
    CHECK(got.handoff == task.handoff);
    CHECK(std::ranges::equal(as_bytes(std::span(got.rows)), as_bytes(std::span(task.rows))));
  }
}

TEST_CASE("a task that is cut short is refused") {
  Ends ends;
  ends.parent.send(Task{.rows = std::vector<TaskRow>(1)});
  Message message = ends.worker->receive().value();
  while (!message.body.empty()) {
    message.body.pop_back();
    CHECK_THROWS_AS(task_of(message), WorkerError);
  }
}

TEST_CASE("what a worker sent before it died is read first, even if it left messages unread") {
  Ends ends;
  CHECK_FALSE(ends.parent.receive());
  CHECK_FALSE(ends.parent.closed());
  ends.parent.send(Message::Type::list);
  ends.worker->send(Message::Type::ready);
  ends.worker->send(Message::Type::refused, "last words");
  ends.worker.reset();

  CHECK(ends.parent.receive().value().type == Message::Type::ready);
  CHECK(std::string(ends.parent.receive().value().text()) == "last words");
  CHECK_FALSE(ends.parent.receive());
  CHECK(ends.parent.closed());
  CHECK_NOTHROW(ends.parent.send(Message::Type::list));  // Nor does it raise SIGPIPE.
}

TEST_CASE("a segment crosses a channel as the same memory, and would not cross an exec") {
  Ends ends;
  const Segment sent = Segment::create("test", kContent.size());
  ends.worker->send(Message::Type::listed, {}, sent.fd());
  const Segment got(ends.parent.receive().value().fd, Segment::Access::read);
  std::ranges::copy(kContent, sent.bytes().begin());
  CHECK(std::ranges::equal(got.bytes(), kContent));
  for (const int fd : {sent.fd(), got.fd(), ends.parent.fd(), ends.worker->fd()}) {
    CHECK(::fcntl(fd, F_GETFD) == FD_CLOEXEC);
  }
}

TEST_CASE("no segment can be resized, and a frozen one cannot be written") {
  const Segment plain = Segment::create("test", 4096);
  const Segment frozen = Segment::freeze("test", kContent);
  for (const int fd : {plain.fd(), frozen.fd()}) {
    CHECK(::ftruncate(fd, 1) != 0);
    CHECK(::ftruncate(fd, 8192) != 0);
  }
  CHECK(::pwrite(frozen.fd(), "x", 1, 0) < 0);
  CHECK(::mmap(nullptr, 1, PROT_WRITE, MAP_SHARED, frozen.fd(), 0) == MAP_FAILED);
  CHECK(std::ranges::equal(frozen.bytes(), kContent));
}

TEST_CASE("memory that could shrink under its reader is not mapped") {
  Descriptor fd(::memfd_create("test", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  REQUIRE(::ftruncate(fd.get(), 4096) == 0);
  CHECK_THROWS_WITH(Segment(std::move(fd), Segment::Access::read), ContainsSubstring("seals"));
}
