#include "datasets/source.hpp"

#include <variant>

#include "datasets/formats.hpp"

namespace stoker {

std::unique_ptr<Source> open_source(const SourceSpec& spec, const Limits& limits) {
  return std::visit([&](const auto& format) { return open_format(format, limits); }, spec);
}

}  // namespace stoker
