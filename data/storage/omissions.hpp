#pragma once

// Collects problems that listing finds. Each stops the loader from being made, unless the user has
// allowed its kind: in `leave_out` for data that would be skipped, or in `accept` for data that
// would be read but looks wrong.

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/index/index.hpp"

namespace stoker {

/// The words that `leave_out` takes. It also takes the suffixes of files, such as ".heic".
namespace omission {

constexpr std::string_view kComments = "comments";
constexpr std::string_view kDuplicates = "duplicates";
constexpr std::string_view kEmpty = "empty";
constexpr std::string_view kLinks = "links";
constexpr std::string_view kLooseFiles = "loose_files";
constexpr std::string_view kMissing = "missing";
constexpr std::string_view kTrailing = "trailing";
constexpr std::string_view kUnlisted = "unlisted";
constexpr std::string_view kUnreadable = "unreadable";

}  // namespace omission

/// The words that `accept` takes.
namespace suspicion {

constexpr std::string_view kCopies = "copies";
constexpr std::string_view kDuplicates = omission::kDuplicates;
constexpr std::string_view kFormat = "format";
constexpr std::string_view kPairing = "pairing";
constexpr std::string_view kResized = "resized";
constexpr std::string_view kZeros = "zeros";

}  // namespace suspicion

/// It is not thread-safe.
class Omissions {
 public:
  /// Throws PipelineError for a word that it does not know.
  explicit Omissions(const std::vector<std::string>& leave_out,
                     std::vector<std::string> accept = {});

  /// Whether `leave_out` has this kind, or this suffix, which must be in lower case.
  [[nodiscard]] bool allows(std::string_view kind) const { return allowed_.contains(kind); }

  /// Records `count` things that are left out. `example` names the first and what is wrong with it,
  /// as in "train/bee is a link to nowhere". Only the first example of each kind is kept.
  void note(std::string_view kind, std::string_view example, std::uint64_t count = 1);

  [[nodiscard]] bool accepts(std::string_view kind) const;

  /// Records data that looks wrong, as `note` does. It does nothing if `accept` has the kind.
  void suspect(std::string_view kind, std::string_view example, std::uint64_t count = 1);

  /// Call this for a duplicate. Returns true if `accept` says to read it again, and otherwise notes
  /// it as left out.
  bool repeats(std::string_view example);

  /// Throws the refusals so far as a PipelineError. Call it before slow work that they make futile.
  void stop_if_refused() const;

  /// Adds a line for each kind found: to the catalog's notes if it is allowed, and else to its
  /// refusals.
  void report(Catalog& catalog) const;

  /// The first example noted, to explain a source with no samples. Empty if there is none.
  [[nodiscard]] const std::string& first_example() const { return first_example_; }

 private:
  struct Found {
    std::string example;
    std::uint64_t count = 0;
  };

  std::set<std::string, std::less<>> allowed_;
  std::map<std::string, Found, std::less<>> found_;
  std::vector<std::string> accepted_;
  std::map<std::string_view, Found> suspected_;
  std::string first_example_;
};

}  // namespace stoker
