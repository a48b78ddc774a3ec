#include "shm/slot_area.hpp"

#include "shm/circular_log.hpp"
#include "shm/fixed_ring.hpp"

namespace stoker {

std::unique_ptr<SlotArea> SlotArea::make(RingKind kind, MutableBytes ring) {
  if (kind == RingKind::circular_log) return std::make_unique<CircularLog>(ring);
  return std::make_unique<FixedRing>(ring);
}

}  // namespace stoker
