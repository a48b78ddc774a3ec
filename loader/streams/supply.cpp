#include "loader/streams/supply.hpp"

#include "base/text/json.hpp"
#include "loader/streams/drawn/drawing.hpp"
#include "loader/streams/lanes/lane_supply.hpp"
#include "pipeline/order/stream/stream_order.hpp"

namespace stoker {

std::unique_ptr<Supply> make_supply(const Supply::Context& context) {
  require_streamable(context.spec);
  if (!context.options.daemon.empty()) {
    refuse("daemon",
           "the daemon shares samples that any client can ask for by index, and a stream has none; "
           "leave the option out");
  }
  if (context.options.on_request) {
    refuse("on_request", "a stream's items come in order, and can't be requested by index");
  }
  if (context.index.catalog().lanes > 0) return make_lane_supply(context);
  if (context.options.items) return make_drawn_supply(context);
  refuse("source", "nothing supplies this stream");
}

}  // namespace stoker
