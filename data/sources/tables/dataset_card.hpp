#pragma once

// The YAML at the top of a Hugging Face dataset's README.md, which says which files make up each
// configuration and split, and names the classes.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/sources/tables/features.hpp"

namespace stoker {

/// What a card says about one configuration.
struct DatasetCard {
  struct Split {
    std::string name;
    std::vector<std::string> patterns;  ///< They start at `folder`.
  };

  /// `config` may be left out if the card has at most one, or a default. Throws BadData.
  static DatasetCard read(std::string_view readme, const std::optional<std::string>& config);

  /// Inside the dataset's folder. It is empty, or ends with a slash.
  std::string folder;

  /// None if the card leaves that to the files' names.
  std::vector<Split> splits;

  ClassLabels classes;
};

}  // namespace stoker
