#pragma once

#include <memory>

#include "data/arrow/arrow_input.hpp"

namespace stoker {

// Each reads what describes the whole file. Call them inside `ArrowInput::guard`.

std::unique_ptr<TableFile> open_parquet(const std::shared_ptr<ArrowInput>& input);

/// Arrow's IPC format with a footer, also known as Feather.
std::unique_ptr<TableFile> open_ipc_file(const std::shared_ptr<ArrowInput>& input);

/// Arrow's IPC format without a footer, as Hugging Face writes it.
std::unique_ptr<TableFile> open_ipc_stream(const std::shared_ptr<ArrowInput>& input);

}  // namespace stoker
