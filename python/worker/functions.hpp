#pragma once

// The functions "python" of maps and filters, which call those of stoker/_code/sample_calls.py.

#include <memory>

#include "python/worker/interpreter.hpp"
#include "stoker/extension.hpp"

namespace stoker::python {

std::unique_ptr<UserMap> make_map(Interpreter& python);
std::unique_ptr<UserFilter> make_filter(Interpreter& python);

}  // namespace stoker::python
