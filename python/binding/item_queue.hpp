#pragma once

#include <memory>

#include "parts.hpp"
#include "stoker/item_queue.hpp"

namespace stoker::python {

/// From a `_core.ItemQueue`.
std::shared_ptr<ItemQueue> item_queue_from(nb::handle given);

}  // namespace stoker::python
