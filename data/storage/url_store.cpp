#include "data/storage/remote/remote_store.hpp"

namespace stoker {

Store& url_store() { return remote_store(); }

}  // namespace stoker
