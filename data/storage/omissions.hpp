#pragma once

// What keeps a loader from being made unless the user says that it is meant: what a source would
// leave out, which `leave_out` allows, and what it would read but looks wrong, which `accept` does.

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

constexpr std::string_view kDuplicates = omission::kDuplicates;
constexpr std::string_view kFormat = "format";
constexpr std::string_view kPairing = "pairing";
constexpr std::string_view kZeros = "zeros";

}  // namespace suspicion

/// For one thread.
class Omissions {
 public:
  /// Throws PipelineError for a word that it does not know.
  explicit Omissions(const std::vector<std::string>& leave_out,
                     std::vector<std::string> accept = {});

  /// A suffix is in lower case.
  [[nodiscard]] bool allows(std::string_view kind) const { return allowed_.contains(kind); }

  /// Counts `count` more of a kind. `example` is a clause that names the first of them and what is
  /// wrong with it, as in "train/bee is a link to nowhere". Only a kind's first is kept.
  void note(std::string_view kind, std::string_view example, std::uint64_t count = 1);

  [[nodiscard]] bool accepts(std::string_view kind) const;

  /// As `note`, for what looks wrong. Unlike `note`, it does nothing if the kind is accepted.
  void suspect(std::string_view kind, std::string_view example, std::uint64_t count = 1);

  /// For something that has been read already. Returns whether to read it again, which is so only
  /// if that is accepted.
  bool repeats(std::string_view example);

  /// Throws the refusals so far as a PipelineError, where going on would take long or be futile.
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
