// Rows of different lengths, through an open batch and the CPU back end.

#include <bit>
#include <numeric>
#include <random>

#include "loader/assembly/open_batch.hpp"
#include "loader/cpu/cpu_backend.hpp"
#include "pipeline/order/fixed_batcher.hpp"
#include "stoker/errors.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/sampler.hpp"

namespace stoker {
namespace {

constexpr std::uint32_t kRows = 6;
using Elements = std::vector<std::int16_t>;

Elements sample(std::int64_t index) {
  Elements elements(to_size(index * 5 % 7));
  std::iota(elements.begin(), elements.end(), static_cast<std::int16_t>(1000 * index));
  return elements;
}

/// Plays the workers. A sample's one column is a `.npy` file of int16.
struct Rig {
  template <class... Ops>
  explicit Rig(OnError on_error, std::int64_t rows, Ops... ops)
      : plan(compile(spec_of(Pipeline(ImageFolder{"x"}).field("x", DecodeNpy{}, ops...)),
                     index.catalog().schema)),
        rules{plan, index, sampler_of(kRows, false, 0), on_error, 1 << 20, ""},
        batch(rules, FixedBatcher({kRows, rows}).step({}), 0) {}

  static std::vector<std::uint8_t> list() {
    IndexBuilder builder;
    builder.begin_group("");
    builder.add_numbered(kRows);
    return builder.finish({{{"x"}}, {}, "", {}});
  }

  void take(const CheckedRecord& checked, Bytes slot) {
    std::vector<Piece> pieces;
    batch.take(checked, pieces);
    backend->take(slot, pieces);
  }

  /// Sends a sample in parts, unless the worker dies on the way.
  void send(const TaskRow& row, const Elements& elements, std::mt19937& random) {
    const Bytes slot = bytes_of(elements);
    Record record{.row = row.row, .attempt = row.attempt, .dtype = DType::int16};
    record.total = slot.size();
    record.shape = Shape::of({static_cast<int>(elements.size())});
    do {
      record.begin = record.offset += record.bytes;
      record.bytes = static_cast<std::uint32_t>(random() % (slot.size() - record.offset + 1));
      take(validate(record, slot, plan, Handoff::finished), slot);
    } while (record.offset + record.bytes < slot.size() && random() % 4 != 0);
  }

  void send_bad(const TaskRow& row) {
    const Record record{.row = row.row, .attempt = row.attempt, .kind = Record::Kind::bad};
    take(validate(record, {}, plan, Handoff::finished), {});
  }

  Assembled close() {
    Assembled closed = batch.close();
    REQUIRE(closed.failure == nullptr);
    std::span<const Move> moves = closed.moves;
    closed.memory = backend->finish(0, closed.layout.bytes(), moves, {}).value();
    return closed;
  }

  template <class T>
  std::vector<T> read(const Assembled& closed, std::size_t output) const {
    const BatchLayout::Tensor& tensor = closed.layout.tensor(plan.outputs[output]).value();
    REQUIRE(tensor.offset % 256 == 0);
    const T* const first = reinterpret_cast<const T*>(closed.memory + tensor.offset);
    return {first, first + std::reduce(tensor.shape.begin(), tensor.shape.end(), std::int64_t{1},
                                       std::multiplies())};
  }

