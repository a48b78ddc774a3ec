#include "python/worker/functions.hpp"

#include <algorithm>

#include "python/worker/values.hpp"

namespace stoker::python {
namespace {

/// Names come from the data, so they may not be UTF-8.
nb::object text_from(std::string_view text) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is given
  PyObject* const made = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape");
  if (made == nullptr) throw nb::python_error();
  return nb::steal(made);
}

std::string bytes_from(nb::handle bytes) { return std::string(datum_of(bytes).text()); }

template <class Base>
class PythonFunction : public Base {
 public:
  explicit PythonFunction(Interpreter& python) : python_(python) {}

  void describe(Arguments& argument) override { argument.required("function", number_); }
  void prepare(const FunctionInput& input) override { input_ = input; }

 protected:
  /// Gives `use` a function that calls a method of this function's Python object.
  template <class Use>
  auto with_call(const Use& use) {
    return python_.with_host([&](nb::handle host) {
      return use([&](const char* method, const auto&... arguments) {
        return host.attr("call")(number_, method, arguments...);
      });
    });
  }

  /// In the order of the source's columns.
  [[nodiscard]] nb::dict dict_of(const NamedSample& sample) const {
    nb::dict values;
    for (const auto& [name, type] : input_.columns) {
      const auto found = sample.find(name);
      if (found == sample.end()) continue;
      const bool is_text = std::ranges::count(input_.text, name) > 0;
      values[text_from(name)] =
          is_text ? text_from(found->second.text()) : object_of(found->second);
    }
    return values;
  }

 private:
  Interpreter& python_;
  int number_ = 0;
  FunctionInput input_;
};

class PythonMap final : public PythonFunction<UserMap> {
 public:
  using PythonFunction::PythonFunction;

  Output output(const Columns& /*input*/, const Examples& examples) override {
    with_call([](const auto& call) { call("begin_learning"); });
    while (const auto example = examples()) {
      const bool is_enough = with_call([&](const auto& call) {
        return nb::cast<bool>(
            call("learn", text_from(example->location), dict_of(example->sample)));
      });
      if (is_enough) break;
    }
    return with_call([](const auto& call) {
      const nb::object learned = call("learned");
      Output output{{}, bytes_from(nb::object(learned[1]))};
      for (const nb::handle column : nb::object(learned[0])) {
        output.columns.emplace_back(bytes_from(nb::object(column[0])), type_of(column[1]));
      }
      return output;
    });
  }

  void recall(std::string_view memo) override {
    with_call([&](const auto& call) {
      names_.clear();
      for (const nb::handle name : call("recall", nb::bytes(memo.data(), memo.size()))) {
        names_.push_back(bytes_from(name));
      }
    });
  }

  NamedSample apply(NamedSample sample, Random& random) override {
    return with_call([&](const auto& call) {
      NamedSample result;
      for (const nb::handle value : call("apply", dict_of(sample), random.bits())) {
        result.emplace(names_.at(result.size()), datum_of(value));
      }
      return result;
    });
  }

  std::string identity() override {
    return with_call([](const auto& call) { return bytes_from(call("identity")); });
  }

 private:
  std::vector<std::string> names_;
};

class PythonFilter final : public PythonFunction<UserFilter> {
 public:
  using PythonFunction::PythonFunction;

  bool passes(const NamedSample& sample, Random& random) override {
    return with_call([&](const auto& call) {
      return nb::cast<bool>(call("passes", dict_of(sample), random.bits()));
    });
  }
};

}  // namespace

std::unique_ptr<UserMap> make_map(Interpreter& python) {
  return std::make_unique<PythonMap>(python);
}

std::unique_ptr<UserFilter> make_filter(Interpreter& python) {
  return std::make_unique<PythonFilter>(python);
}

}  // namespace stoker::python
