#include <poll.h>

#include <algorithm>
#include <future>
#include <map>
#include <random>

#include "shm/circular_log.hpp"
#include "shm/fixed_ring.hpp"
#include "shm/ring_set.hpp"
#include "shm/ring_writer.hpp"
#include "stoker/errors.hpp"
#include "tests/support/catch.hpp"

namespace {

using namespace stoker;
using Value = std::vector<std::uint8_t>;

constexpr std::size_t kSlotBytes = slot_bytes(kLeastRingBytes);

Value noise(std::size_t bytes, std::size_t seed) {
  std::minstd_rand random(seed + 1);
  Value value(bytes);
  for (std::size_t i = 0; i < bytes; i += 61) value[i] = static_cast<std::uint8_t>(random());
  return value;
}

/// One ring, with a reader that puts the rows' values together again.
struct Ring {
  explicit Ring(RingKind kind = RingKind::fixed_ring)
      : set(1, kLeastRingBytes, /*timeout=*/1, kind) {}

  RingWriter writer(Probe probe = {}) const {
    return {set.segment(0).bytes(), set.cursor(0), set.doorbell(), std::move(probe)};
  }

  void drain() {
    while (const auto slot = set.read(0)) {
      for (const Record& record : slot->records) {
        REQUIRE(record.offset % kPayloadAlignment == 0);
        REQUIRE(record.offset + record.bytes <= slot->payload.size());
        const Bytes part = slot->payload.subspan(record.offset, record.bytes);
        Value& value = values[record.row];
        REQUIRE(record.begin <= value.size());
        value.resize(record.begin);
        value.insert(value.end(), part.begin(), part.end());
      }
      rows_done = slot->summary.rows_done;
      REQUIRE(set.release(*slot));
      if (set.cursor(0).kind != RingKind::circular_log) continue;
      LogControl::of(set.segment(0).bytes()).reclaimed = LogLayout::end_of(slot->summary);
      set.wake_writer(0);
    }
  }

  [[nodiscard]] bool holds(const std::vector<Value>& expected) const {
    return values.size() == expected.size() && std::ranges::all_of(values, [&](const auto& row) {
             return row.second == expected.at(row.first);
           });
  }

  RingSet set;
  std::map<std::uint32_t, Value> values;
  std::size_t rows_done = 0;
};

/// Writes the values from `first` on as one task.
void write(RingWriter& writer, const std::vector<Value>& values, std::size_t first = 0) {
  const Task task{.rows = std::vector<TaskRow>(values.size() - first), .id = 1};
  writer.begin_task(task);
  for (std::size_t row = first; row < values.size(); ++row) {
    const Value& value = values[row];
    Record record;
    record.row = static_cast<std::uint32_t>(row);
    writer.begin_sample(record.row);
    if (writer.could_fit(RingWriter::footprint(value.size()))) {
      writer.make_room(RingWriter::footprint(value.size()), 1);
      std::ranges::copy(value, writer.add(record, value.size()).begin());
    } else {
      writer.stream(record, value);
    }
    writer.end_sample();
  }
  writer.end_task(task);
}

/// Frees a writer on another thread, even if the test fails.
struct Closer {
  ~Closer() { set.close(); }
  const RingSet& set;
};

}  // namespace

