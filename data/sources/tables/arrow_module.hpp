#pragma once

#include <memory>

#include "data/sources/tables/table_file.hpp"
#include "data/storage/progress.hpp"
#include "data/storage/storage.hpp"

namespace stoker {

/// Loads the module that links Arrow, on the first call. Throws PipelineError, with the remedy.
void load_arrow_module();

/// Calls `advance` on each read, so that must outlive the result. Throws as `TableFile` does.
std::unique_ptr<TableFile> open_table(TableFormat format, std::shared_ptr<const StoredFile> file,
                                      const Advance& advance);

}  // namespace stoker
