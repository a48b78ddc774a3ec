#include "python/worker/stream.hpp"

#include <nanobind/stl/vector.h>

#include <deque>
#include <utility>
#include <variant>

#include "python/worker/values.hpp"
#include "workers/user/lanes/lending_lane.hpp"

namespace stoker::python {
namespace {

constexpr std::size_t kLeastLentBytes = 1024;

/// Gives `use` the result of a method of the `LaneHost`.
template <class Use, class... Argument>
auto call_lanes(Interpreter& python, const Use& use, const char* method,
                const Argument&... arguments) {
  return python.with_host(
      [&](nb::handle host) { return use(host.attr("on_lanes")(method, arguments...)); });
}

void ignore_result(nb::handle /*result*/) {}

/// Python draws several items in one call, since each lane has its own state of the global random
/// generators, and changing that takes longer than many an item.
class PythonLane final : public LendingLane {
 public:
  PythonLane(Interpreter& python, std::int64_t handle) : python_(python), handle_(handle) {}
  PythonLane(const PythonLane&) = delete;
  PythonLane& operator=(const PythonLane&) = delete;

  ~PythonLane() override {
    try {
      call_lanes(python_, ignore_result, "close", handle_);
    } catch (...) {  // NOLINT(bugprone-empty-catch): nothing more is wanted of this lane
    }
  }

  std::optional<Sample> next(Random& /*random*/, std::int64_t more) override {
    if (drawn_.empty()) {
      call_lanes(python_, [this](nb::handle run) { take(run); }, "draw", handle_, more + 1);
    }
    Outcome outcome = std::move(drawn_.front());
    drawn_.pop_front();
    if (const auto* const fault = std::get_if<Fault>(&outcome))
      throw_fault(fault->kind, fault->message);
    auto& made = std::get<Made>(outcome);
    loans_ = std::move(made.loans);
    return std::move(made.sample);
  }

  std::vector<Loan> take_loans() override { return std::exchange(loans_, {}); }

  std::optional<std::string> save() override {
    const auto read = [](nb::handle saved) -> std::optional<std::string> {
      if (saved.is_none()) return std::nullopt;
      return std::string(datum_of(saved).text());
    };
    return call_lanes(python_, read, "save", handle_);
  }

  void load(std::string_view saved) override {
    python_.with_host([&](nb::handle host) {
      host.attr("on_lanes")("load", handle_, nb::bytes(saved.data(), saved.size()));
    });
  }

 private:
  struct Fault {
    std::string kind;
    std::string message;
  };
  struct Made {
    std::optional<Sample> sample{};  ///< Nothing at the end.
    std::vector<Loan> loans{};
  };
  using Outcome = std::variant<Made, Fault>;

  static Made make(nb::handle values, const std::shared_ptr<nb::list>& lent) {
    Made made;
    Sample& sample = made.sample.emplace();
    for (const nb::handle value : values) {
      if (!nb::isinstance<nb::bytes>(value) || nb::len(value) < kLeastLentBytes) {
        sample.push_back(datum_of(value));
        continue;
      }
      const auto bytes = nb::borrow<nb::bytes>(value);
      lent->append(bytes);
      made.loans.push_back(
          {sample.size(), {static_cast<const std::uint8_t*>(bytes.data()), bytes.size()}, lent});
      sample.emplace_back();
    }
    return made;
  }

  // A run's loans share an owner, so that letting go of them takes the GIL only once.
  void take(nb::handle run) {
    const std::shared_ptr<nb::list> lent(new nb::list(), [](nb::list* list) {
      const nb::gil_scoped_acquire gil;
      delete list;
    });
    for (const nb::handle each : run) {
      if (each.is_none()) {
        drawn_.emplace_back(Made());
      } else if (nb::isinstance<nb::tuple>(each)) {
        drawn_.emplace_back(Fault{nb::cast<std::string>(each[0]), nb::cast<std::string>(each[1])});
      } else {
        drawn_.emplace_back(make(each, lent));
      }
    }
  }

  Interpreter& python_;
  std::int64_t handle_;
  std::deque<Outcome> drawn_;
  std::vector<Loan> loans_;
};

class PythonStream final : public UserStream {
 public:
  explicit PythonStream(Interpreter& python) : python_(python) {}

  void describe(Arguments& /*argument*/) override {}

  std::int64_t lanes() override {
    return call_lanes(
        python_, [](nb::handle count) { return nb::cast<std::int64_t>(count); }, "count");
  }

  Output output() override {
    const auto read = [](nb::handle learned) {
      Output output{.columns = {},
                    .classes = nb::cast<std::vector<std::string>>(learned[1]),
                    .memo = std::string(datum_of(nb::object(learned[2])).text())};
      for (const nb::handle column : nb::object(learned[0])) {
        output.columns.emplace_back(nb::cast<std::string>(column[0]), type_of(column[1]));
      }
      return output;
    };
    return call_lanes(python_, read, "learn");
  }

  void recall(std::string_view memo) override {
    python_.with_host([&](nb::handle host) {
      host.attr("on_lanes")("recall", nb::bytes(memo.data(), memo.size()));
    });
  }

  std::unique_ptr<UserLane> begin(std::int64_t lane, std::int64_t epoch, Random& random) override {
    call_lanes(python_, ignore_result, "begin", ++handles_, lane, epoch, random.bits());
    return std::make_unique<PythonLane>(python_, handles_);
  }

 private:
  Interpreter& python_;
  std::int64_t handles_ = 0;
};

}  // namespace

std::unique_ptr<UserStream> make_stream(Interpreter& python) {
  return std::make_unique<PythonStream>(python);
}

}  // namespace stoker::python
