// Each builder takes a dict, whose values are checked and named in errors as arguments are.

#include "stoker/pipeline.hpp"

#include <span>

#include "catalog.hpp"
#include "stoker/errors.hpp"
#include "values.hpp"

namespace stoker::python {
namespace {

template <class T>
T member(const nb::dict& given, const char* key) {
  return value_from<T>(nb::object(given[key]), key);
}

template <class T>
std::optional<T> optional_member(const nb::dict& given, const char* key) {
  if (given[key].is_none()) return std::nullopt;
  return member<T>(given, key);
}

Pipeline add_field(const Pipeline& self, const nb::dict& given) {
  Field field;
  Arguments argument;
  argument("name", field.name);
  argument("from_", field.from);
  argument("follow", field.follow);
  argument("fill", field.fill);
  argument("interpolation", field.interpolation);
  assign(argument, given, "field");
  for (const nb::handle op : nb::object(given["ops"])) field.ops.push_back(description_from(op));
  return self.field(field);
}

Pipeline set_batch_ops(const Pipeline& self, const nb::list& described) {
  std::vector<BatchOp> ops;
  for (const nb::handle op : described) ops.push_back(batch_op_from(op));
  return self.batch_ops(std::move(ops));
}

Pipeline set_budget(const Pipeline& self, const nb::dict& given) {
  auto budget = struct_from<TokenBudget>(given, "TokenBudget");
  for (const auto [field, column] : nb::cast<nb::dict>(given["lengths"])) {
    const std::string where = "TokenBudget: lengths";
    budget.lengths[value_from<std::string>(field, where)] = value_from<std::string>(column, where);
  }
  return self.batch_tokens(std::move(budget), optional_member<LastBatch>(given, "last"));
}

Pipeline set_shapes(const Pipeline& self, const nb::dict& given) {
  auto shapes = struct_from<BatchShapes>(given, "batch_shapes");
  for (const nb::handle shape : nb::object(given["shapes"])) {
    const auto sides = value_from<std::vector<int>>(shape, "batch_shapes: shapes");
    if (sides.size() != 2) throw PipelineError("batch_shapes: shapes: expected (height, width)");
    shapes.shapes.push_back({sides[0], sides[1]});
  }
  return self.batch_shapes(std::move(shapes));
}

Pipeline set_indices(const Pipeline& self, const nb::bytes& indices) {
  return self.subset(std::span(reinterpret_cast<const std::int64_t*>(indices.c_str()),
                               indices.size() / sizeof(std::int64_t)));
}

}  // namespace

void bind_pipeline(nb::module_& module) {
  using Path = std::filesystem::path;
  using Self = const Pipeline&;
  using Given = const nb::dict&;
  nb::class_<Pipeline>(module, "Pipeline")
      .def_static("from_source",
                  [](nb::handle source) { return Pipeline(description_from(source)); })
      .def_static("from_file",
                  [](Given given) { return Pipeline::from_file(member<Path>(given, "file")); })
      .def_static("from_json",
                  [](Given given) {
                    return Pipeline::from_json(member<std::string>(given, "text"),
                                               member<Path>(given, "folder"));
                  })
      .def("to_json", [](Self self) { return to_text(self.to_json()); })
      .def("to_display_json", [](Self self) { return to_text(self.to_display_json()); })
      .def("equals", [](Self self, Self other) { return self == other; })
      .def("field", add_field)
      .def("batch_ops", set_batch_ops)
      .def("subset", set_indices)
      .def("split",
           [](Self self, Given given) { return self.subset(struct_from<Split>(given, "")); })
      .def("weights",
           [](Self self, Given given) {
             return self.weights(member<std::string>(given, "weights"));
           })
      .def("shuffle",
           [](Self self, Given given) { return self.shuffle(member<bool>(given, "shuffle")); })
      .def(
          "shuffle_blocks",
          [](Self self, Given given) { return self.shuffle(struct_from<BlockShuffle>(given, "")); })
      .def("shuffle_buffer",
           [](Self self, Given given) {
             return self.shuffle(struct_from<BufferShuffle>(given, ""));
           })
      .def("steps",
           [](Self self, Given given) { return self.steps(member<std::int64_t>(given, "steps")); })
      .def("seed",
           [](Self self, Given given) { return self.seed(member<std::uint64_t>(given, "seed")); })
      .def("batch",
           [](Self self, Given given) {
             return self.batch(member<std::int64_t>(given, "size"),
                               optional_member<LastBatch>(given, "last"));
           })
      .def("batch_tokens", set_budget)
      .def("batch_shapes", set_shapes)
      .def("on_error",
           [](Self self, Given given) {
             return self.on_error(member<OnError>(given, "policy"),
                                  optional_member<double>(given, "max_error_rate"));
           })
      .def("limits",
           [](Self self, Given given) { return self.limits(struct_from<Limits>(given, "")); });
}

}  // namespace stoker::python
