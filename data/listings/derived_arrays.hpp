#pragma once

// Arrays that any process can work out from an index, such as the plan of a packing. One process on
// a machine makes them, and the others map them from the cache. If they are lost or damaged there,
// whoever finds that out makes them again.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "data/storage/progress.hpp"
#include "pipeline/index/index_array.hpp"
#include "pipeline/index/index_parts.hpp"

namespace stoker {

class DerivedArrays {
 public:
  /// Must give the same bytes whenever it is called for one key.
  using Make = std::function<std::vector<IndexPart>(const Advance&)>;

  /// A new version of a subject replaces the earlier ones that nobody has open.
  struct Key {
    std::uint64_t subject = 0;
    std::uint64_t version = 0;
  };

  /// Finds or makes the arrays, and returns what the constructor needs. That holds the arrays
  /// themselves if there is no key, or if the cache cannot be written.
  static std::vector<std::uint8_t> keep(std::optional<Key> key, const Advance& advance,
                                        const Make& make);

  /// `kept` must outlive this. Throws IoFault.
  DerivedArrays(Bytes kept, Make make, const std::function<void()>& alive);

  [[nodiscard]] const IndexBytes& operator[](std::size_t array) const { return arrays_.at(array); }

 private:
  std::shared_ptr<const IndexFile> file_;
  std::vector<IndexBytes> arrays_;
};

}  // namespace stoker
