#pragma once

#include <memory>
#include <string>

#include "base/events/event_loop.hpp"
#include "pipeline/spec/pipeline_spec.hpp"
#include "stoker/options.hpp"
#include "workers/pool/feed.hpp"

namespace stoker {

/// A feed whose workers and rings are those of the stokerd that the options name. If that goes away
/// it connects again, for as long as their timeout. `source` is what the daemon calls the data.
std::unique_ptr<Feed> make_daemon_feed(EventLoop& loop, Feed::Listener& listener,
                                       const Options& options, const PipelineSpec& spec,
                                       const std::string& source);

}  // namespace stoker
