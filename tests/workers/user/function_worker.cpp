// A worker program with functions for Map and Filter, and a source for them to wrap.

#include <csignal>
#include <stoker/worker.hpp>

namespace {

namespace st = stoker;

using Type = st::DatumType;

std::int64_t number_of(const st::NamedSample& sample) {
  return sample.at("number").elements<std::int64_t>()[0];
}

/// Sample i has the number i, the label i % 3, and 1 + i % 5 ids.
struct Count {
  std::int64_t samples = 30;

  static constexpr std::string_view name = "count";
  void describe(st::Arguments& argument) { argument("samples", samples); }

  static st::Columns columns() {
    return {{"number", Type::scalar(st::DType::int64)},
            {"label", Type::scalar(st::DType::int64)},
            {"ids", Type::tensor(st::DType::int32, {Type::kVaries})}};
  }
  [[nodiscard]] std::int64_t size() const { return samples; }
  static std::int64_t label(std::int64_t index) { return index % 3; }
  static std::int64_t length(std::int64_t index, std::string_view /*column*/) {
    return 1 + (index % 5);
  }
  static st::Sample read(std::int64_t index, st::Random& /*random*/) {
    return {st::Datum::scalar(index), st::Datum::scalar(label(index)),
            st::Datum(st::DType::int32, {length(index, "ids")})};
  }
};

/// Lane l counts 600 numbers from 1000 * l, with a random `noise`, and can be saved.
struct Ticks {
  std::int64_t lanes = 2;
  std::int64_t number = 0;
  std::int64_t end = 0;

  static constexpr std::string_view name = "ticks";
  void describe(st::Arguments& argument) { argument("lanes", lanes); }

  static st::Columns columns() {
    return {{"number", Type::scalar(st::DType::int64)},
            {"noise", Type::scalar(st::DType::float64)}};
  }
  void start(std::int64_t lane, std::int64_t /*epoch*/) {
    number = 1000 * lane;
    end = number + 600;
  }
  std::optional<st::Sample> next(st::Random& random) {
    if (number == end) return std::nullopt;
    return st::Sample{st::Datum::scalar(number++), st::Datum::scalar(random.uniform())};
  }
  [[nodiscard]] std::string save() const { return std::to_string(number); }
  void load(std::string_view saved) { number = std::stoll(std::string(saved)); }
};

/// Multiplies the number, adds a random draw, and if `ids` is given, makes that many of them.
struct Scale {
  std::int64_t by = 1;
  std::optional<std::int64_t> ids{};
  bool stray = false;

  static constexpr std::string_view name = "scale";
  void describe(st::Arguments& argument) {
    argument("by", by);
    argument("ids", ids);
    argument("stray", stray);
  }

  static st::Columns columns(st::Columns input) {
    std::erase_if(input, [](const auto& column) { return column.first == "draw"; });
    input.emplace_back("draw", Type::scalar(st::DType::float64));
    return input;
  }
  st::NamedSample operator()(st::NamedSample sample, st::Random& random) const {
    sample["number"] = st::Datum::scalar(number_of(sample) * by);
    sample["draw"] = st::Datum::scalar(random.uniform());
    if (ids) sample["ids"] = st::Datum(st::DType::int32, {*ids});
    if (stray) sample["drew"] = {};
    return sample;
  }
};

struct Multiples {
  std::int64_t of = 1;
  std::int64_t deadly = -1;  ///< The number that kills the worker.

  static constexpr std::string_view name = "multiples";
  void describe(st::Arguments& argument) {
    argument("of", of);
    argument("deadly", deadly);
  }

  bool operator()(const st::NamedSample& sample, st::Random& /*random*/) const {
    if (number_of(sample) == deadly) std::raise(SIGKILL);
    return number_of(sample) % of == 0;
  }
};

}  // namespace

int main(int argc, char** argv) {
  return st::worker_main<Count, Ticks, Scale, Multiples>(argc, argv);
}