TEST_CASE("values of every size reach a reader on another thread that wakes only by the doorbell") {
  std::vector<Value> values;
  const std::size_t fits = kSlotBytes - sizeof(Record);
  for (const std::size_t bytes : {fits - 1, fits, fits + 1, 2 * fits, 9 * kSlotBytes}) {
    values.push_back(noise(bytes, values.size()));
  }
  values.resize(values.size() + (2 * kMaxRecords));  // More empty values than a slot has records.
  std::mt19937 random(1);
  for (int i = 0; i < 600; ++i) {
    values.push_back(noise(random() % (2U << (random() % 19)), values.size()));
  }

  Ring ring(GENERATE(RingKind::fixed_ring, RingKind::circular_log));
  auto writing = std::async(std::launch::async, [&] {
    RingWriter writer = ring.writer();
    write(writer, values);
  });
  const Closer closer{ring.set};
  while (ring.rows_done < values.size()) {
    pollfd bell{ring.set.doorbell(), POLLIN, 0};
    REQUIRE(::poll(&bell, 1, 30'000) == 1);
    ring.set.clear_doorbell();
    ring.drain();
  }
  writing.get();
  CHECK(ring.holds(values));
}

TEST_CASE("a writer may die at any point, and its successor goes on from the rows reported") {
  struct Death : std::exception {};
  std::vector<Value> values;
  for (const std::size_t bytes : {100U, 200'000U, 100'000U, 1'300'000U, 0U, 250'000U, 7U}) {
    values.push_back(noise(bytes, values.size()));
  }

  const RingKind kind = GENERATE(RingKind::fixed_ring, RingKind::circular_log);
  std::map<Stage, int> deaths;
  for (int fatal = 0, reached = 1; fatal < reached; ++fatal) {
    CAPTURE(fatal);
    Ring ring(kind);
    reached = 0;
    RingWriter doomed = ring.writer([&](Stage stage, std::int64_t /*sample*/) {
      if (reached++ == fatal) {
        ++deaths[stage];
        throw Death();
      }
      ring.drain();
    });
    try {
      write(doomed, values);
    } catch (const Death&) {
      ++reached;
    }
    ring.drain();
    for (std::uint32_t row = 0; row < ring.rows_done; ++row) {
      REQUIRE((ring.values.at(row) == values[row]));
    }
    ring.set.reset_writer(0);
    REQUIRE_FALSE(ring.set.working_on(0));

    RingWriter successor = ring.writer([&](Stage, std::int64_t) { ring.drain(); });
    write(successor, values, ring.rows_done);
    REQUIRE(ring.holds(values));
  }
  CHECK(deaths.size() == static_cast<std::size_t>(Stage::published) + 1);
}

TEST_CASE("a ring shows the sample in progress, and no sample between two") {
  Ring ring;
  RingWriter writer = ring.writer();
  writer.begin_task({.rows = std::vector<TaskRow>(2), .id = 9});
  writer.begin_sample(50);
  writer.end_sample();
  CHECK_FALSE(ring.set.working_on(0));
  const std::uint64_t heartbeat = ring.set.heartbeat(0);
  writer.begin_sample(51);
  CHECK(ring.set.heartbeat(0) != heartbeat);
  CHECK(ring.set.working_on(0).value().task == 9);
  CHECK(ring.set.working_on(0).value().offset == 1);
}

TEST_CASE("records that are taken back are not published, and their room is used again") {
  Ring ring;
  RingWriter writer = ring.writer();
  Record record;
  for (record.row = 0; record.row < 3; ++record.row) {
    writer.make_room(RingWriter::footprint(100'000), 1);
    std::ranges::copy(noise(100'000, record.row), writer.add(record, 100'000).begin());
    if (record.row == 1) writer.take_back();
  }
  writer.end_task({});
  ring.drain();
  CHECK(ring.set.cursor(0).released == 1);
  CHECK((ring.values == decltype(ring.values){{0, noise(100'000, 0)}, {2, noise(100'000, 2)}}));
}

TEST_CASE("to stay in the cache, a writer publishes a large slot before it is full") {
  RingSet set(1, kDefaultRingBytes, /*timeout=*/1);
  RingWriter writer(set.segment(0).bytes(), set.cursor(0), set.doorbell());
  const auto add_row = [&] {
    constexpr std::size_t kBytes = 600'000;
    writer.make_room(RingWriter::footprint(kBytes), 1);
    writer.add({}, kBytes);
    writer.end_sample();
    writer.stay_in_cache();
  };
  add_row();
  CHECK_FALSE(set.read(0));
  add_row();
  CHECK(set.read(0).value().summary.rows_done == 2);
}

TEST_CASE("a writer waits for a full ring until it is closed") {
  Ring ring;
  RingWriter writer = ring.writer();
  for (std::size_t i = 0; i < kSlots; ++i) {
    CHECK_FALSE(ring.set.full(0));
    write(writer, {{1}});
    REQUIRE(ring.set.read(0));
  }
  CHECK(ring.set.full(0));
  auto writing = std::async(std::launch::async, [&] { write(writer, {{1}}); });
  ring.set.close();
  CHECK_THROWS_AS(writing.get(), RingClosed);
  CHECK_FALSE(ring.set.read(0));
}

TEST_CASE("a log keeps released slots until they are reclaimed") {
  Ring ring(RingKind::circular_log);
  RingWriter writer = ring.writer();
  std::vector<Slot> slots;
  while (!ring.set.full(0)) {
    write(writer, {noise(50'000, slots.size())});
    REQUIRE(ring.set.release(slots.emplace_back(ring.set.read(0).value())));
  }
  CHECK(slots.size() > kSlots);
  CHECK(std::ranges::equal(slots[0].payload, noise(50'000, 0)));

  const MutableBytes memory = ring.set.segment(0).bytes();
  LogControl::of(memory).reclaimed = slots[3].summary.position;
  CHECK_FALSE(ring.set.full(0));
  CHECK_FALSE(CircularLog(memory).still_holds(slots[2].summary));
  CHECK(CircularLog(memory).still_holds(slots[3].summary));
}

TEST_CASE("a writer sees that a task was cancelled") {
  const Ring ring;
  ring.set.cancel_before(5);
  CHECK_FALSE(ring.writer().wanted({.batch_id = 4, .rows = {}}));
  CHECK(ring.writer().wanted({.batch_id = 5, .rows = {}}));
}

TEST_CASE("a reader trusts no header") {
  Ring ring;
  RingWriter writer = ring.writer();
  write(writer, {noise(1000, 0)});
  RingControl& control = RingControl::of(ring.set.segment(0).bytes());
  SlotHeader& header = control.header(1);

  SECTION("too many records") { header.summary.records = kMaxRecords + 1; }
  SECTION("a payload that overlaps the records") { header.summary.payload_bytes = kSlotBytes; }
  SECTION("a payload whose end wraps around") { header.summary.payload_bytes = 0xFFFFFFFF; }
  SECTION("a wrong generation") { header.generation = 1 + kSlots; }
  SECTION("more slots than the ring has") {
    for (std::size_t i = 1; i < kSlots; ++i) write(writer, {{1}});
    while (ring.set.read(0)) {
    }
    header.generation = control.published = 1 + kSlots;
  }
  CHECK_THROWS_AS(ring.set.read(0), WorkerError);
}

TEST_CASE("a slot that was written over while it was held is found out on release") {
  Ring ring;
  RingWriter writer = ring.writer();
  for (std::size_t i = 0; i < kSlots; ++i) write(writer, {{1}});
  const Slot first = ring.set.read(0).value();
  const Slot second = ring.set.read(0).value();
  ring.set.cursor(0).released = 1;  // As if it had been taken from a stalled reader.
  writer.make_room(RingWriter::footprint(1), 1);
  CHECK_FALSE(ring.set.release(first));
  CHECK(ring.set.release(second));
}
