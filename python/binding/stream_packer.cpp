// For python/stoker/_drawn/packed.py. Values are spelled as in stoker/_code/values.py.

#include "stoker/stream_packer.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstring>

#include "stoker/faults.hpp"
#include "values.hpp"

namespace stoker::python {
namespace {

DType packed_dtype(nb::handle name) {
  const auto names = names_of(DType{});
  return static_cast<DType>(std::ranges::find(names, nb::cast<std::string_view>(name)) -
                            names.begin());
}

Columns document_columns(const nb::list& columns) {
  Columns all;
  for (const nb::handle column : columns) {
    DatumType type;
    if (const nb::object tensor = column[1]; !tensor.is_none()) {
      type = DatumType::tensor(packed_dtype(nb::object(tensor[0])),
                               nb::cast<std::vector<std::int64_t>>(tensor[1]));
    }
    all.emplace_back(nb::cast<std::string>(column[0]), std::move(type));
  }
  return all;
}

/// Only arrays can be packed, so any other value is left empty.
Datum document_value(nb::handle value) {
  if (!nb::isinstance<nb::tuple>(value)) return {};
  const nb::object array = value[1];
  Datum datum(packed_dtype(nb::object(value[0])),
              nb::cast<std::vector<std::int64_t>>(array.attr("shape")));
  Py_buffer buffer{};
  if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_C_CONTIGUOUS) != 0) throw nb::python_error();
  std::copy_n(static_cast<const std::uint8_t*>(buffer.buf),
              std::min(datum.bytes().size(), static_cast<std::size_t>(buffer.len)),
              datum.bytes().data());
  PyBuffer_Release(&buffer);
  return datum;
}

std::string_view snapshot_in(const nb::bytes& saved) { return {saved.c_str(), saved.size()}; }
nb::bytes snapshot_of(const std::string& saved) { return nb::bytes(saved.data(), saved.size()); }

class OpenPacker {
 public:
  OpenPacker(const nb::dict& arguments, const nb::list& columns)
      : packer_(struct_from<Packed>(arguments, "Packed"), document_columns(columns)),
        columns_(packer_.columns()) {}

  /// `draw` gives a document's values, the message of a bad one, or None at the end. This gives the
  /// same of a row, with its values by name.
  nb::object next(nb::handle draw, nb::handle save) try {
    const auto next_document = [&](std::int64_t /*more*/) -> std::optional<Sample> {
      const nb::object drawn = draw();
      if (drawn.is_none()) return std::nullopt;
      if (nb::isinstance<nb::str>(drawn)) throw BadData(value_from<std::string>(drawn, "fault"));
      Sample sample;
      for (const nb::handle value : drawn) sample.push_back(document_value(value));
      return sample;
    };
    const auto save_documents = [&]() -> std::optional<std::string> {
      auto saved = nb::cast<std::string>(save());
      return saved.empty() ? std::nullopt : std::optional(std::move(saved));
    };
    const std::optional<Sample> row = packer_.next({next_document, save_documents});
    if (!row) return nb::none();
    nb::dict values;
    for (std::size_t number = 0; const Datum& value : *row) {
      values[to_text(columns_[number++].first)] =
          nb::make_tuple(to_text(name_of(value.dtype())), value.shape(),
                         nb::bytearray(value.text().data(), value.text().size()));
    }
    return values;
  } catch (const BadData& fault) {
    return to_text(fault.what());
  }

  [[nodiscard]] nb::bytes save() const { return snapshot_of(packer_.save().value_or("")); }
  void load(const nb::bytes& saved) { packer_.load(snapshot_in(saved)); }

 private:
  StreamPacker packer_;
  Columns columns_;
};

}  // namespace

void bind_stream_packer(nb::module_& module) {
  nb::class_<OpenPacker>(module, "StreamPacker")
      .def(nb::init<const nb::dict&, const nb::list&>())
      .def("next", &OpenPacker::next)
      .def("save", &OpenPacker::save)
      .def("load", &OpenPacker::load)
      .def_static("documents_in", [](const nb::bytes& saved) {
        return StreamPacker::documents_in(snapshot_in(saved));
      });
}

}  // namespace stoker::python
