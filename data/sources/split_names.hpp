#pragma once

// Recognises the training, validation and test splits of a dataset by their names.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace stoker {

enum class SplitName : std::uint8_t { none, train, validation, test };

/// By any word of the name, as in "seg_train", "val2017" or "testA".
SplitName split_named(std::string_view name);

using ClassNames = std::vector<std::string>;

/// A model is evaluated with the labels that it was trained on. So if `path` belongs to a
/// validation or test split, this compares its `classes` with those of the training split beside
/// it, which `classes_at` reads (none, if it cannot). Returns how the labels differ, or "" if they
/// do not.
std::string compare_with_training(
    const std::filesystem::path& path, const ClassNames& classes,
    const std::function<ClassNames(const std::filesystem::path&)>& classes_at,
    const std::function<void()>& alive);

}  // namespace stoker
