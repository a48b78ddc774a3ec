#pragma once

#include <span>

#include "shm/ring_writer.hpp"
#include "stoker/extension.hpp"

namespace stoker {

/// The worker program: serves the pool that started it until that goes away. Returns the status.
int run_worker(int argc, char** argv, Probe probe = {}, std::span<const Extension> extensions = {});

}  // namespace stoker
