#include <stdexcept>

#include "tests/loader/samples.hpp"
#include "tests/support/catch.hpp"

namespace stoker {
namespace {

using Rows = std::vector<std::int64_t>;

DrawnStream::Next counting(std::int64_t from, std::int64_t end) {
  return [from, end]() mutable -> std::optional<Sample> {
    if (from == end) return std::nullopt;
    return Sample{Datum::scalar(from++)};
  };
}

Loader loader_of(DrawnStream stream, int workers = 2) {
  stream.columns = {{"n", DatumType::scalar(DType::int64)}};
  return Loader(Pipeline(Drawn{}).field("n").batch(4),
                {.workers = workers, .device = Device::cpu(), .items = draw(std::move(stream))});
}

/// Adds the epoch's numbers as they come, so that those before an exception are kept.
void take_numbers(Loader& loader, int epoch, Rows& rows) {
  for (const Batch& batch : loader.epoch(epoch)) {
    const auto bytes = test::look_at(batch).tensors.at(0);
    const auto* const numbers = reinterpret_cast<const std::int64_t*>(bytes.data());
    rows.insert(rows.end(), numbers, numbers + (bytes.size() / sizeof *numbers));
  }
}

TEST_CASE("a drawn function is read once, in order") {
  Loader loader = loader_of({.next = counting(10, 16)}, GENERATE(0, 2));
  Rows rows;
  take_numbers(loader, 0, rows);
  CHECK(rows == Rows{10, 11, 12, 13, 14, 15});
  CHECK_THROWS_WITH(take_numbers(loader, 1, rows), ContainsSubstring("it is spent"));
}

TEST_CASE("a drawn stream that begins anew is resumed by replay, if that gives the same items") {
  const auto from = [](std::int64_t first) {
    return DrawnStream{.begin = [first](std::int64_t epoch) {
      return counting(first + (100 * epoch), first + (100 * epoch) + 7);
    }};
  };
  Loader saved = loader_of(from(0));
  const State state = (*saved.epoch(3).begin()).state();

  Loader resumed = loader_of(from(0), 1);
  resumed.load_state(state);
  Rows rows;
  take_numbers(resumed, 3, rows);
  CHECK(rows == Rows{304, 305, 306});

  Loader other = loader_of(from(1));
  other.load_state(state);
  CHECK_THROWS_WITH(take_numbers(other, 3, rows), ContainsSubstring("is not the one that it gave"));
  CHECK_THROWS_WITH(loader_of({.next = counting(0, 7)}).load_state(state),
                    ContainsSubstring("cannot be replayed"));
}

TEST_CASE("what a drawn function throws comes after the batches before it") {
  Loader loader = loader_of({.next = [next = counting(0, 5)] {
    auto sample = next();
    if (!sample) throw std::range_error("unplugged");
    return sample;
  }});
  Rows rows;
  CHECK_THROWS_AS(take_numbers(loader, 0, rows), std::range_error);
  CHECK(rows == Rows{0, 1, 2, 3});
}

TEST_CASE("a drawn stream must fit its columns and its pipeline") {
  Loader loader = loader_of({.next = [] { return std::optional(Sample{Datum::scalar(1.0)}); }});
  Rows rows;
  CHECK_THROWS_AS(take_numbers(loader, 0, rows), SampleError);
  CHECK_THROWS_WITH(loader_of({}), ContainsSubstring("either next or begin"));
  CHECK_THROWS_WITH(Loader(Pipeline(Drawn{}).field("n")), ContainsSubstring("go together"));
}

}  // namespace
}  // namespace stoker
