#include "pipeline/spec/pipeline_json.hpp"

#include <array>
#include <nlohmann/json.hpp>

#include "base/text/text.hpp"
#include "pipeline/spec/mixture_spec.hpp"

namespace stoker {
namespace {

constexpr int kPipelineVersion = 1;

/// The key that records where the relative paths of a user's source or op start. They cannot be
/// made absolute here, since only the worker knows which arguments are paths.
constexpr const char* kFolderKey = "relative_to";

template <class Variant>
constexpr bool kTakesUsers = std::is_constructible_v<Variant, UserSpec>;

/// One default value of each built-in alternative.
template <class... Alternatives>
auto catalog(std::type_identity<std::variant<Alternatives...>> /*tag*/) {
  using Variant = std::variant<Alternatives...>;
  std::vector<Variant> values{Variant(Alternatives{})...};
  if constexpr (kTakesUsers<Variant>) {
    std::erase_if(values, [](const Variant& one) { return std::holds_alternative<UserSpec>(one); });
  }
  return values;
}

template <class Variant>
std::string_view name_in(const Variant& value) {
  return std::visit([](const auto& described) -> std::string_view { return described.name; },
                    value);
}

template <class Variant>
Arguments arguments_in(Variant& value) {
  Arguments arguments;
  std::visit(
      [&]<class T>(T& described) {
        if constexpr (Described<T>) described.describe(arguments);
      },
      value);
  return arguments;
}

/// The built-in names are literals, so they outlive the catalog.
template <class Variant>
std::vector<std::string_view> names_of_kinds() {
  std::vector<std::string_view> names;
  for (const Variant& value : catalog(std::type_identity<Variant>()))
    names.push_back(name_in(value));
  return names;
}

UserSpec read_user(Json json, const std::string& tag, const std::string& where,
                   const std::filesystem::path& folder) {
  UserSpec spec{json.at(tag).get<std::string>(), {}, {}};
  Arguments arguments;
  arguments(kFolderKey, spec.folder);
  read_arguments({{kFolderKey, json.value(kFolderKey, Json("."))}}, arguments, where, {},
                 std::filesystem::absolute(folder));
  json.erase(tag);
  json.erase(kFolderKey);
  spec.arguments = Json::to_cbor(json);
  return spec;
}

/// The key under which a source around a source names the user's function.
constexpr std::string_view kFunctionKey = "function";
constexpr std::ptrdiff_t kMostNestedSources = 16;

/// Checks the sources and functions among some arguments, and writes out their defaults and paths.
void complete_nested(const Arguments& arguments, const std::string& where,
                     const std::filesystem::path& folder);

/// Reads `{tag: name, arguments...}`.
template <class Variant>
Variant read_tagged(const Json& json, const std::string& tag, const std::string& where,
                    const std::filesystem::path& folder) {
  if (!json.is_object()) refuse_value(where, fmt::format(R"({{"{}": ...}})", tag), json);
  if (!json.contains(tag)) refuse(where, fmt::format("the key \"{}\" is missing", tag));
  const Json& name = json.at(tag);
  if (!name.is_string()) refuse_value(member_path(where, tag), "a string", name);
  const auto& text = name.template get_ref<const std::string&>();

  for (Variant& value : catalog(std::type_identity<Variant>())) {
    if (name_in(value) != text) continue;
    std::vector<std::string_view> others = {tag};
    if (text == OneOf::name) others.emplace_back("ops");
    read_arguments(json, arguments_in(value), where, others, folder);
    complete_nested(arguments_in(value), where, folder);
    if constexpr (std::is_same_v<Variant, SourceSpec>) check_mixing(value, where);
    return value;
  }
  if constexpr (kTakesUsers<Variant>) {
    if (std::ranges::count(names_of_kinds<BatchOp>(), text) > 0 && tag == "op") {
      refuse(where,
             fmt::format(R"({} works on a whole batch: put it in "batch_ops", beside "fields")",
                         text));
    }
    return read_user(json, tag, where, folder);
  } else {
    refuse(where, fmt::format("unknown op {}; {}", quote(name),
                              suggestion(text, names_of_kinds<Variant>())));
  }
}

template <class Variant>
Json write_tagged(Variant& value, const std::string& tag) {
  Json json = {{tag, name_in(value)}};
  write_arguments(arguments_in(value), json);
  if constexpr (kTakesUsers<Variant>) {
    if (const auto* user = std::get_if<UserSpec>(&value)) {
      json.update(Json::from_cbor(user->arguments));
      json[kFolderKey] = user->folder.string();
    }
  }
  return json;
}

void complete_nested(const Arguments& arguments, const std::string& where,
                     const std::filesystem::path& folder) {
  for (const Arguments::Entry& entry : arguments.entries()) {
    if (const auto* const objects = std::get_if<Arguments::Objects>(&entry.target)) {
      for (std::size_t i = 0; i < objects->size(objects->vector); ++i) {
        complete_nested(objects->arguments(objects->vector, i),
                        fmt::format("{}[{}]", member_path(where, entry.key), i), folder);
      }
    }
    Description* const* const nested = std::get_if<Description*>(&entry.target);
    if (nested == nullptr) continue;
    if (std::ranges::count(where, '.') >= kMostNestedSources) {
      refuse("source", fmt::format("more than the limit of {} sources are around another",
                                   kMostNestedSources));
    }
    const std::string key = member_path(where, entry.key);
    const Json json = DescriptionJson::write(**nested);
    SourceSpec spec = entry.key == kFunctionKey
                          ? read_user(json, "type", key, folder)
                          : read_tagged<SourceSpec>(json, "type", key, folder);
    **nested = DescriptionJson::read(write_tagged(spec, "type"), key);
  }
}

template <class Variant>
void read_ops(const Json& json, const std::string& where, const std::filesystem::path& folder,
              std::vector<Variant>& ops) {
  if (!json.is_array()) refuse_value(where, "a list", json);
  for (const Json& op : json) {
    ops.push_back(read_tagged<Variant>(op, "op", fmt::format("{}[{}]", where, ops.size()), folder));
  }
}

template <class Variant>
Json write_ops(std::vector<Variant>& ops) {
  Json json = Json::array();
  for (Variant& op : ops) json.push_back(write_tagged(op, "op"));
  return json;
}

const Json& required_member(const Json& json, const std::string& key) {
  if (!json.contains(key)) refuse("", fmt::format("the key \"{}\" is missing", key));
  return json.at(key);
}

/// Returns null if the key is missing or its value is `null`.
const Json* given(const Json& json, const std::string& key) {
  const auto found = json.find(key);
  return found == json.end() || found->is_null() ? nullptr : &*found;
}

Selection read_selection(const Json& json, const std::string& key) {
  if (!json.is_object() || json.empty()) {
    refuse_value(key, R"({"indices": [...]} or {"from": 0.0, "to": 0.9})", json);
  }
  Split split;
  std::vector<std::int64_t> indices;
  Arguments arguments = arguments_of(split);
  arguments("indices", indices);
  read_arguments(json, arguments, key);
  if (!json.contains("indices")) return split;
  if (json.size() > 1) refuse(key, R"(give either "indices", or "from", "to" and "seed")");
  return indices;
}

SubsetSpec read_subset(const Json& json) {
  if (!json.is_array() || json.empty() || !json[0].is_object()) {
    return {read_selection(json, "subset")};
  }
  SubsetSpec subset;
  for (const Json& selection : json) {
    subset.push_back(read_selection(selection, key_of_selection(subset.size(), json.size())));
  }
  return subset;
}

Json write_subset(SubsetSpec& subset) {
  Json json = Json::array();
  for (Selection& selection : subset) {
    Json& written = json.emplace_back(Json::object());
    if (auto* const split = std::get_if<Split>(&selection)) {
      write_arguments(arguments_of(*split), written);
    } else {
      written["indices"] = std::get<std::vector<std::int64_t>>(selection);
    }
  }
  return json.size() == 1 ? json[0] : json;
}

TokenBudget read_budget(const Json& json) {
  if (!json.is_object()) refuse_value("batch_tokens", R"({"max": N})", json);
  TokenBudget budget;
  read_arguments(json, arguments_of(budget), "batch_tokens",
                 std::array<std::string_view, 1>{"lengths"});
  const Json* const lengths = given(json, "lengths");
  if (lengths == nullptr) return budget;
  if (!lengths->is_object() || !std::ranges::all_of(*lengths, &Json::is_string)) {
    refuse_value("batch_tokens.lengths", "an object that names a column for each field", *lengths);
  }
  for (auto field = lengths->begin(); field != lengths->end(); ++field) {
    budget.lengths[field.key()] = field->get<std::string>();
  }
  return budget;
}

BatchShapes read_shapes(const Json& json) {
  if (!json.is_object()) refuse_value("batch_shapes", R"({} or {"resolution": N})", json);
  BatchShapes shapes;
  read_arguments(json, arguments_of(shapes), "batch_shapes",
                 std::array<std::string_view, 1>{"shapes"});
  const Json* const listed = given(json, "shapes");
  if (listed == nullptr) return shapes;
  const auto is_pair = [](const Json& shape) { return shape.is_array() && shape.size() == 2; };
  if (!listed->is_array() || !std::ranges::all_of(*listed, is_pair)) {
    refuse_value("batch_shapes.shapes", "a list of [height, width]", *listed);
  }
  for (const Json& shape : *listed) {
    std::vector<int> sides;
    Arguments arguments;
    arguments("shapes", sides);
    read_arguments({{"shapes", shape}}, arguments, "batch_shapes");
    shapes.shapes.push_back({sides[0], sides[1]});
  }
  return shapes;
}

OrderSpec read_order(const Json& json) {
  OrderSpec order;
  if (const Json shuffle = json.value("shuffle", Json(false)); shuffle.contains("buffer")) {
    BufferShuffle buffer;
    read_arguments(shuffle, arguments_of(buffer), "shuffle");
    order = {.shuffle = true, .buffer = buffer.buffer};
  } else if (shuffle.is_object()) {
    BlockShuffle blocks;
    read_arguments(shuffle, arguments_of(blocks), "shuffle");
    order = {.shuffle = true, .block = blocks.block, .window = blocks.window};
  } else if (shuffle.is_boolean()) {
    order.shuffle = shuffle.get<bool>();
  } else {
    refuse_value("shuffle", R"(true, false, {"block": N} or {"buffer": N})", shuffle);
  }
  if (const Json* steps = given(json, "steps")) {
    Arguments arguments;
    arguments("steps", order.steps);
    read_arguments({{"steps", *steps}}, arguments, "");
  }
  if (const Json* subset = given(json, "subset")) order.subset = read_subset(*subset);
  if (const Json* weights = given(json, "weights")) {
    if (weights->is_string()) order.weights = weights->get<std::string>();
    if (order.weights.empty())
      refuse_value("weights", R"("balanced" or a column's name)", *weights);
  }
  if (const Json* budget = given(json, "batch_tokens")) {
    if (json.contains("batch_size")) refuse("batch_tokens", "give this or batch_size, not both");
    order.batch_tokens = read_budget(*budget);
  }
  if (const Json* shapes = given(json, "batch_shapes")) order.batch_shapes = read_shapes(*shapes);
  return order;
}

void write_order(OrderSpec& order, Json& json) {
  json["shuffle"] = order.block == 1 ? Json(order.shuffle) : Json{{"block", order.block}};
  if (order.window) json["shuffle"] = Json{{"block", order.block}, {"window", *order.window}};
  if (order.buffer) json["shuffle"] = Json{{"buffer", *order.buffer}};
  if (order.steps) json["steps"] = *order.steps;
  if (!order.subset.empty()) json["subset"] = write_subset(order.subset);
  if (!order.weights.empty()) json["weights"] = order.weights;
  if (order.batch_shapes) {
    write_arguments(arguments_of(*order.batch_shapes), json["batch_shapes"]);
    json["batch_shapes"]["shapes"] = order.batch_shapes->shapes;
  }
  if (!order.batch_tokens) return;
  json.erase("batch_size");
  write_arguments(arguments_of(*order.batch_tokens), json["batch_tokens"]);
  json["batch_tokens"]["lengths"] = order.batch_tokens->lengths;
}

}  // namespace

std::vector<std::string_view> built_in_names(Role role) {
  if (role == Role::function) return {};
  return role == Role::op ? names_of_kinds<OpSpec>() : names_of_kinds<SourceSpec>();
}

void read_arguments(const UserSpec& spec, Role role, const Arguments& arguments,
                    const std::string& where) {
  for (const Arguments::Entry& entry : arguments.entries()) {
    if (entry.key != kFolderKey && entry.key != (role == Role::op ? "op" : "type")) continue;
    refuse(where, fmt::format(R"({} describes the key "{}", which is Stoker's; rename it)",
                              spec.name, entry.key));
  }
  read_arguments(Json::from_cbor(spec.arguments), arguments, where, {}, spec.folder);
}

SourceSpec read_source(const Json& json, const std::filesystem::path& folder) {
  return read_tagged<SourceSpec>(json, "type", "source", std::filesystem::absolute(folder));
}

SourceSpec source_of(const Description& argument) {
  return read_source(DescriptionJson::write(argument), "/");
}

UserSpec function_of(const Description& argument) {
  return read_user(DescriptionJson::write(argument), "type", "function", "/");
}

bool is_wrapper(const SourceSpec& spec) {
  return std::visit([]<class Spec>(const Spec& /*one*/) { return kIsWrapper<Spec>; }, spec);
}

std::vector<SourceSpec> inner_sources(SourceSpec spec) {
  std::vector<SourceSpec> inner;
  if (const auto* const mixture = std::get_if<Mixture>(&spec)) {
    for (const Mixture::Part& part : mixture->parts) inner.push_back(source_of(part.source));
  }
  const Arguments arguments = arguments_in(spec);
  for (const Arguments::Entry& entry : arguments.entries()) {
    Description* const* const nested = std::get_if<Description*>(&entry.target);
    if (nested != nullptr && entry.key != kFunctionKey) inner.push_back(source_of(**nested));
  }
  return inner;
}

bool has_own_code(const SourceSpec& spec) {
  SourceSpec copy = spec;
  return std::holds_alternative<UserSpec>(spec) ||
         std::ranges::count(arguments_in(copy).entries(), kFunctionKey, &Arguments::Entry::key) >
             0 ||
         std::ranges::any_of(inner_sources(spec), has_own_code);
}

FieldSpec read_field(const std::string& name, const Json& json,
                     const std::filesystem::path& folder) {
  const std::string where = member_path("fields", name);
  FieldSpec field{name, name, {}};
  Arguments arguments = arguments_of(field);
  arguments("from", field.from);
  read_arguments(json, arguments, where, std::array<std::string_view, 1>{"ops"});
  if (field.follow.empty() &&
      (field.fill.values != std::vector{0} || field.interpolation != Interpolation::nearest)) {
    refuse(where,
           R"(a field has "fill" and "interpolation" only with "follow"; give them to its ops)");
  }
  if (json.contains("ops")) read_ops(json.at("ops"), where + ".ops", folder, field.ops);
  return field;
}

std::vector<BatchOp> read_batch_ops(const Json& json) {
  std::vector<BatchOp> ops;
  read_ops(json, "batch_ops", {}, ops);
  for (std::size_t i = 0; i < ops.size(); ++i) {
    if (auto* const choice = std::get_if<OneOf>(&ops[i])) {
      read_ops(json[i].value("ops", Json()), fmt::format("batch_ops[{}].ops", i), {}, choice->ops);
    }
  }
  return ops;
}

Json write_batch_ops(std::vector<BatchOp> ops) {
  Json json = write_ops(ops);
  for (std::size_t i = 0; i < ops.size(); ++i) {
    if (auto* const choice = std::get_if<OneOf>(&ops[i])) json[i]["ops"] = write_ops(choice->ops);
  }
  return json;
}

PipelineSpec read_pipeline(const Json& json, const std::filesystem::path& folder) {
  if (json.is_object() && json.contains("version") && json.at("version") != kPipelineVersion) {
    refuse("version", fmt::format("this Stoker reads version {}, and the file has {}",
                                  kPipelineVersion, quote(json.at("version"))));
  }
  PipelineSpec spec;
  constexpr auto others = std::to_array<std::string_view>(
      {"version", "source", "fields", "limits", "shuffle", "subset", "weights", "batch_tokens",
       "batch_shapes", "batch_ops", "steps"});
  read_arguments(json, arguments_of(spec), "", others);
  spec.order = read_order(json);
  spec.source = read_source(required_member(json, "source"), folder);
  const Json& fields = required_member(json, "fields");
  if (!fields.is_object()) refuse_value("fields", "an object with a key for each field", fields);
  for (auto field = fields.begin(); field != fields.end(); ++field) {
    spec.fields.push_back(read_field(field.key(), field.value(), folder));
  }
  if (const Json* ops = given(json, "batch_ops")) spec.batch_ops = read_batch_ops(*ops);
  if (json.contains("limits")) {
    read_arguments(json.at("limits"), arguments_of(spec.limits), "limits");
  }
  return spec;
}

Json write_pipeline(PipelineSpec spec) {
  Json json = {{"version", kPipelineVersion},
               {"source", write_tagged(spec.source, "type")},
               {"fields", Json::object()}};
  for (FieldSpec& field : spec.fields) {
    Json& written =
        json["fields"][field.name] = {{"from", field.from}, {"ops", write_ops(field.ops)}};
    if (!field.follow.empty()) write_arguments(arguments_of(field), written);
  }
  if (!spec.batch_ops.empty()) json["batch_ops"] = write_batch_ops(spec.batch_ops);
  write_arguments(arguments_of(spec), json);
  write_order(spec.order, json);
  write_arguments(arguments_of(spec.limits), json["limits"]);
  return json;
}

std::vector<std::uint8_t> pack(const PipelineSpec& spec) {
  return Json::to_cbor(write_pipeline(spec));
}

PipelineSpec unpack_pipeline(Bytes bytes) {
  return read_pipeline(Json::from_cbor(bytes.begin(), bytes.end()), "/");
}

}  // namespace stoker
