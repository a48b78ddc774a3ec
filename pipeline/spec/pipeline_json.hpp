#pragma once

// The pipeline file's format. Readers throw PipelineError, naming the key.

#include <filesystem>
#include <string>

#include "base/text/json.hpp"
#include "pipeline/spec/pipeline_spec.hpp"

namespace stoker {

PipelineSpec read_pipeline(const Json& json, const std::filesystem::path& folder);
SourceSpec read_source(const Json& json, const std::filesystem::path& folder);
FieldSpec read_field(const std::string& name, const Json& json,
                     const std::filesystem::path& folder);
std::vector<BatchOp> read_batch_ops(const Json& json);

Json write_batch_ops(std::vector<BatchOp> ops);
Json write_pipeline(PipelineSpec spec);

}  // namespace stoker
