#include "pipeline/order/order.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "pipeline/order/subset.hpp"
#include "stoker/errors.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/sampler.hpp"

namespace stoker {
namespace {

using Numbers = std::vector<std::int64_t>;

Numbers members_of(const Subset& subset) {
  Numbers members;
  subset.for_each([&](std::int64_t sample) { members.push_back(sample); });
  Numbers looked_up;
  for (std::int64_t i = 0; i < subset.size(); ++i) looked_up.push_back(subset.at(i));
  REQUIRE(looked_up == members);
  return members;
}

Numbers epoch_of(const Sampler& sampler, std::int64_t epoch) {
  Numbers order;
  for (std::int64_t i = 0; i < sampler.size(); ++i) order.push_back(sampler.at({epoch, i}));
  return order;
}

/// Sample i has the lengths 1 + 7i % 13 and 1 + 5i % 11, the weight i % 4, and a rare or a common
/// class.
struct Source {
  explicit Source(int samples) : listed(list(samples)) {}

  static std::vector<std::uint8_t> list(int samples) {
    std::vector<std::int32_t> first;
    std::vector<std::int32_t> second;
    std::vector<std::int32_t> labels;
    std::vector<double> weights;
    for (int i = 0; i < samples; ++i) {
      first.push_back(1 + (7 * i % 13));
      second.push_back(1 + (5 * i % 11));
      labels.push_back(i % 5 == 0 ? 1 : 0);
      weights.push_back(i % 4);
    }
    IndexBuilder index;
    index.begin_group("row ");
    index.add_numbered(to_size(samples));
    index.set_labels(labels);
    index.set_lengths(0, first);
    index.set_lengths(1, second);
    index.set_values(2, weights);
    const Shape ragged = Shape::of({Column::kVaries});
    Catalog catalog;
    catalog.schema = {{"a", Column::Kind::tensor, DType::int64, ragged},
                      {"b", Column::Kind::tensor, DType::int64, ragged},
                      {"w", Column::Kind::tensor, DType::float32}};
    return index.finish(catalog);
  }

  [[nodiscard]] Order order(const Pipeline& pipeline, int rank = 0, int world = 1) const {
    return make_order(spec_of(pipeline), index, rank, world);
  }

