#pragma once

#include <map>
#include <optional>
#include <string>

#include "data/sources/shards/tar.hpp"

namespace stoker {

/// Finds the data that a link in a tar file stands for.
class TarLinks {
 public:
  /// Walks the file, and keeps the name of every member. Throws BadData.
  explicit TarLinks(ByteReader& reader);

  /// Returns the link's target under the link's name, or nullopt if its archive has no such file.
  [[nodiscard]] std::optional<TarMember> resolve(const TarMember& link) const;

 private:
  /// By archive and name.
  std::map<std::pair<std::uint64_t, std::string>, TarMember> members_;
};

}  // namespace stoker
