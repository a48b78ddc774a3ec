#pragma once

// A PNG's way from the worker through the GPU's stages, all on the CPU.

#include <optional>
#include <vector>

#include "base/tensor/buffer.hpp"
#include "pipeline/pixels/png_stream.hpp"

namespace test {

/// Nothing if the file is not for the GPU. Throws BadData if it cannot be opened.
std::optional<std::vector<std::uint8_t>> pack_png(stoker::Bytes file, stoker::Rect window);

stoker::PngFrame png_frame_of(stoker::Bytes packed);

/// The RGB pixels of the frame's window, row by row; nothing if the stages reject the stream.
std::optional<std::vector<std::uint8_t>> rgb_by_stages(stoker::Bytes packed);

}  // namespace test
