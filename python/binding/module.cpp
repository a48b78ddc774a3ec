#include "parts.hpp"
#include "stoker/errors.hpp"

namespace stoker::python {
namespace {

void raise_as(const char* type, const nb::tuple& arguments) {
  const nb::object kind = nb::module_::import_("stoker._errors").attr(type);
  PyErr_SetObject(kind.ptr(), arguments.ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Interrupted& error) {
    // What ended the wait was an exception in Python, which is still set.
    if (PyErr_Occurred() == nullptr) raise_as("Interrupted", nb::make_tuple(error.what()));
  } catch (const SampleError& error) {
    raise_as("SampleError", nb::make_tuple(error.what(), error.index()));
  } catch (const PipelineError& error) {
    raise_as("PipelineError", nb::make_tuple(error.what()));
  } catch (const WorkerError& error) {
    raise_as("WorkerError", nb::make_tuple(error.what()));
  } catch (const DeviceError& error) {
    raise_as("DeviceError", nb::make_tuple(error.what()));
  } catch (const Error& error) {
    raise_as("Error", nb::make_tuple(error.what()));
  }
}

}  // namespace
}  // namespace stoker::python

NB_MODULE(_core, module) {  // NOLINT
  using namespace stoker::python;
  // Batches may well be alive when the interpreter ends.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  bind_catalog(module);
  bind_records(module);
  bind_pipeline(module);
  bind_batch(module);
  bind_item_queue(module);
  bind_loader(module);
  bind_source_reader(module);
  bind_stream_packer(module);
}
