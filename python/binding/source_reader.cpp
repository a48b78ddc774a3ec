// python/stoker/_stored.py ensures that only one thread uses a `SourceReader` at a time.

#include "stoker/source_reader.hpp"

#include <algorithm>

#include "catalog.hpp"
#include "gil.hpp"
#include "values.hpp"

namespace stoker::python {
namespace {

class OpenReader {
 public:
  /// `poll` ends the listing by raising. Signal handlers run when it is called.
  OpenReader(nb::handle described, nb::handle poll) {
    const Description source = description_from(described);
    reader_ = without_gil(
        [&] { return std::make_unique<SourceReader>(source, [&] { return !with_gil(poll); }); });
  }

  [[nodiscard]] std::int64_t size() const { return reader_->size(); }

  /// By column: text, bytes, or a tensor's dtype, shape and memory.
  [[nodiscard]] nb::dict read(std::int64_t index, nb::handle columns) const {
    const auto names = value_from<std::vector<std::string>>(columns, "columns");
    const FunctionInput input = reader_->columns(names);
    const NamedSample sample = without_gil([&] { return reader_->read(index, names); });
    nb::dict values;
    for (const auto& [name, type] : input.columns) {
      const auto found = sample.find(name);
      if (found == sample.end()) continue;
      values[to_text(name)] = object_from(found->second, std::ranges::count(input.text, name) > 0);
    }
    return values;
  }

 private:
  static nb::object object_from(const Datum& value, bool is_text) {
    const std::string_view bytes = value.text();
    if (is_text) return to_text(bytes);
    if (!value.is_tensor()) return nb::bytes(bytes.data(), bytes.size());
    nb::list shape;
    for (const std::int64_t extent : value.shape()) shape.append(extent);
    return nb::make_tuple(to_text(name_of(value.dtype())), shape,
                          nb::bytearray(bytes.data(), bytes.size()));
  }

  std::unique_ptr<SourceReader> reader_;
};

}  // namespace

void bind_source_reader(nb::module_& module) {
  nb::class_<OpenReader>(module, "SourceReader")
      .def(nb::init<nb::handle, nb::handle>())
      .def("size", &OpenReader::size)
      .def("read", &OpenReader::read);
}

}  // namespace stoker::python
