#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>

#include <stdexcept>

#include "base/system/faults.hpp"

namespace stoker::python {

namespace nb = nanobind;

/// Throws what `explain` of stoker/_code/faults.py has described.
[[noreturn]] inline void throw_fault(const std::string& kind, const std::string& message) {
  if (kind == "BadData") throw BadData(message);
  if (kind == "LastingFault") throw LastingFault(message);
  if (kind == "IoFault") throw IoFault(message);
  throw std::runtime_error(message);
}

/// Python's side of a worker. The GIL is free between calls, for the user's own threads.
class Interpreter {
 public:
  Interpreter(nb::handle start, nb::handle explain) : start_(start), explain_(explain) {}

  /// Gives `call` the host, which is started first if need be, and turns Python's exceptions into
  /// Stoker's.
  template <class Call>
  auto with_host(const Call& call) {
    const nb::gil_scoped_acquire gil;
    try {
      if (!host_.is_valid()) host_ = start_();
      return call(host_);
    } catch (const nb::python_error& error) {
      const nb::object explained = explain_(error.value());
      throw_fault(nb::cast<std::string>(explained[0]), nb::cast<std::string>(explained[1]));
    }
  }

 private:
  nb::handle start_;
  nb::handle explain_;
  nb::object host_;
};

}  // namespace stoker::python
