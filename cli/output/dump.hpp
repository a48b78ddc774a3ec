#pragma once

// A batch's values on the host: as floats, as a digest, or as files.

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>
#include "stoker/batch.hpp"

namespace stoker::cli {

/// Makes the folder if need be. Throws `PipelineError` if it cannot be written to.
void prepare_dump_folder(const std::filesystem::path& folder);

/// Writes each field as NUMBER.FIELD.npy, with bfloat16 as float32. A field of host bytes becomes
/// its rows joined, as uint8, and FIELD_offsets, which has where each row starts and the last ends.
void dump_batch(const Batch& batch, const std::filesystem::path& folder, std::int64_t number);

/// A line of JSON with the batch's place, its rows' indices, and each field's CRC-32.
std::string digest_line(const Batch& batch);

/// The elements of a tensor in row-major order, rounded if float32 cannot hold them.
std::vector<float> floats_of(const Batch& batch, std::string_view field);

}  // namespace stoker::cli
