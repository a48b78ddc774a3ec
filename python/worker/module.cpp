// stoker._worker: makes an interpreter a worker program, whose source and op "python" call the
// methods of a `Host` (stoker/_code/host.py).

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <map>

#include "python/worker/functions.hpp"
#include "python/worker/heartbeat.hpp"
#include "python/worker/interpreter.hpp"
#include "python/worker/stream.hpp"
#include "python/worker/values.hpp"
#include "stoker/extension.hpp"
#include "stoker/faults.hpp"
#include "workers/program/worker.hpp"

namespace stoker::python {
namespace {

template <class T>
std::vector<T> elements_of(nb::handle value) {
  const Datum datum = datum_of(value);
  const std::span<const T> elements = datum.elements<T>();
  return {elements.begin(), elements.end()};
}

/// One number for each sample, by column.
template <class T>
class Table {
 public:
  void read(nb::handle columns) {
    for (const auto [name, value] : nb::cast<nb::dict>(columns)) {
      columns_[nb::cast<std::string>(name)] = elements_of<T>(value);
    }
  }

  [[nodiscard]] std::optional<T> at(std::int64_t index, std::string_view column) const {
    const auto found = columns_.find(column);
    if (found == columns_.end()) return std::nullopt;
    return found->second.at(static_cast<std::size_t>(index));
  }

 private:
  std::map<std::string, std::vector<T>, std::less<>> columns_;
};

class DatasetSource final : public UserSource {
 public:
  explicit DatasetSource(Interpreter& python) : python_(python) {}

  void describe(Arguments& argument) override { argument("dataset", number_); }

  Columns columns() override {
    return python_.with_host([&](nb::handle host) {
      Columns columns;
      for (const nb::handle column : host.attr("columns")(number_)) {
        columns.emplace_back(nb::cast<std::string>(column[0]), type_of(column[1]));
      }
      return columns;
    });
  }

  std::int64_t size() override {
    return python_.with_host(
        [&](nb::handle host) { return nb::cast<std::int64_t>(host.attr("size")(number_)); });
  }

  Sample read(std::int64_t index, Random& random) override {
    return python_.with_host([&](nb::handle host) {
      Sample sample;
      for (const nb::handle value : host.attr("read")(number_, index, random.bits())) {
        sample.push_back(datum_of(value));
      }
      return sample;
    });
  }

  std::vector<std::string> classes() override { return listing().classes; }

  std::optional<std::int64_t> label(std::int64_t index) override {
    const std::vector<std::int64_t>& labels = listing().labels;
    if (labels.empty()) return std::nullopt;
    return labels.at(static_cast<std::size_t>(index));
  }

  std::optional<std::int64_t> length(std::int64_t index, std::string_view column) override {
    return listing().lengths.at(index, column);
  }

  std::optional<double> number(std::int64_t index, std::string_view column) override {
    return listing().numbers.at(index, column);
  }

 private:
  struct Listing {
    std::vector<std::string> classes;
    std::vector<std::int64_t> labels;
    Table<std::int64_t> lengths;
    Table<double> numbers;
  };

  const Listing& listing() {
    if (listing_) return *listing_;
    return listing_.emplace(python_.with_host([&](nb::handle host) {
      const nb::object listed = host.attr("listing")(number_);
      Listing listing{nb::cast<std::vector<std::string>>(listed[0]),
                      elements_of<std::int64_t>(listed[1]),
                      {},
                      {}};
      listing.lengths.read(listed[2]);
      listing.numbers.read(listed[3]);
      return listing;
    }));
  }

  Interpreter& python_;
  int number_ = 0;
  std::optional<Listing> listing_;
};

class FunctionOp final : public UserOp {
 public:
  explicit FunctionOp(Interpreter& python) : python_(python) {}

  void describe(Arguments& argument) override { argument.required("function", number_); }

  void open() override {
    result_ =
        python_.with_host([&](nb::handle host) { return type_of(host.attr("result")(number_)); });
  }

  DatumType result(const DatumType& /*input*/) override { return result_; }

  Datum apply(Datum value, Random& random) override {
    return python_.with_host([&](nb::handle host) {
      return datum_of(host.attr("apply")(number_, object_of(value), random.bits()));
    });
  }

 private:
  Interpreter& python_;
  int number_ = 0;
  DatumType result_;
};

std::optional<Heartbeat>& heartbeat() {
  static std::optional<Heartbeat> only;
  return only;
}

int serve(std::vector<std::string> arguments, nb::handle start, nb::handle explain) {
  Interpreter python(start, explain);
  const std::vector<Extension> extensions = {
      {"python", Extension::MakeSource([&] { return std::make_unique<DatasetSource>(python); })},
      {"generated", Extension::MakeStream([&] { return make_stream(python); })},
      {"python", Extension::MakeOp([&] { return std::make_unique<FunctionOp>(python); })},
      {"python", Extension::MakeMap([&] { return make_map(python); })},
      {"python", Extension::MakeFilter([&] { return make_filter(python); })}};
  std::vector<char*> pointers;
  pointers.reserve(arguments.size());
  for (std::string& argument : arguments) pointers.push_back(argument.data());

  const nb::gil_scoped_release free;
  return run_worker(static_cast<int>(pointers.size()), pointers.data(), {}, extensions,
                    [](RingWriter& ring) { heartbeat().emplace([&ring] { ring.beat(); }); });
}

}  // namespace
}  // namespace stoker::python

NB_MODULE(_worker, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace stoker::python;
  module.def("serve", serve);
  module.def("beat", [] { heartbeat().value().beat(); });
  module.def("begin_slow", [] { heartbeat().value().begin(); });
  module.def("end_slow", [] { heartbeat().value().end(); });
}
