// The structs that Python makes classes of. Their `describe` gives the keywords and the defaults.

#include "catalog.hpp"

#include <algorithm>
#include <optional>

#include "stoker/catalog.hpp"
#include "stoker/drawn.hpp"
#include "stoker/errors.hpp"
#include "stoker/wrappers.hpp"
#include "values.hpp"

namespace stoker::python {
namespace {

struct Class {
  std::string_view name;
  const char* base;  ///< Its base class in `stoker._described`. Null if it is written by hand.
  std::string_view summary;

  /// As `BuiltIn::make`. Gives nothing for a struct that is neither a source nor an op.
  std::function<std::optional<Description>(const BuiltIn::Edit&)> make;
};

template <class T>
std::optional<Description> make(const BuiltIn::Edit& edit) {
  T value{};
  Arguments arguments;
  value.describe(arguments);
  edit(arguments);
  if constexpr (Described<T>) return value;
  return std::nullopt;
}

// These stand for a Python dataset or function in a pipeline. stoker/_code sends the object itself.
struct PythonDataset {
  static constexpr std::string_view name = "python";
  int dataset = 0;

  void describe(Arguments& argument) { argument("dataset", dataset); }
};

struct PythonGenerated {
  static constexpr std::string_view name = "generated";

  void describe(Arguments& /*argument*/) {}
};

struct PythonFunction {
  static constexpr std::string_view name = "python";
  int function = 0;

  void describe(Arguments& argument) { argument.required("function", function); }
};

std::vector<Class> list_classes() {
  using Role = BuiltIn::Role;
  std::vector<Class> all;
  for (const BuiltIn& known : built_ins()) {
    const char* const base = known.role == Role::source ? "Source"
                             : known.role == Role::op   ? "Op"
                                                        : "BatchOp";
    all.push_back({known.class_name, base, known.summary, known.make});
  }
  all.push_back({"Split", "Described", "A part of a seeded split of the source.", make<Split>});
  all.push_back(
      {"BlockShuffle", "Described", "Shuffles blocks of consecutive samples.", make<BlockShuffle>});
  all.push_back({"BufferShuffle", "Described", "Shuffles a stream through a buffer of items.",
                 make<BufferShuffle>});
  all.push_back(
      {"Limits", "Described", "A sample past one of these is a bad sample.", make<Limits>});
  all.push_back({"Dataset", nullptr, "", make<PythonDataset>});
  all.push_back({"Generated", nullptr, "", make<PythonGenerated>});
  all.push_back({"Drawn", nullptr, "", make<Drawn>});
  all.push_back({"Function", nullptr, "", make<PythonFunction>});
  all.push_back({"Mixture", nullptr, "", make<Mixture>});
  all.push_back({"Map", nullptr, "", make<Map>});
  all.push_back({"Packed", nullptr, "", make<Packed>});
  all.push_back({"Filter", nullptr, "", make<Filter>});
  return all;
}

const Class& class_named(nb::handle name) {
  static const std::vector<Class> all = list_classes();
  const auto wanted = value_from<std::string>(name, "name");
  const auto found = std::ranges::find(all, wanted, &Class::name);
  if (found == all.end()) throw Error("there is no class " + wanted);
  return *found;
}

nb::list list_catalog() {
  nb::list classes;
  for (const Class& known : list_classes()) {
    if (known.base == nullptr) continue;
    nb::list parameters;
    known.make([&](const Arguments& arguments) {
      for (const auto& [key, target, required] : arguments.entries()) {
        parameters.append(nb::make_tuple(to_text(key), to_text(annotation(target)), required));
      }
    });
    classes.append(
        nb::make_tuple(to_text(known.name), known.base, to_text(known.summary), parameters));
  }
  return classes;
}

/// Checks the given arguments, and returns them together with the defaults of the others.
nb::dict complete(nb::handle name, const nb::dict& given) {
  const Class& known = class_named(name);
  nb::dict all;
  known.make([&](const Arguments& arguments) {
    assign(arguments, given, known.name);
    all = to_dict(arguments);
  });
  return all;
}

/// The traits that stoker/_code needs, by each op's name in a pipeline file.
nb::dict op_traits() {
  nb::dict all;
  for (const BuiltIn& known : built_ins()) {
    if (known.role != BuiltIn::Role::op) continue;
    nb::dict traits;
    traits["decodes"] = known.traits.input != OpTraits::Input::tensor;
    traits["collates"] = known.traits.collation == OpTraits::Collation::pad ||
                         known.traits.collation == OpTraits::Collation::concat;
    traits["ragged_axes"] = known.traits.ragged_axes;
    all[to_text(known.name)] = traits;
  }
  return all;
}

/// The alternative of a batch op's variant that has this class name.
template <class... Ops>
void read_batch_op(nb::handle described, std::variant<Ops...>& op) {
  const auto class_name = value_from<std::string>(nb::object(described[0]), "batch_ops");
  const auto given = nb::cast<nb::dict>(described[1]);
  const auto known = std::ranges::find(built_ins(), class_name, &BuiltIn::class_name);
  const auto read_as = [&]<class Op>(const Op& /*tag*/) {
    if (known == built_ins().end() || known->name != Op::name) return false;
    op = struct_from<Op>(given, class_name);
    return true;
  };
  if (!(read_as(Ops{}) || ...)) throw Error(class_name + " is no batch op");
}

}  // namespace

Description description_from(nb::handle described) {
  const Class& known = class_named(nb::object(described[0]));
  const auto given = nb::cast<nb::dict>(described[1]);
  const auto made = known.make([&](const Arguments& all) { assign(all, given, known.name); });
  if (!made) throw Error(std::string(known.name) + " is no source or op");
  return *made;
}

BatchOp batch_op_from(nb::handle described) {
  BatchOp op;
  if (value_from<std::string>(nb::object(described[0]), "batch_ops") != "OneOf") {
    read_batch_op(described, op);
    return op;
  }
  const auto given = nb::cast<nb::dict>(described[1]);
  auto choice = struct_from<OneOf>(given, "OneOf");
  for (const nb::handle one : nb::object(given["ops"]))
    read_batch_op(one, choice.ops.emplace_back());
  return choice;
}

void bind_catalog(nb::module_& module) {
  module.def("catalog", list_catalog);
  module.def("complete", complete);
  module.def("op_traits", op_traits);
}

}  // namespace stoker::python
