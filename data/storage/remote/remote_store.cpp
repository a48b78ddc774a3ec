#include "data/storage/remote/remote_store.hpp"

#include "base/system/faults.hpp"

namespace stoker {

RemoteStore& remote_store() { throw LastingFault("this build of Stoker reads no URLs"); }

NetworkCounts network_counts() { return {}; }

}  // namespace stoker
