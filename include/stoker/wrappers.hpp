#pragma once

// Sources around sources. The inner one may be built in, your own, or another of these.

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/arguments.hpp"

namespace stoker {

/// The samples that a function of your worker program makes of a source's whole samples.
///
/// The source's classes, and the numbers and lengths that weights and token budgets use, are kept
/// if the function leaves them alone in a few trial samples. That is checked in each sample that is
/// loaded. Otherwise all workers find them by calling the function, when the loader is made.
struct Map {
  Description source{};
  Description function{};

  /// The columns to read for the function. Empty means all of them.
  std::vector<std::string> columns{};

  /// Columns whose numbers or lengths the function changes, though perhaps only in rare samples.
  std::vector<std::string> changes{};

  /// The names of the classes, if the function numbers them anew.
  std::vector<std::string> classes{};

  static constexpr std::string_view name = "map";
  void describe(Arguments& argument) {
    argument.required("source", source);
    argument.required("function", function);
    argument("columns", columns);
    argument("changes", changes);
    argument("classes", classes);
  }
};

/// Rows of one length, filled with the documents of a source of sequences. Columns: the packed
/// ones, `position_ids` (int64, from 0 in each document) and `segment_ids` (int32, the documents of
/// a row counted from 1). Both are 0 in the padding, which is at the end of a row.
struct Packed {
  enum class Method : std::uint8_t {
    best_fit,  ///< Keeps documents whole, and cuts only those that are longer than a row.
    split,     ///< Joins the documents, and cuts wherever a row ends.
  };

  Description source{};
  std::int64_t length = 0;

  /// The columns to pack, which have one length in each document. Empty means those that the
  /// pipeline reads, or else all sequences.
  std::vector<std::string> columns{};

  Method method = Method::best_fit;

  /// Decides which documents share a row. The pipeline's own seed has no effect on that.
  std::uint64_t seed = 0;

  /// The value of each column's padding. The default is 0, and for `labels` -100. The first of each
  /// document's `labels` gets this value too, since nothing in its document comes before it.
  std::map<std::string, double> pad{};

  static constexpr std::string_view name = "packed";
  void describe(Arguments& argument) {
    argument.required("source", source);
    argument.required("length", length);
    argument("columns", columns);
    argument("method", method);
    argument("seed", seed);
    argument("pad", pad);
  }
};

inline std::span<const std::string_view> names_of(Packed::Method /*tag*/) {
  static constexpr auto names = std::to_array<std::string_view>({"best_fit", "split"});
  return names;
}

/// Several sources, drawn from in fixed proportions. Each runs through shuffles of its own, on
/// across epochs. Columns: those that all parts have, and `part` (int64), the number in `parts`.
struct Mixture {
  struct Part {
    /// A saved state knows the part by this.
    std::string name{};

    Description source{};

    /// Its share of the samples, relative to the other weights. If no part has one, they are the
    /// parts' sizes.
    std::optional<double> weight{};

    void describe(Arguments& argument) {
      argument.required("name", name);
      argument.required("source", source);
      argument("weight", weight);
    }
  };

  /// The weights from some point of the run on.
  struct Stage {
    /// The samples that come before it, over all ranks and epochs.
    std::int64_t start = 0;

    /// Every part's, by name.
    std::map<std::string, double> weights{};

    void describe(Arguments& argument) {
      argument.required("start", start);
      argument.required("weights", weights);
    }
  };

  std::vector<Part> parts{};

  /// In an epoch. By default, as many as the parts have together.
  std::optional<std::int64_t> samples{};

  std::vector<Stage> stages{};

  /// The classes in label order, for parts whose own differ. Labels are renumbered by name.
  std::vector<std::string> classes{};

  /// With `"classes"`, labels keep their numbers even if the parts' classes differ.
  std::vector<std::string> accept{};

  static constexpr std::string_view name = "mixture";
  void describe(Arguments& argument) {
    argument.required("parts", parts);
    argument("samples", samples);
    argument("stages", stages);
    argument("classes", classes);
    argument("accept", accept);
  }
};

/// The samples of a source for which a function of your worker program is true, in their order and
/// numbered from 0. All workers find them when the loader is made.
struct Filter {
  Description source{};
  Description function{};

  /// The columns to read for the function. Empty means all of them.
  std::vector<std::string> columns{};

  static constexpr std::string_view name = "filter";
  void describe(Arguments& argument) {
    argument.required("source", source);
    argument.required("function", function);
    argument("columns", columns);
  }
};

}  // namespace stoker
