#pragma once

#include <variant>

#include "stoker/sources.hpp"

namespace stoker {

/// The built-in sources. Naming one here puts it in pipeline files; the compiler then asks for its
/// `open_format` in datasets/.
using SourceSpec =
    std::variant<ImageFolder, Manifest, WebDataset, RecordIO, TFRecord, Npy, Idx, Cifar, Tokens>;

}  // namespace stoker
