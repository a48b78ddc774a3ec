#include "stoker/pipeline.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text/text.hpp"
#include "base/text/text_file.hpp"
#include "pipeline/plan/packed_form.hpp"
#include "pipeline/plan/shape_groups.hpp"
#include "pipeline/spec/early_check.hpp"
#include "pipeline/spec/mixture_spec.hpp"
#include "pipeline/spec/pipeline_json.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

constexpr std::int64_t kMaxBatchSize = std::int64_t{1} << 24;
constexpr std::int64_t kMaxTokens = (std::int64_t{1} << 31) - 1;
constexpr std::int64_t kMaxBuffer = std::int64_t{1} << 30;
constexpr std::int64_t kMaxSteps = std::int64_t{1} << 36;
constexpr std::size_t kMaxFields = 256;
constexpr std::size_t kMaxSubsets = 64;

void require_range(std::string_view key, std::int64_t value, std::int64_t greatest) {
  if (value < 1 || value > greatest) {
    refuse_value(key, fmt::format("a number from 1 to {}", greatest), value);
  }
}

void validate(const Selection& selection, const std::string& key) {
  if (const auto* split = std::get_if<Split>(&selection)) {
    if (split->from >= 0 && split->from < split->to && split->to <= 1) return;
    refuse(key, fmt::format("expected fractions with 0 <= from < to <= 1, found {} and {}",
                            split->from, split->to));
  }
  const auto& indices = std::get<std::vector<std::int64_t>>(selection);
  if (indices.empty()) refuse(key + ".indices", "the list is empty");
  if (const auto least = std::ranges::min_element(indices); *least < 0) {
    refuse_value(fmt::format("{}.indices[{}]", key, least - indices.begin()), "a number from 0 up",
                 *least);
  }
}

void validate(const SubsetSpec& subset) {
  if (subset.size() > kMaxSubsets) {
    refuse("subset", fmt::format("there are more than the limit of {}", kMaxSubsets));
  }
  for (std::size_t number = 0; number < subset.size(); ++number) {
    validate(subset[number], key_of_selection(number, subset.size()));
  }
}

void validate(const TokenBudget& budget, LastBatch last) {
  require_range("batch_tokens.max", budget.max, kMaxTokens);
  if (budget.window) require_range("batch_tokens.window", *budget.window, kMaxBatchSize);
  if (budget.fields.size() > kMaxFields) {
    refuse("batch_tokens.fields", fmt::format("there are more than the limit of {}", kMaxFields));
  }
  for (const std::string& name : budget.fields) {
    if (std::ranges::count(budget.fields, name) > 1) {
      refuse("batch_tokens.fields", fmt::format("\"{}\" is there twice", name));
    }
  }
  if (last != LastBatch::keep && last != LastBatch::discard) {
    refuse("last_batch", fmt::format(R"("{}" needs a batch_size; with batch_tokens, use "keep" or )"
                                     R"("discard")",
                                     names_of(last)[static_cast<std::size_t>(last)]));
  }
}

void validate(const BatchShapes& shapes, const PipelineSpec& spec) {
  const ShapeGroups checked(shapes);
  if (spec.order.batch_tokens) refuse("batch_shapes", "give this or batch_tokens, not both");
  if (mixture_in(spec.source)) {
    refuse("batch_shapes",
           "it sorts samples by shape, so a mixture's proportions would not hold, and no state "
           "could say how far each part has got; use pad_image alone, or crop to one size");
  }
  if (gives_packed_rows(spec.source)) {
    refuse("batch_shapes", "it groups pictures, and packed rows all have one shape; leave it out");
  }
  if (spec.last_batch == LastBatch::rollover) {
    refuse("last_batch", R"(batch_shapes cannot carry samples into the next epoch; use "even", )"
                         R"("keep" or "discard")");
  }
}

void validate(const PipelineSpec& spec) {
  validate(spec.order.subset);
  require_range("shuffle.block", spec.order.block, std::int64_t{1} << 40);
  if (spec.order.window) require_range("shuffle.window", *spec.order.window, std::int64_t{1} << 20);
  if (spec.order.buffer) require_range("shuffle.buffer", *spec.order.buffer, kMaxBuffer);
  if (spec.order.steps) require_range("steps", *spec.order.steps, kMaxSteps);
  if (spec.order.batch_tokens) validate(*spec.order.batch_tokens, spec.last_batch);
  if (spec.order.batch_shapes) validate(*spec.order.batch_shapes, spec);
  require_range("batch_size", spec.batch_size, kMaxBatchSize);
  if (!(spec.max_error_rate >= 0 && spec.max_error_rate <= 1)) {
    refuse_value("max_error_rate", "a fraction from 0 to 1", spec.max_error_rate);
  }
  require_range("limits.image_pixels", spec.limits.image_pixels, std::int64_t{1} << 36);
  require_range("limits.jpeg_scans", spec.limits.jpeg_scans, 1'000'000);
  require_range("limits.sample_bytes", spec.limits.sample_bytes, kMostSampleBytes);
  if (spec.fields.size() > kMaxFields) {
    refuse("fields", fmt::format("there are more than the limit of {}", kMaxFields));
  }
  for (const FieldSpec& field : spec.fields) {
    // Names become file names, JSON keys and log text.
    if (field.name.empty() || printable(field.name) != field.name ||
        field.name.find('/') != std::string::npos) {
      refuse_value("fields", "a name of printable characters without \"/\"", field.name);
    }
    if (std::ranges::count(spec.fields, field.name, &FieldSpec::name) > 1) {
      refuse("fields", fmt::format("there are two fields named \"{}\"", field.name));
    }
  }
}

