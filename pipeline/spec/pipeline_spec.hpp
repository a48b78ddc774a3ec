#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "base/tensor/buffer.hpp"
#include "pipeline/spec/kind_table.hpp"
#include "pipeline/spec/order_spec.hpp"
#include "pipeline/spec/user_spec.hpp"
#include "stoker/ops.hpp"
#include "stoker/pipeline.hpp"
#include "stoker/sources.hpp"

namespace stoker {

/// One of the built-in sources or ops, or a user's.
#define STOKER_ALTERNATIVE(Name) Name,
using SourceSpec = std::variant<STOKER_SOURCES(STOKER_ALTERNATIVE) UserSpec>;
using OpSpec = std::variant<STOKER_OPS(STOKER_ALTERNATIVE) UserSpec>;

struct FieldSpec {
  std::string name;
  std::string from;
  std::vector<OpSpec> ops;
  std::string follow{};
  OneOrMore<int> fill = 0;
  Interpolation interpolation = Interpolation::nearest;

  /// Describes `follow` and the keys that apply only with it.
  void describe(Arguments& argument) {
    argument("follow", follow);
    argument("fill", fill);
    argument("interpolation", interpolation);
  }
};

struct Pipeline::Spec {
  SourceSpec source;
  std::vector<FieldSpec> fields;
  std::vector<BatchOp> batch_ops;
  std::int64_t batch_size = 1;
  OrderSpec order;
  std::uint64_t seed = 0;
  LastBatch last_batch = LastBatch::keep;
  OnError on_error = OnError::raise;
  double max_error_rate = 0.01;
  Limits limits;

  /// Describes the top-level keys that hold a single value.
  void describe(Arguments& argument) {
    argument("batch_size", batch_size);
    argument("seed", seed);
    argument("last_batch", last_batch);
    argument("on_error", on_error);
    argument("max_error_rate", max_error_rate);
  }
};

using PipelineSpec = Pipeline::Spec;

const PipelineSpec& spec_of(const Pipeline& pipeline);

/// Serialises a pipeline for another process. Unlike JSON, this keeps paths that are not UTF-8.
std::vector<std::uint8_t> pack(const PipelineSpec& spec);
PipelineSpec unpack_pipeline(Bytes bytes);

}  // namespace stoker