  std::vector<std::uint8_t> listed;
  Index index{listed};
};

Pipeline pairs() {
  return Pipeline(ImageFolder{.path = "/data"}).field("a", Pad{}).field("b", Pad{}).seed(42);
}

/// What all the ranks take from a cursor to the end of its epoch. `cursors` gets each step's.
Numbers taken_from(Cursor from, const Source& source, const Pipeline& pipeline, int world,
                   std::vector<Cursor>& cursors) {
  Numbers taken;
  for (int rank = 0; rank < world; ++rank) {
    const Order order = source.order(pipeline, rank, world);
    std::vector<Cursor> own;
    for (auto at = order.batcher->settle(from); at && at->epoch == from.epoch;) {
      own.push_back(*at);
      const Step step = order.batcher->step(*at);
      REQUIRE(step.padding == (step.places.empty() ? 1 : 0));
      REQUIRE(std::ssize(step.places) <= order.batcher->most_rows());
      for (const Place place : step.places) taken.push_back(order.sampler.at(place));
      at = step.next;
    }
    REQUIRE(std::ssize(own) == order.batcher->steps_left(from));
    if (rank == 0) cursors = own;
    REQUIRE(own == cursors);
  }
  return taken;
}

Numbers sorted(Numbers numbers) {
  std::ranges::sort(numbers);
  return numbers;
}

TEST_CASE("the parts of a split are disjoint, complete and in order, at any size") {
  for (const int samples : {10, 11, 12, 13, 63, 64, 65, 1000, 4099}) {
    Numbers all;
    for (const auto& [from, to] :
         {std::pair{0.0, 0.1}, {0.1, 1.0 / 3}, {1.0 / 3, 0.9}, {0.9, 1.0}}) {
      const Numbers part = members_of(Subset({Split{from, to, 5}}, samples));
      CHECK(std::ranges::is_sorted(part));
      CHECK(std::abs(static_cast<double>(part.size()) - ((to - from) * samples)) <= 1);
      all.insert(all.end(), part.begin(), part.end());
    }
    Numbers expected(to_size(samples));
    std::iota(expected.begin(), expected.end(), 0);
    CHECK(sorted(all) == expected);
  }
}

TEST_CASE("over seeds, every sample is as likely to be in a part as any other") {
  constexpr int each = 400;
  for (int part = 0; part < 11; part += 5) {
    std::vector<double> counts(11);
    for (unsigned seed = 0; seed < 11 * each; ++seed) {
      ++counts[to_size(Subset({Split{part / 11.0, (part + 1) / 11.0, seed}}, 11).at(0))];
    }
    double unevenness = 0;
    for (const double count : counts) unevenness += (count - each) * (count - each) / each;
    CHECK(unevenness < 29.6);  // Chi-squared at p = 0.001.
  }
}

TEST_CASE("members that are left out renumber the others") {
  Subset subset({Numbers{9, 8, 7, 6, 5, 4, 3}}, 10);
  subset.leave_out({0, 1, 4, 6});
  CHECK(members_of(subset) == Numbers{7, 6, 4});
}

TEST_CASE("a token epoch resumes at every step, on any number of ranks") {
  const Source source(60);
  const Pipeline pipeline =
      pairs().shuffle().batch_tokens({.max = 70, .window = GENERATE(1, 25, 60)});
  std::vector<Cursor> cursors;
  std::vector<Cursor> ignored;
  const Numbers whole = taken_from({3, 0, 0}, source, pipeline, 1, ignored);
  CHECK(sorted(whole) == epoch_of(sampler_of(60, false, 0), 0));
  taken_from({3, 0, 0}, source, pipeline, 2, cursors);
  for (const Cursor& cursor : cursors) {
    const Numbers left = sorted({whole.begin() + cursor.position, whole.end()});
    CHECK(source.order(pipeline).batcher->is_between_batches(cursor));
    for (const int world : {1, 3, 7}) {
      CHECK(sorted(taken_from(cursor, source, pipeline, world, ignored)) == left);
    }
  }
}

TEST_CASE("the builders of an order mean the same as its keys") {
  const Pipeline plain(ImageFolder{.path = "/data"});
  const auto read = [](const std::string& keys) {
    return Pipeline::from_json(
        R"({"source": {"type": "image_folder", "path": "/data"}, "fields": {}, )" + keys + "}");
  };
  for (const auto& [built, keys] : {
           std::pair{plain.subset({3, 1, 2}), R"("subset": {"indices": [3, 1, 2]})"},
           {plain.subset({.to = 0.9, .seed = 7}), R"("subset": {"to": 0.9, "seed": 7})"},
           {plain.subset(std::set{5, 4}), R"("subset": {"indices": [4, 5]})"},
           {plain.weights("balanced"), R"("weights": "balanced")"},
           {plain.shuffle({.block = 64}), R"("shuffle": {"block": 64})"},
           {plain.shuffle({.block = 64}).shuffle(), R"("shuffle": true)"},
           {plain.batch_tokens({.max = 9}).batch(4), R"("batch_size": 4)"},
           {plain.batch(4).batch_tokens({9, {"a"}, 5, {{"a", "n"}}}, LastBatch::discard),
            R"("batch_tokens": {"max": 9, "fields": ["a"], "window": 5, "lengths": {"a": "n"}},
               "last_batch": "discard")"},
       }) {
    CHECK((built == read(keys) && built != plain));
    CHECK((Pipeline::from_json(built.to_json()) == built));
  }
  CHECK_THROWS_AS(plain.subset(Numbers()), PipelineError);
  CHECK_THROWS_AS(plain.subset({.to = std::nan("")}), PipelineError);
}

TEST_CASE("splits, weights, blocks and token batches are those of earlier releases") {
  CHECK(members_of(Subset({Split{0.7, 1, 0}}, 20)) == Numbers{1, 6, 8, 14, 17, 18});
  CHECK(Subset({Split{0.25, 0.5, 3}}, (std::int64_t{1} << 40) + 1).at(123'456'789'012) ==
        493827156049);

  const Source source(14);
  const auto epoch = [&](const Pipeline& pipeline) {
    return epoch_of(source.order(pipeline).sampler, 1);
  };
  CHECK(epoch(pairs().shuffle({.block = 3})) ==
        Numbers{3, 4, 5, 9, 10, 11, 12, 13, 0, 1, 2, 6, 7, 8});
  CHECK(epoch(pairs().weights("balanced")) ==
        Numbers{0, 9, 8, 13, 6, 5, 10, 1, 5, 2, 10, 11, 0, 5});
  CHECK(epoch(pairs().weights("w")) == Numbers{2, 9, 9, 13, 7, 5, 10, 3, 6, 3, 11, 11, 1, 5});

  const Pipeline all = pairs()
                           .subset({.from = 0.1, .seed = 1})
                           .weights("w")
                           .shuffle({.block = 2})
                           .batch_tokens({.max = 50, .window = 8});
  std::vector<Cursor> cursors;
  CHECK(taken_from({1, 0, 0}, source, all, 1, cursors) ==
        Numbers{10, 1, 3, 2, 11, 3, 7, 7, 10, 5, 11, 5, 9});
  CHECK(cursors.size() == 6);
  CHECK(source.order(all).sampler.replacement({1, 5}, 1) == 1);

  const std::string state =
      R"json({"version":2,"epoch":0,"step":0,"position":0,"seed":42,"shuffle":true,"samples":14,)json"
      R"json("fingerprint":"6585544c5e1b4352","block":2,"subset":"0.1 to 1 with seed 1",)json"
      R"json("weights":"a column (4b21998b02a9bc52)",)json"
      R"json("batch_tokens":"max 50, window 8, lengths 4ada51926165ad0f",)json"
      R"json("content":"0000000000000000"})json";
  CHECK(source.order(all).identity.to_json() == state);
  CHECK(State::from_json(state) == source.order(all).identity);
  CHECK(source.order(pairs().subset({3, 1, 2})).identity.subset == "3 indices (6aa5670ebe4c628f)");
}

}  // namespace
}  // namespace stoker
