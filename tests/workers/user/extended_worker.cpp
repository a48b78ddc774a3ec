// A worker program whose sources and ops do, or get wrong, what their arguments say.

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <sstream>
#include <stoker/worker.hpp>

namespace {

namespace st = stoker;

using Type = st::DatumType;

struct Mishap {
  std::string how{};
  std::filesystem::path once{};  ///< If given, it happens only when it can remove this file.

  void describe(st::Arguments& argument) {
    argument("how", how);
    argument("once", once);
  }

  void happen() const {
    if (!once.empty() && !std::filesystem::remove(once)) return;
    if (how == "bad") throw st::BadData("it is rotten");
    if (how == "io") throw st::IoFault("the disk is away");
    if (how == "bug") throw std::logic_error("two\nlines");
    if (how == "int") throw 7;                           // NOLINT(bugprone-std-exception-baseclass)
    if (how == "text") throw "plain text";               // NOLINT
    if (how == "string") throw std::string("a string");  // NOLINT
    if (how == "silent") throw std::range_error("");
    if (how == "print") std::cout << "seen in a log\n";
    if (how == "nested") {
      try {
        throw std::runtime_error("the cause");
      } catch (...) {
        std::throw_with_nested(std::runtime_error("it failed"));
      }
    }
    if (how == "die" || how == "shrink") std::raise(SIGKILL);
  }
};

/// Storage on which reads of every `every`-th sample fail or hang while the file `down` exists.
/// Each such read adds a byte to that file.
struct Mount {
  static constexpr std::string_view name = "mount";

  std::filesystem::path down{};
  bool hangs = false;
  std::int64_t every = 1;

  void describe(st::Arguments& argument) {
    argument("down", down);
    argument("hangs", hangs);
    argument("every", every);
  }

  static st::Columns columns() { return {{"x", Type::scalar(st::DType::int64)}}; }
  static std::int64_t size() { return 2000; }

  [[nodiscard]] st::Sample read(std::int64_t index, st::Random& /*random*/) const {
    if (index % every != 0) return {st::Datum::scalar(index)};
    // Opened for reading too, the file is not made anew.
    std::fstream marker(down, std::ios::in | std::ios::out | std::ios::ate);
    if (!marker) return {st::Datum::scalar(index)};
    marker << '.' << std::flush;
    if (hangs) ::pause();
    throw st::IoFault("the mount is away");
  }
};

/// Sample 5 has the mishap. The first five are the rare class.
struct Probe {
  static constexpr std::string_view name = "probe";

  std::int64_t samples = 24;
  Mishap mishap{};

  void describe(st::Arguments& argument) {
    argument("samples", samples);
    mishap.describe(argument);
  }

  [[nodiscard]] st::Columns columns() const {
    return {{"draws", Type::tensor(st::DType::float64, {4})},
            {"ids", Type::tensor(st::DType::int32, {Type::kVaries})},
            {"pixels", Type::tensor(st::DType::uint8, {Type::kVaries, Type::kVaries, 3})},
            {"untyped", Type::tensor()},
            {"count", Type::scalar(st::DType::int64)},
            {mishap.how == "twice" ? "ids" : "text", Type::bytes()}};
  }

  // The data of "shrink" loses samples in the crash, so only the next worker sees that.
  void open() {
    if (mishap.how == "shrink" && !std::filesystem::exists(mishap.once)) samples -= 2;
  }

  [[nodiscard]] std::int64_t size() const { return samples; }
  static std::vector<std::string> classes() { return {"rare", "common"}; }
  [[nodiscard]] int label(std::int64_t index) const {
    if (index == 5 && mishap.how == "label") return 2;
    return index < 5 ? 0 : 1;
  }
  static std::int64_t length(std::int64_t index, std::string_view column) {
    return column == "ids" ? count(index) : 4 + index;
  }
  static double number(std::int64_t index, std::string_view /*column*/) {
    return static_cast<double>(count(index));
  }

  st::Sample read(std::int64_t index, st::Random& random) const {
    const std::string how = index == 5 ? mishap.how : "";
    if (index == 5) mishap.happen();
    const std::array draws{random.uniform(), random.uniform(2, 5),
                           static_cast<double>(random.below(1000)), random.normal()};
    const std::vector ids(static_cast<std::size_t>(count(index) + (how == "length" ? 1 : 0)),
                          static_cast<std::int32_t>(index));
    st::Datum pixels(st::DType::uint8, {4 + index, 6 + (2 * index), 3});
    auto value = static_cast<std::uint8_t>(index);
    for (std::uint8_t& byte : pixels.bytes()) byte = value++;
    st::Sample sample{how == "type" ? st::Datum::scalar(1.0F) : st::Datum::sequence(draws),
                      st::Datum::sequence(ids),
                      pixels,
                      st::Datum::sequence(std::array<std::int16_t, 2>{-1, std::int16_t{value}}),
                      st::Datum::scalar(count(index)),
                      st::Datum::from_bytes(std::string(ids.size(), '1'))};
    if (how == "columns") sample.pop_back();
    return sample;
  }

