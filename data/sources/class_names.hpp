#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stoker {

struct Lookalikes {
  std::size_t pairs = 0;

  /// The indices of the first two names that look alike.
  std::size_t first = 0;
  std::size_t second = 0;

  [[nodiscard]] std::string count_in_words() const {
    return std::to_string(pairs) + (pairs == 1 ? " such pair" : " such pairs");
  }
};

/// Finds names that differ only in case, punctuation, width or the accents of Latin letters. The
/// user's locale does not matter.
Lookalikes find_lookalikes(const std::vector<std::string>& classes);

enum class SplitName : std::uint8_t { none, train, validation, test };

/// Looks for a split's name in each word of `name`, as in "seg_train", "val2017" or "testA".
SplitName split_named(std::string_view name);

using ClassNames = std::vector<std::string>;

/// Says how the labels of `classes` differ from those in `trained`, which `training` has, or is
/// empty if they do not. Returns nullopt if the two have no class in common.
std::optional<std::string> compare_labels(std::string_view training, const ClassNames& trained,
                                          const ClassNames& classes);

/// A model must be evaluated with the labels that it was trained on. If `path` is in a validation
/// or test split, this compares its `classes` with those of the training split beside it, and
/// returns how the labels differ, or "". `classes_at` returns none for a path it cannot read.
std::string compare_with_training(
    const std::filesystem::path& path, const ClassNames& classes,
    const std::function<ClassNames(const std::filesystem::path&)>& classes_at,
    const std::function<void()>& alive);

}  // namespace stoker