  std::vector<std::uint8_t> listed = list();
  Index index{listed};
  Plan plan;
  AssemblyRules rules;
  OpenBatch batch;
  std::unique_ptr<Backend> backend = make_cpu_backend(1, 1 << 20);
};

TEST_CASE("padded rows, and the memory for them, are the same in any order and with repeats") {
  const OnError on_error = GENERATE(OnError::replace, OnError::mask);
  const Pad pad = GENERATE(Pad{.value = -3}, Pad{.value = -3, .length = 9});
  std::optional<std::size_t> bytes;
  for (unsigned seed = 0; seed < 50; ++seed) {
    std::mt19937 random(seed);
    Rig rig(on_error, kRows, pad);
    std::vector<TaskRow> asked;
    while (!rig.batch.complete()) {
      std::ranges::copy(rig.batch.take_requests(), std::back_inserter(asked));
      const TaskRow row = asked[random() % asked.size()];
      if (row.index == 4) {
        rig.send_bad(row);
      } else {
        rig.send(row, sample(row.index), random);
      }
    }
    const Assembled closed = rig.close();
    Elements expected;
    std::vector<std::int64_t> lengths;
    for (const std::int64_t index : closed.index) {
      Elements row = index < 0 ? Elements() : sample(index);
      lengths.push_back(std::ssize(row));
      row.resize(to_size(pad.length.value_or(5)), -3);
      std::ranges::copy(row, std::back_inserter(expected));
    }
    REQUIRE(rig.read<std::int16_t>(closed, 0) == expected);
    REQUIRE(rig.read<std::int64_t>(closed, 1) == lengths);
    REQUIRE(closed.layout.bytes() == bytes.value_or(closed.layout.bytes()));
    bytes = closed.layout.bytes();
  }
}

TEST_CASE("a slot's short rows are copied as one, unless another row lies between them") {
  const bool is_padded = GENERATE(true, false);
  Rig rig = is_padded ? Rig(OnError::raise, 3, Pad{}) : Rig(OnError::raise, 3);
  // Rows take 8 bytes in the tensor, and 16 in a slot.
  const auto send = [&](const std::vector<std::uint32_t>& rows) {
    Elements slot;
    for (const std::uint32_t row : rows) slot.insert(slot.end(), 8, static_cast<std::int16_t>(row));
    std::vector<Piece> pieces;
    for (std::uint32_t offset = 0; const std::uint32_t row : rows) {
      Record record{.row = row, .dtype = DType::int16, .offset = offset, .bytes = 8, .total = 8};
      record.shape = Shape::of({4});
      rig.batch.take(validate(record, bytes_of(slot), rig.plan, Handoff::finished), pieces);
      offset += 16;
    }
    rig.backend->take(bytes_of(slot), pieces);
    return pieces.size();
  };
  send({1});
  CHECK(send({0, 2}) == (is_padded ? 1 : 2));
  CHECK(rig.read<std::int16_t>(rig.close(), 0) == Elements{0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2});
}

TEST_CASE("a row that gave the batch its shape, and then turns out bad, takes the shape with it") {
  std::mt19937 random(GENERATE(1U, 2U));
  Rig rig(OnError::replace, 1);
  const TaskRow first = rig.batch.take_requests().at(0);
  const Elements early = {1, 2, 3};
  CheckedRecord packed({.dtype = DType::int16, .bytes = 6, .total = 6, .shape = Shape::of({3})},
                       bytes_of(early));
  packed.packed = PackedHeader{};
  rig.take(packed, packed.payload);
  rig.batch.take(DecodeStatus{.rejected = true});
  rig.send_bad(first);
  const TaskRow second = rig.batch.take_retries_on_cpu().at(1);
  const Elements late = {4, 5, 6, 7, 8};
  while (!rig.batch.complete()) rig.send(second, late, random);
  CHECK(rig.read<std::int16_t>(rig.close(), 0) == late);
}

TEST_CASE("a value that is half there when the GPU rejects its row's image goes on") {
  const std::vector<std::uint8_t> listed = Rig::list();
  const Index index(listed);
  const Pipeline pipeline =
      Pipeline(ImageFolder{"x"}).field("x", DecodeNpy{}).field({"y", "x", {DecodeNpy{}}});
  const Plan plan = compile(spec_of(pipeline), index.catalog().schema);
  const AssemblyRules rules{plan, index, sampler_of(kRows, false, 0), OnError::raise, 1 << 20, ""};
  OpenBatch batch(rules, FixedBatcher({kRows, 1}).step({}), 0);
  const Elements whole = {1, 2, 3};
  const auto send = [&](std::uint32_t field, std::uint32_t begin, std::uint32_t bytes,
                        std::optional<PackedHeader> packed = {}) {
    Record record{.field = field, .dtype = DType::int16, .bytes = bytes, .begin = begin};
    record.total = 6;
    record.shape = Shape::of({3});
    std::vector<Piece> pieces;
    CheckedRecord checked(record, bytes_of(whole).subspan(begin, bytes));
    checked.packed = packed;
    batch.take(checked, pieces);
    return !pieces.empty();
  };
  CHECK(send(0, 0, 6, PackedHeader{}));
  CHECK(send(1, 0, 2));
  batch.take(DecodeStatus{.rejected = true});
  CHECK(batch.take_retries_on_cpu().size() == 1);
  CHECK(send(1, 2, 4));
  CHECK_FALSE(batch.complete());
  CHECK(send(0, 0, 6));
  REQUIRE(batch.complete());
  CHECK(batch.close().failure == nullptr);
}

TEST_CASE("a record whose type could lead a move out of its row is refused") {
  const Rig rig(OnError::raise, 1, Pad{.length = 4});
  const std::vector<std::uint8_t> slot(64);
  const auto check = [&](DType dtype, Shape shape, std::uint32_t bytes) {
    validate({.dtype = dtype, .bytes = bytes, .total = bytes, .shape = shape}, slot, rig.plan,
             Handoff::finished);
  };
  CHECK_NOTHROW(check(DType::int16, Shape::of({4, 2}), 16));
  CHECK_THROWS_AS(check(DType::int16, Shape::of({5}), 10), WorkerError);
  CHECK_THROWS_AS(check(DType::int16, Shape::of({4}), 10), WorkerError);
  CHECK_THROWS_AS(check(DType::int16, Shape{}, 2), WorkerError);
  CHECK_THROWS_AS(check(DType::int16, Shape::of({-1, -1}), 2), WorkerError);
  CHECK_THROWS_AS(check(DType::int16, Shape::of({0, 1 << 30, 1 << 30}), 0), WorkerError);
  CHECK_THROWS_AS(check(DType::int16, Shape{.rank = 8}, 0), WorkerError);
  CHECK_THROWS_AS(check(std::bit_cast<DType>(std::uint8_t{99}), Shape::of({1}), 1), WorkerError);
}

}  // namespace
}  // namespace stoker
