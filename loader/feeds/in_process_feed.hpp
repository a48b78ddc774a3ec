#pragma once

#include <memory>

#include "base/events/event_loop.hpp"
#include "pipeline/spec/pipeline_spec.hpp"
#include "workers/pool/pool.hpp"

namespace stoker {

/// Does a worker's job on a thread, through the same kind of ring, so that a debugger sees it all.
/// Nothing protects the program from a sample that crashes or hangs.
std::unique_ptr<Feed> make_in_process_feed(EventLoop& loop, Feed::Listener& listener,
                                           const PipelineSpec& spec, const PoolSettings& pool);

}  // namespace stoker
