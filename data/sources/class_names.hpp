#pragma once

#include <string>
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

}  // namespace stoker
