#pragma once

#include "workers/pool/resources.hpp"

namespace test {

/// This machine, said to have that many cores. They decide whether workers decode in spare time.
inline stoker::Resources with_cores(int cores) {
  stoker::Resources machine = stoker::Resources::of_this_process();
  machine.cores = machine.launcher_cores = cores;
  machine.cgroup.cores.reset();
  return machine;
}

}  // namespace test
