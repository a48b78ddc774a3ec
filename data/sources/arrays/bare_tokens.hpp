#pragma once

#include <optional>
#include <string>

#include "data/storage/byte_reader.hpp"
#include "stoker/dtype.hpp"

namespace stoker {

/// Any bytes can be read as tokens. This says why a file with no header does not look like tokens
/// of `dtype`, if it does not: it begins as another format does, or is text, or its numbers fit
/// another width.
std::optional<std::string> why_not_tokens(ByteReader& reader, DType dtype);

}  // namespace stoker
