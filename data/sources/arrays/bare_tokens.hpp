#pragma once

#include <optional>
#include <string>

#include "data/storage/byte_reader.hpp"
#include "stoker/dtype.hpp"

namespace stoker {

/// Any bytes can be read as tokens, so this checks that a file without a header looks like tokens
/// of `dtype`. If not, it returns why: the file is in another format, or text, or of another width.
std::optional<std::string> why_not_tokens(ByteReader& reader, DType dtype);

}  // namespace stoker
