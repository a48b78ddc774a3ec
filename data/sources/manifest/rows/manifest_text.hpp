#pragma once

#include <string>

#include "data/sources/manifest/rows/table.hpp"
#include "data/storage/byte_reader.hpp"

namespace stoker {

/// A manifest's whole file as UTF-8, with no zero byte. Throws BadData, IoFault or PipelineError.
std::string read_manifest_text(ByteReader& reader, const ManifestReading& reading);

}  // namespace stoker
