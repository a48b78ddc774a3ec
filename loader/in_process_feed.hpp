#pragma once

#include <memory>

#include "core/pipeline_spec.hpp"
#include "workers/event_loop.hpp"
#include "workers/pool.hpp"

namespace stoker {

/// Does a worker's job on a thread, through the same kind of ring, so that a debugger sees it all.
/// Nothing protects the program from a sample that crashes or hangs.
std::unique_ptr<Feed> make_in_process_feed(EventLoop& loop, Feed::Listener& listener,
                                           const PipelineSpec& spec, const PoolSettings& pool);

}  // namespace stoker
