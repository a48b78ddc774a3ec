#pragma once

#include "parts.hpp"
#include "stoker/pipeline.hpp"

namespace stoker::python {

// `described` is a pair: the name of a class, and a dict of its arguments.

Description description_from(nb::handle described);
BatchOp batch_op_from(nb::handle described);

}  // namespace stoker::python
