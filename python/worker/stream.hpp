#pragma once

// The source "generated", which calls the `LaneHost` of stoker/_code/lanes.py.

#include <memory>

#include "python/worker/interpreter.hpp"
#include "stoker/extension.hpp"

namespace stoker::python {

std::unique_ptr<UserStream> make_stream(Interpreter& python);

}  // namespace stoker::python
