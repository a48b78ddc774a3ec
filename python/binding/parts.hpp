#pragma once

// The parts of `stoker._core`. It is private and thin: python/stoker/ is the interface.

#include <nanobind/nanobind.h>

namespace stoker::python {

namespace nb = nanobind;

void bind_batch(nb::module_& module);
void bind_catalog(nb::module_& module);
void bind_item_queue(nb::module_& module);
void bind_source_reader(nb::module_& module);
void bind_stream_packer(nb::module_& module);
void bind_loader(nb::module_& module);
void bind_pipeline(nb::module_& module);
void bind_records(nb::module_& module);

}  // namespace stoker::python
