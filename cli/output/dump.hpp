#pragma once

#include <cstdint>
#include <filesystem>

#include "stoker/batch.hpp"

namespace stoker::cli {

/// Makes the folder if need be. Throws `PipelineError` if it cannot be written to.
void prepare_dump_folder(const std::filesystem::path& folder);

/// Writes each field as NUMBER.FIELD.npy, with bfloat16 as float32. A field of host bytes becomes
/// its rows joined, as uint8, and FIELD_offsets, which has where each row starts and the last ends.
void dump_batch(const Batch& batch, const std::filesystem::path& folder, std::int64_t number);

}  // namespace stoker::cli