/// Turns a C++ source or op into its JSON, so that it passes the same checks as one from a file.
Json tagged(const char* tag, const std::string& name, const std::vector<std::uint8_t>& arguments) {
  if (arguments.empty()) return nullptr;
  Json json = Json::from_cbor(arguments);
  json[tag] = name;
  return json;
}

PipelineSpec with_source(const Json& source) {
  PipelineSpec spec;
  spec.source = read_source(source, ".");
  return spec;
}

}  // namespace

const PipelineSpec& spec_of(const Pipeline& pipeline) { return *pipeline.spec_; }

Pipeline::Pipeline(Spec spec) : spec_(std::make_shared<const Spec>(std::move(spec))) {
  validate(*spec_);
  check_early(*spec_);
}

Pipeline::Pipeline(const Description& source)
    : Pipeline(with_source(tagged("type", source.name_, source.arguments_))) {}

Pipeline Pipeline::from_json(std::string_view text, const std::filesystem::path& folder) {
  return Pipeline(read_pipeline(parse_json(text), folder.empty() ? "." : folder));
}

Pipeline Pipeline::from_file(const std::filesystem::path& file) {
  try {
    return from_json(read_document(file), file.parent_path());
  } catch (const PipelineError& error) {
    refuse(file.string(), error.what());
  }
}

std::string Pipeline::to_json() const { return dump_json(write_pipeline(*spec_), 2); }

std::string Pipeline::to_display_json() const {
  return write_pipeline(*spec_).dump(2, ' ', false, Json::error_handler_t::replace);
}

bool Pipeline::operator==(const Pipeline& other) const {
  return write_pipeline(*spec_) == write_pipeline(*other.spec_);
}

Pipeline Pipeline::field(const Field& field) const {
  Json json = {{"ops", Json::array()}};
  if (!field.from.empty()) json["from"] = field.from;
  for (const Description& op : field.ops) {
    json["ops"].push_back(tagged("op", op.name_, op.arguments_));
  }
  FieldSpec following{{}, {}, {}, field.follow, field.fill, field.interpolation};
  write_arguments(arguments_of(following), json);
  Spec spec = *spec_;
  spec.fields.push_back(read_field(field.name, json, "."));
  return Pipeline(std::move(spec));
}

Pipeline Pipeline::batch_ops(std::vector<BatchOp> ops) const {
  Spec spec = *spec_;
  spec.batch_ops = read_batch_ops(write_batch_ops(std::move(ops)));
  return Pipeline(std::move(spec));
}

Pipeline Pipeline::with_indices(std::vector<std::int64_t> indices) const {
  Spec spec = *spec_;
  spec.order.subset.emplace_back(std::move(indices));
  return Pipeline(std::move(spec));
}

Pipeline Pipeline::subset(const Split& split) const {
  Spec spec = *spec_;
  spec.order.subset.emplace_back(split);
  return Pipeline(std::move(spec));
}

Pipeline Pipeline::weights(std::string weights) const {
  Spec spec = *spec_;
  spec.order.weights = std::move(weights);
  return Pipeline(std::move(spec));
}

Pipeline Pipeline::shuffle(bool shuffle) const {
  Spec spec = *spec_;
  spec.order.shuffle = shuffle;
  spec.order.block = 1;
  spec.order.window.reset();
  spec.order.buffer.reset();
  return Pipeline(std::move(spec));
}

Pipeline Pipeline::shuffle(const BlockShuffle& blocks) const {
  Spec spec = *spec_;
  spec.order.shuffle = true;
  spec.order.block = blocks.block;
  spec.order.window = blocks.window;
  spec.order.buffer.reset();
  return Pipeline(std::move(spec));
}

Pipeline Pipeline::shuffle(const BufferShuffle& buffer) const {
  Spec spec = *spec_;
  spec.order.shuffle = true;
  spec.order.block = 1;
  spec.order.window.reset();
  spec.order.buffer = buffer.buffer;
  return Pipeline(std::move(spec));
}

Pipeline Pipeline::steps(std::int64_t steps) const {
  Spec spec = *spec_;
  spec.order.steps = steps;
  return Pipeline(std::move(spec));
}

Pipeline Pipeline::seed(std::uint64_t seed) const {
  Spec spec = *spec_;
  spec.seed = seed;
  return Pipeline(std::move(spec));
}

Pipeline Pipeline::batch(std::int64_t size, std::optional<LastBatch> last) const {
  Spec spec = *spec_;
  spec.batch_size = size;
  spec.order.batch_tokens.reset();
  spec.last_batch = last.value_or(spec.last_batch);
  return Pipeline(std::move(spec));
}

Pipeline Pipeline::batch_tokens(TokenBudget budget, std::optional<LastBatch> last) const {
  Spec spec = *spec_;
  spec.batch_size = 1;
  spec.order.batch_tokens = std::move(budget);
  spec.last_batch = last.value_or(spec.last_batch);
  return Pipeline(std::move(spec));
}

Pipeline Pipeline::batch_shapes(BatchShapes shapes) const {
  Spec spec = *spec_;
  spec.order.batch_shapes = std::move(shapes);
  return Pipeline(std::move(spec));
}

Pipeline Pipeline::on_error(OnError policy, std::optional<double> max_error_rate) const {
  Spec spec = *spec_;
  spec.on_error = policy;
  spec.max_error_rate = max_error_rate.value_or(spec.max_error_rate);
  return Pipeline(std::move(spec));
}

Pipeline Pipeline::limits(const Limits& limits) const {
  Spec spec = *spec_;
  spec.limits = limits;
  return Pipeline(std::move(spec));
}

}  // namespace stoker
