#pragma once

// One line for each built-in alternative of `SourceSpec`, defined in the file of that name.

#include <memory>

#include "data/sources/source.hpp"

namespace stoker {

std::unique_ptr<Source> open_format(const ImageFolder& spec, const Limits& limits);
std::unique_ptr<Source> open_format(const Manifest& spec, const Limits& limits);
std::unique_ptr<Source> open_format(const WebDataset& spec, const Limits& limits);
std::unique_ptr<Source> open_format(const RecordIO& spec, const Limits& limits);
std::unique_ptr<Source> open_format(const TFRecord& spec, const Limits& limits);
std::unique_ptr<Source> open_format(const Npy& spec, const Limits& limits);
std::unique_ptr<Source> open_format(const Idx& spec, const Limits& limits);
std::unique_ptr<Source> open_format(const Cifar& spec, const Limits& limits);
std::unique_ptr<Source> open_format(const Tokens& spec, const Limits& limits);

}  // namespace stoker
