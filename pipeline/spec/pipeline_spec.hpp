#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/tensor/buffer.hpp"
#include "pipeline/spec/kind_table.hpp"
#include "stoker/ops.hpp"
#include "stoker/pipeline.hpp"
#include "stoker/sources.hpp"
#include "stoker/wrappers.hpp"

namespace stoker {

/// A source or an op that is not built in. Only a worker program can tell whether it exists, and
/// what its arguments mean.
struct UserSpec {
  std::string name;
  std::vector<std::uint8_t> arguments;  ///< An object, in CBOR.
  std::filesystem::path folder;         ///< Where its relative paths start.
};

enum class Role : std::uint8_t { source, op, function };

std::vector<std::string_view> built_in_names(Role role);

/// Sets the arguments that the user's code has described. Throws PipelineError.
void read_arguments(const UserSpec& spec, Role role, const Arguments& arguments,
                    const std::string& where);

/// One of the built-in sources or ops, or a user's.
#define STOKER_ALTERNATIVE(Name) Name,
using SourceSpec =
    std::variant<STOKER_SOURCES(STOKER_ALTERNATIVE) STOKER_WRAPPERS(STOKER_ALTERNATIVE) UserSpec>;
using OpSpec = std::variant<STOKER_OPS(STOKER_ALTERNATIVE) UserSpec>;

#define STOKER_IS_SAME(Name) std::is_same_v<Spec, Name> ||
template <class Spec>
constexpr bool kIsWrapper = STOKER_WRAPPERS(STOKER_IS_SAME) false;  // NOLINT(*-boolean-expr)

/// Whether it is a source around a source.
bool is_wrapper(const SourceSpec& spec);

/// What an argument of such a source names. Reading the pipeline has checked it already.
SourceSpec source_of(const Description& argument);
UserSpec function_of(const Description& argument);

/// The sources that this one is directly around.
std::vector<SourceSpec> inner_sources(SourceSpec spec);

/// Whether a source, or any inside it, runs the user's own code.
bool has_own_code(const SourceSpec& spec);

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

/// The `weights` that give every class the same share.
constexpr std::string_view kBalanced = "balanced";

/// Either a list of sample indices or a split.
using Selection = std::variant<std::vector<std::int64_t>, Split>;

/// Each selects among the samples that the one before it has left. Empty for all the samples.
using SubsetSpec = std::vector<Selection>;

/// The key of a selection, as error messages give it.
inline std::string key_of_selection(std::size_t number, std::size_t count) {
  return count == 1 ? "subset" : "subset[" + std::to_string(number) + "]";
}

/// What a pipeline says about its order, besides the seed and the batch size.
struct OrderSpec {
  bool shuffle = false;
  std::int64_t block = 1;  ///< How many consecutive samples stay together when shuffled.
  SubsetSpec subset{};
  std::string weights{};  ///< Empty for none.
  std::optional<TokenBudget> batch_tokens{};
  std::optional<std::int64_t> window{};  ///< How many blocks are shuffled together.
  std::optional<BatchShapes> batch_shapes{};

  // These are for streams.
  std::optional<std::int64_t> buffer{};  ///< The items that are shuffled together.
  std::optional<std::int64_t> steps{};   ///< The batches in an epoch.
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
