#include "data/sources/shards/tar_links.hpp"

#include <filesystem>

namespace stoker {
namespace {

constexpr int kMostLinksInRow = 8;

std::string normal_name(const std::filesystem::path& name) { return name.lexically_normal(); }

}  // namespace

TarLinks::TarLinks(ByteReader& reader) {
  TarWalk walk(reader);
  while (const TarMember* const member = walk.next()) {
    members_.insert_or_assign({member->archive, normal_name(member->name)}, *member);
  }
}

std::optional<TarMember> TarLinks::resolve(const TarMember& link) const {
  const TarMember* at = &link;
  for (int step = 0; step < kMostLinksInRow && at->is_link(); ++step) {
    // A hard link names its target from the top of the archive.
    const std::filesystem::path folder =
        at->kind == TarMember::Kind::hard_link ? "" : std::filesystem::path(at->name).parent_path();
    const auto found = members_.find({link.archive, normal_name(folder / at->target)});
    if (found == members_.end()) return std::nullopt;
    at = &found->second;
  }
  if (at->kind != TarMember::Kind::file) return std::nullopt;
  TarMember file = *at;
  file.name = link.name;
  return file;
}

}  // namespace stoker
