#pragma once

#include "shm/ring_writer.hpp"

namespace stoker {

/// The worker program: serves the pool that started it until that goes away. Returns the status.
int run_worker(int argc, char** argv, Probe probe = {});

}  // namespace stoker
