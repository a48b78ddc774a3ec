#include "stoker/errors.hpp"

#include "base/text/text.hpp"

namespace stoker {

Error::Error(std::string_view message) : std::runtime_error(printable(message)) {}

}  // namespace stoker
