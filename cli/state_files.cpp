#include "cli/state_files.hpp"

#include <fmt/format.h>

#include <optional>
#include <tuple>

#include "cli/output/output.hpp"

namespace stoker::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kRank = "{rank}";

bool names_rank(const fs::path& path) { return path.native().find(kRank) != std::string::npos; }

std::string rank_file_suffix(const Shard& shard) { return fmt::format("-of-{}.json", shard.world); }

/// Where this rank keeps its own state. Empty if no other rank writes to `path`.
fs::path rank_file_for(const fs::path& path, const Shard& shard) {
  std::error_code ignored;
  if (shard.world == 1 || names_rank(path) || fs::is_other(path, ignored)) return {};
  fs::path folder = fs::weakly_canonical(path, ignored);
  if (folder.empty()) folder = path;
  folder += ".ranks";
  return folder / fmt::format("{}{}", shard.rank, rank_file_suffix(shard));
}

/// None unless the file holds a state of the same data and order as `like`.
std::optional<State> read_matching(const fs::path& file, const State& like) {
  const auto stream = [](const State& state) {
    return std::tie(state.seed, state.shuffle, state.samples, state.fingerprint, state.block,
                    state.window, state.subset, state.weights, state.batch_tokens, state.lanes,
                    state.buffer, state.batch_shapes);
  };
  try {
    State state = State::from_file(file);
    if (stream(state) != stream(like)) return std::nullopt;
    return state;
  } catch (const PipelineError&) {
    return std::nullopt;
  }
}

bool is_before(const State& one, const State& other) {
  return std::tie(one.epoch, one.position) < std::tie(other.epoch, other.position);
}

/// With `--shard R/W` the other ranks may never be run. A launcher runs them all.
bool is_launched(const Shard& shard) { return shard.local_rank >= 0; }

}  // namespace

fs::path for_rank(const fs::path& path, int rank) {
  std::string text = path.native();
  for (auto at = text.find(kRank); at != std::string::npos; at = text.find(kRank, at)) {
    text.replace(at, kRank.size(), std::to_string(rank));
  }
  return text;
}

State read_state(const fs::path& path, const Shard& shard) {
  std::error_code ignored;
  if (names_rank(path) && fs::exists(for_rank(path, shard.world), ignored)) {
    throw PipelineError(fmt::format(
        "--resume: {} shows that more than {} ranks saved these states, and they may be at "
        "different steps; resume every rank from the earliest one, and delete the others",
        for_rank(path, shard.world).string(), shard.world));
  }
  State state = State::from_file(for_rank(path, shard.rank));
  const auto own = read_matching(rank_file_for(path, shard), state);
  if (own && is_before(state, *own)) {
    remark(fmt::format(
        "rank {} goes back from step {} of epoch {} to step {} of epoch {}, where the slowest rank "
        "was (put {} in the file's name to give each its own state)",
        shard.rank, own->step, own->epoch, state.step, state.epoch, kRank));
  }
  // At the same step, only the rank's own state has the snapshots of its stream.
  return own && own->epoch == state.epoch && own->position == state.position &&
                 !own->snapshots.empty()
             ? *own
             : state;
}

StateFile::StateFile(const fs::path& path, const Shard& shard)
    : file_(for_rank(path, shard.rank)), shard_(shard), rank_file_(rank_file_for(path, shard)) {
  require_writable("--save-state", file_);
  if (rank_file_.empty()) return;
  std::error_code ignored;
  fs::create_directory(rank_file_.parent_path(), ignored);
  require_writable("--save-state", rank_file_);
  // This run may fail before `begin`, and an earlier run's state must not be taken for its own.
  if (is_launched(shard)) fs::remove(rank_file_, ignored);
}

void StateFile::begin(const State& start) {
  start_ = start;
  if (!rank_file_.empty()) start.save(rank_file_);
}

void StateFile::save(const State& reached) const {
  if (rank_file_.empty()) {
    reached.save(file_);
    return;
  }
  reached.save(rank_file_);
  std::optional<State> written;
  for (State state = earliest(reached); state != written; state = earliest(reached)) {
    state.save(file_);
    written = state;
  }
}

State StateFile::earliest(const State& reached) const {
  State least = reached;
  int ranks = 0;
  for (const auto& entry : fs::directory_iterator(rank_file_.parent_path())) {
    if (!entry.path().native().ends_with(rank_file_suffix(shard_))) continue;
    const auto state = read_matching(entry.path(), reached);
    if (!state) continue;
    ++ranks;
    if (is_before(*state, least)) least = *state;
  }
  const bool some_have_not_begun = is_launched(shard_) && ranks < shard_.world;
  return some_have_not_begun && is_before(start_, least) ? start_ : least;
}

}  // namespace stoker::cli
