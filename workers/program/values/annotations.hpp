#pragma once

// What the values of boxes, keypoints, masks and their labels share.

#include <vector>

#include "workers/program/values/lazy_value.hpp"

namespace stoker {

/// The transform of the picture that a field follows. Throws BadData if it has no known size.
const Transform& transform_of(const Leader& leader);

/// The same for coordinates, which also need the transform to be all that was done to the picture.
const Transform& whole_transform_of(const Leader& leader);

/// Throws BadData if the picture has an EXIF orientation, unless the objects are known to have been
/// drawn on the view that is decoded.
void require_drawn_as_decoded(const Leader& leader, DrawnOn drawn_on);

/// Sets `kept` to the rows that remain of a field's `count`: all of them, unless it follows boxes.
/// Throws BadData unless there is then a row for each box.
void find_kept_rows(const Leader& leader, std::size_t count, std::vector<std::size_t>& kept);

/// Sets `numbers` to a tensor's elements.
void read_floats(LazyValue& input, std::vector<float>& numbers);

}  // namespace stoker
