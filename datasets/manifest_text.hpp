#pragma once

#include <string>

#include "datasets/byte_reader.hpp"
#include "datasets/table.hpp"

namespace stoker {

/// A manifest's whole file as UTF-8, with no zero byte. Throws BadData, IoFault or PipelineError.
std::string read_manifest_text(ByteReader& reader, const ManifestReading& reading);

}  // namespace stoker
