#pragma once

#include <variant>

#include "pipeline/spec/user_spec.hpp"
#include "stoker/sources.hpp"

namespace stoker {

/// The built-in sources, and a user's. Naming one here puts it in pipeline files; the compiler then
/// asks for its `open_format` in datasets/.
using SourceSpec = std::variant<ImageFolder, Manifest, WebDataset, RecordIO, TFRecord, Npy, Idx,
                                Cifar, Tokens, UserSpec>;

}  // namespace stoker
