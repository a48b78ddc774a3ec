#include "stoker/batch.hpp"

#include <nanobind/ndarray.h>

#include <bit>

#include "capsule.hpp"
#include "gil.hpp"
#include "records.hpp"

namespace stoker::python {
namespace {

std::string field_from(nb::handle field) { return value_from<std::string>(field, "field"); }

nb::tuple tuple_of(const std::vector<std::int64_t>& numbers) {
  nb::list list;
  for (const std::int64_t number : numbers) list.append(number);
  return nb::tuple(list);
}

nb::bytes bytes_from(const std::vector<std::int64_t>& numbers) {
  return nb::bytes(reinterpret_cast<const char*>(numbers.data()),
                   numbers.size() * sizeof(std::int64_t));
}

/// All that is known of a batch on the host, in one call.
nb::tuple facts_of(const Batch& batch) {
  nb::dict fields;
  nb::dict numbers;
  for (const std::string& name : batch.fields()) {
    const bool is_tensor = batch.has_tensor(name);
    fields[to_text(name)] = is_tensor;
    if (!is_tensor && batch.has_number(name)) numbers[to_text(name)] = batch.number(name);
  }
  nb::list errors;
  for (const auto& [row, index, message] : batch.errors()) {
    errors.append(nb::make_tuple(row, index, to_text(message)));
  }
  return nb::make_tuple(fields, numbers, bytes_from(batch.index()), batch.valid(), errors,
                        batch.epoch(), batch.step(), from_deferred(batch.deferred_state()));
}

nb::tuple tensor_facts(const Batch& batch, nb::handle field) {
  const Tensor& tensor = batch[field_from(field)];
  return nb::make_tuple(std::bit_cast<std::uintptr_t>(tensor.data()),
                        to_text(name_of(tensor.dtype())), tuple_of(tensor.shape()),
                        tuple_of(tensor.strides()), to_text(tensor.device().to_string()),
                        tensor.size_bytes());
}

nb::list rows_of(const Batch& batch, nb::handle field) {
  nb::list rows;
  for (const std::string& row : batch.bytes(field_from(field))) {
    rows.append(nb::bytes(row.data(), row.size()));
  }
  return rows;
}

nb::ndarray<nb::numpy, std::uint8_t> copy_to_host(const Batch& batch, nb::handle field) {
  using Bytes = std::vector<std::byte>;
  const std::string name = field_from(field);
  auto* const bytes = new Bytes(without_gil([&] { return batch.to_host(name); }));
  const nb::capsule owner(bytes, [](void* held) noexcept { delete static_cast<Bytes*>(held); });
  return {bytes->data(), {bytes->size()}, owner};
}

}  // namespace

void bind_batch(nb::module_& module) {
  nb::class_<Batch>(module, "Lease")
      .def("facts", facts_of)
      .def("tensor", tensor_facts)
      .def("rows", rows_of)
      .def("row_shapes",
           [](const Batch& batch, nb::handle field) {
             return bytes_from(batch.row_shapes(field_from(field)));
           })
      .def("to_host", copy_to_host)
      .def("record_stream",
           [](const Batch& batch, std::uintptr_t stream) {
             batch.record_stream(std::bit_cast<Stream>(stream));
           })
      .def("capsule", [](const Batch& batch, nb::handle field, bool versioned, bool copied) {
        return make_capsule(batch, field_from(field), versioned, copied);
      });
  nb::class_<Loan>(module, "Loan")
      .def(nb::init<const Batch&>())
      .def("capsule",
           [](const Loan& loan, nb::handle field) { return loan.capsule(field_from(field)); })
      .def("end", &Loan::end);
}

}  // namespace stoker::python