  static std::int64_t count(std::int64_t index) { return 1 + (index % 7); }
};

struct Files {
  static constexpr std::string_view name = "files";

  std::vector<std::filesystem::path> paths{};

  void describe(st::Arguments& argument) { argument.required("paths", paths); }

  static st::Columns columns() { return {{"file", Type::bytes()}}; }
  [[nodiscard]] std::size_t size() const { return paths.size(); }
  [[nodiscard]] std::string key(std::int64_t index) const { return at(index).filename(); }

  st::Sample read(std::int64_t index, st::Random& /*random*/) const {
    std::ostringstream content;
    content << std::ifstream(at(index)).rdbuf();
    return {st::Datum::from_bytes(content.view())};
  }

  [[nodiscard]] const std::filesystem::path& at(std::int64_t index) const {
    return paths[static_cast<std::size_t>(index)];
  }
};

/// Bytes to a tensor of them.
struct Tokenize {
  static constexpr std::string_view name = "tokenize";

  bool declared = true;

  void describe(st::Arguments& argument) { argument("declared", declared); }

  [[nodiscard]] Type result(const Type& /*input*/) const {
    return declared ? Type::tensor(st::DType::uint8, {Type::kVaries}) : Type::tensor();
  }
  st::Datum operator()(const st::Datum& text, st::Random& /*random*/) const {
    return st::Datum::sequence(text.bytes());
  }
};

/// Keeps its value, unless it has a mishap. One of six bytes does.
struct Keep {
  static constexpr std::string_view name = "keep";

  Mishap mishap{};

  void describe(st::Arguments& argument) { mishap.describe(argument); }

  st::Datum operator()(st::Datum value, st::Random& /*random*/) const {
    if (value.bytes().size() != 6) return value;
    mishap.happen();
    return mishap.how == "type" ? st::Datum::scalar(1.0F) : value;
  }
};

struct Draw {
  static constexpr std::string_view name = "draw";

  static void describe(st::Arguments& /*argument*/) {}
  static Type result(const Type& /*input*/) { return Type::scalar(st::DType::float64); }
  st::Datum operator()(const st::Datum& /*value*/, st::Random& random) const {
    return st::Datum::scalar(random.uniform());
  }
};

struct SecondResize : Draw {
  static constexpr std::string_view name = "resize";
};

/// Lane l has `items` + l items, each the sum of its draws so far. `age` counts this object's own.
struct Sums {
  std::int64_t lanes = 2;
  std::int64_t items = 100;
  std::int64_t bad = -1;    ///< The item of each lane that is bad.
  std::int64_t fatal = -1;  ///< The item at which each lane fails.
  std::int64_t end = 0, item = 0, sum = 0, age = 0;

  static constexpr std::string_view name = "sums";
  void describe(st::Arguments& argument) {
    argument("lanes", lanes);
    argument("items", items);
    argument("bad", bad);
    argument("fatal", fatal);
  }

  static st::Columns columns() {
    return {{"sum", Type::scalar(st::DType::int64)}, {"age", Type::scalar(st::DType::int64)}};
  }
  void start(std::int64_t lane, std::int64_t /*epoch*/) { end = items + lane; }
  std::optional<st::Sample> next(st::Random& random) {
    if (item == end) return std::nullopt;
    if (item == fatal) throw std::runtime_error("it broke");
    if (item++ == bad) throw st::BadData("it is odd");
    sum += random.below(1000);
    return st::Sample{st::Datum::scalar(sum), st::Datum::scalar(++age)};
  }

  [[nodiscard]] std::string save() const {
    return std::to_string(item) + " " + std::to_string(sum);
  }
  void load(std::string_view saved) { std::istringstream(std::string(saved)) >> item >> sum; }
};

}  // namespace

int main(int argc, char** argv) {
  if (std::getenv("SECOND_RESIZE") != nullptr) return st::worker_main<SecondResize>(argc, argv);
  return st::worker_main<Probe, Mount, Files, Tokenize, Keep, Draw, Sums>(argc, argv);
}
