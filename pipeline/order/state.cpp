#include "stoker/state.hpp"

#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "base/text/text_file.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

/// Version 1 had no `content`, and so is read as a state whose content is not compared.
constexpr int kStateVersion = 2;

Arguments members(State& state, bool all) {
  Arguments member;
  member.required("epoch", state.epoch);
  member.required("step", state.step);
  member.required("position", state.position);
  member.required("seed", state.seed);
  member.required("shuffle", state.shuffle);
  member.required("samples", state.samples);
  member.required("fingerprint", state.fingerprint);
  // These are written only when they differ from their defaults.
  const auto optional = [&](std::string_view key, auto& value, const auto& default_value) {
    if (all || value != default_value) member(key, value);
  };
  optional("block", state.block, 1);
  optional("window", state.window, 0);
  optional("subset", state.subset, "");
  optional("weights", state.weights, "");
  optional("batch_tokens", state.batch_tokens, "");
  optional("content", state.content, "");
  optional("lanes", state.lanes, 0);
  optional("buffer", state.buffer, 1);
  optional("snapshots", state.snapshots, "");
  optional("batch_shapes", state.batch_shapes, "");
  optional("groups", state.groups, std::vector<std::int64_t>());
  if (all || !state.parts.empty()) {
    member("drawn", state.drawn);
    member("drawn_epoch", state.drawn_epoch);
    member("drawn_position", state.drawn_position);
    member("parts", state.parts);
  }
  return member;
}

}  // namespace

State State::merge(std::span<const State> states) {
  if (states.empty()) throw PipelineError("merge: there are no states");
  State merged = states.front();
  for (State other : states.subspan(1)) {
    std::string snapshots = std::exchange(other.snapshots, merged.snapshots);
    if (other != merged) {
      throw PipelineError("merge: the states are not those of one run after the same step");
    }
    if (snapshots == merged.snapshots) continue;
    if (merged.lanes == 0) {
      throw PipelineError("merge: each rank draws its own iterable, so each needs its own state");
    }
    // The snapshots of lanes are a list in which each entry ends with its own separator.
    merged.snapshots += snapshots;
  }
  return merged;
}

std::string State::to_json() const {
  State copy = *this;
  Json json = {{"version", kStateVersion}};
  write_arguments(members(copy, /*all=*/false), json);
  return dump_json(json, -1);
}

void State::save(const std::filesystem::path& file) const {
  write_atomically(file, to_json() + "\n");
}

State State::from_json(std::string_view text) {
  const Json json = parse_json(text);
  if (!json.is_object() || !json.contains("version") || !json.contains("epoch")) {
    throw PipelineError(R"(not a loader state, which is an object with "version" and "epoch")");
  }
  if (!json.at("version").is_number()) refuse_value("version", "a number", json.at("version"));
  if (json.at("version") != 1 && json.at("version") != kStateVersion) {
    refuse("version", fmt::format("this Stoker reads states up to version {}, and this one has {}",
                                  kStateVersion, quote(json.at("version"))));
  }
  State state;
  read_arguments(json, members(state, /*all=*/true), "",
                 std::array<std::string_view, 1>{"version"});
  return state;
}

State State::from_file(const std::filesystem::path& file) {
  try {
    return from_json(read_document(file));
  } catch (const PipelineError& error) {
    refuse(file.string(), error.what());
  }
}

}  // namespace stoker
