#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "stoker/export.hpp"
#include "stoker/pipeline.hpp"

namespace stoker {

struct StoredListings {
  std::int64_t samples = 0;

  /// The deepest folder or URL that holds all the data. Empty if the source has no listing to
  /// store.
  std::string data_folder{};

  std::vector<std::filesystem::path> written{};

  /// The listings that were beside the data already, and up to date.
  std::size_t kept = 0;
};

/// Lists a pipeline's source in this process, and stores what it finds in a folder `.stoker` beside
/// the data. Loaders on any machine then start without scanning it. With `output`, the listings go
/// there instead, laid out as they are to be copied into `data_folder`.
///
/// Throws `PipelineError` where a loader would, and `Error` if it cannot write. `interrupt` is
/// polled meanwhile, and true ends the work with `Interrupted`.
STOKER_API StoredListings store_listings(const Pipeline& pipeline,
                                         const std::optional<std::filesystem::path>& output = {},
                                         const std::function<bool()>& interrupt = {});

}  // namespace stoker
