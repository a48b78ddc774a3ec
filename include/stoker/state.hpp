#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/arguments.hpp"
#include "stoker/export.hpp"

namespace stoker {

/// How far one part of a mixture has got.
struct PartState {
  std::string name{};

  /// The samples that all ranks have taken from it since the run began, over all its passes.
  std::int64_t taken = 0;

  // These identify its data, as in `State`. Clear `content` to resume after a change on purpose.
  std::int64_t samples = 0;  ///< In one pass.
  std::string fingerprint{};
  std::string content{};

  void describe(Arguments& argument) {
    argument.required("name", name);
    argument.required("taken", taken);
    argument.required("samples", samples);
    argument.required("fingerprint", fingerprint);
    argument("content", content);
  }

  friend bool operator==(const PartState&, const PartState&) = default;
};

/// A position in the stream of batches, to be saved with a checkpoint. All ranks have the same
/// state after the same step, except for a stream's `snapshots`.
struct STOKER_API State {
  std::int64_t epoch = 0;

  /// The steps already taken in that epoch.
  std::int64_t step = 0;

  /// The samples that all ranks together have taken in that epoch. With `rollover`, -n means that
  /// the epoch begins with n samples carried over from before it.
  std::int64_t position = 0;

  // What decides the order. `Loader::load_state` refuses a state that differs in one of these.
  std::uint64_t seed = 0;
  bool shuffle = false;      ///< Also true with weights.
  std::int64_t samples = 0;  ///< In the whole source.

  /// A hash of the samples' keys and labels. Moving the data to another folder does not change it.
  std::string fingerprint{};

  /// 1 unless blocks are shuffled.
  std::int64_t block = 1;

  // Short descriptions, only to be compared. Each is empty if the pipeline has none.
  std::string subset{};
  std::string weights{};
  std::string batch_tokens{};  ///< This one may differ where `position` is 0.

  /// A hash of the data's other values, its sizes, and excerpts of its bytes. An empty one matches
  /// any data, so clear it to resume after you have changed the data on purpose.
  std::string content{};

  // These are for streams, whose `samples` are 0.
  std::int64_t lanes = 0;
  std::int64_t buffer = 1;  ///< The size of the shuffle buffer.

  /// Where this rank's iterators were shortly before the position. A lane that has no snapshot here
  /// is replayed from the start of the epoch. With Python code this holds pickles, so load only
  /// states that you trust.
  std::string snapshots{};

  /// The blocks that are shuffled together, or 0 if each keeps its order.
  std::int64_t window = 0;

  /// Describes the groups of `BatchShapes`, if any. It may differ where `position` is 0.
  std::string batch_shapes{};

  /// The samples that all ranks have taken from each of those groups. Empty where `position` is 0.
  std::vector<std::int64_t> groups{};

  // These are for a mixture, whose parts identify the data in the place of `samples` and `content`.
  std::int64_t drawn = 0;          ///< The samples taken since the run began, which stages count.
  std::vector<PartState> parts{};  ///< The mixture's, and then any that it had earlier in the run.

  /// The epoch and the position at which those two were counted. If you change `epoch` or
  /// `position`, the mixture goes on as if it had run from here to there.
  std::int64_t drawn_epoch = 0;
  std::int64_t drawn_position = 0;

  /// Joins the states that several ranks had after the same step into one that has the snapshots of
  /// all their lanes. Throws `PipelineError` if they differ in anything else.
  static State merge(std::span<const State> states);

  /// One line of versioned JSON.
  [[nodiscard]] std::string to_json() const;

  /// Writes the JSON to a file atomically: after a crash, the file is the old one or the new one.
  void save(const std::filesystem::path& file) const;

  /// These throw `PipelineError` for anything that is not a state.
  static State from_json(std::string_view text);
  static State from_file(const std::filesystem::path& file);

  friend bool operator==(const State&, const State&) = default;
};

/// A state whose `parts` are worked out only when it is needed, since there may be thousands.
/// It may outlive its batch and its loader.
struct DeferredState {
  State without_parts{};
  std::function<std::vector<PartState>()> parts{};  ///< Null unless the source is a mixture.

  [[nodiscard]] State get() const {
    State state = without_parts;
    if (parts) state.parts = parts();
    return state;
  }
};

}  // namespace stoker
