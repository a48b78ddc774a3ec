#pragma once

#include "loader/streams/supply.hpp"

namespace stoker {

/// The supply of a stream that runs in the workers. Each of this rank's lanes belongs to one
/// worker, which draws its items, holds them and decodes them, so no item crosses twice.
std::unique_ptr<Supply> make_lane_supply(const Supply::Context& context);

}  // namespace stoker
