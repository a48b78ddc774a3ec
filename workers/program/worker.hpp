#pragma once

#include <functional>
#include <span>

#include "shm/ring_writer.hpp"
#include "stoker/extension.hpp"

namespace stoker {

/// Called before any extension is made. While one of their calls lasts, any thread may `beat` the
/// ring, to show that it is slow but not hung.
using OnRing = std::function<void(RingWriter& ring)>;

/// The worker program: serves the pool that started it until that goes away. Returns the status.
int run_worker(int argc, char** argv, Probe probe = {}, std::span<const Extension> extensions = {},
               const OnRing& on_ring = {});

}  // namespace stoker
