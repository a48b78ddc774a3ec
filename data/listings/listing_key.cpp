// A file is taken to be the one that was listed in these cases:
//
// - An object has the same size and ETag.
// - A local file has the same size, modification time and change time.
// - Both the file and the listing are copies, and the file has the same size, modification time
//   and excerpts, as after `cp -a`. No copy keeps the change time.
// - The pipeline accepts copies, and the file has the same size and excerpts.

#include "data/listings/listing_key.hpp"

#include <fmt/core.h>

#include <array>

#include "base/math/random.hpp"
#include "data/storage/checksum.hpp"

namespace stoker {
namespace {

struct ListedVersion {
  std::uint64_t size;
  std::int64_t modified;
  std::int64_t changed;
  std::uint64_t tag;
  std::uint64_t inode;
  std::uint64_t excerpts;
};

/// A digest of 4 KiB from each end of the file and from two places between. Unlike
/// `DataFile::excerpt`, it is the same on a disk and in a bucket.
std::uint64_t excerpts_of(const DataFile& file) {
  constexpr std::uint64_t kParts = 4;
  const auto opened = open_data({file.path, file.stamp, file.excerpt, {}, 0, file.identity});
  std::array<std::uint8_t, 4096> room{};
  const MutableBytes part = std::span(room).first(std::min(room.size(), file.stamp.size));
  Hash digest;
  for (std::uint64_t i = 0; i < kParts && !part.empty(); ++i) {
    opened->read((file.stamp.size - part.size()) * i / (kParts - 1), part);
    digest.add(checksum(part));
  }
  return digest.value();
}

enum class Sameness : std::uint8_t { same, differs, may_be_copy };

Sameness compare_version(const ListedVersion& then, const DataFile& file, bool is_original_listing,
                         bool accepts_copies) {
  const FileStamp& now = file.stamp;
  if (now.size != then.size) return Sameness::differs;
  const bool has_same_date = now.modified == then.modified && now.tag == then.tag;
  if (has_same_date && now.changed == then.changed) return Sameness::same;
  const bool was_copied = !is_original_listing && file.identity.inode != then.inode;
  if (!accepts_copies && !(has_same_date && was_copied)) return Sameness::may_be_copy;
  return excerpts_of(file) == then.excerpts ? Sameness::same : Sameness::differs;
}

std::vector<std::string> names_in_folder(const ListingKey& key) {
  std::vector<std::string> names;
  names.reserve(key.files.size());
  for (const DataFile& file : key.files) names.push_back(file.path.substr(key.folder.size()));
  return names;
}

}  // namespace

ListingKey ListingKey::of_file(const DataFile& file, std::string_view kind) {
  ListingKey key{common_folder({file}), {}, {file}};
  key.name = fmt::format("{}.{}", file.path.substr(key.folder.size()), kind);
  return key;
}

ListingKey ListingKey::of_source(std::vector<DataFile> files, std::string_view kind,
                                 std::uint64_t options) {
  ListingKey key{common_folder(files), {}, std::move(files)};
  Hash hash = Hash().add(options);
  for (const std::string& name : names_in_folder(key)) hash.add(name);
  key.name = fmt::format("{}-{:016x}.index", kind, hash.value());
  return key;
}

std::uint64_t ListingKey::version() const {
  Hash hash;
  for (const DataFile& file : files) {
    hash.add(file.stamp.size).add(to_size(file.stamp.modified)).add(to_size(file.stamp.changed));
    hash.add(file.stamp.tag).add(file.excerpt);
  }
  return hash.value();
}

void pack_origin(const ListingKey& key, std::uint64_t inode, Packer& out, const Advance& advance) {
  std::vector<ListedVersion> versions(key.files.size());
  in_parallel(versions.size(), advance, [&](std::size_t i, const Advance& /*advance*/) {
    const DataFile& file = key.files[i];
    const FileStamp& stamp = file.stamp;
    versions[i] = {stamp.size, stamp.modified,      stamp.changed,
                   stamp.tag,  file.identity.inode, excerpts_of(file)};
  });
  out.array(key.name);
  out.number(inode);
  out.texts(names_in_folder(key));
  out.array(versions);
}

std::string compare_origin(const ListingKey& key, std::uint64_t inode, bool accepts_copies,
                           Unpacker& in, const Advance& advance) {
  const std::string_view name = in.text();
  const bool is_original = in.number() == inode;
  const std::vector<std::string> names = in.texts();
  const auto versions = in.array<ListedVersion>();
  if (name != key.name || names != names_in_folder(key) || versions.size() != names.size()) {
    return "it is of other files";
  }
  std::vector<Sameness> found(names.size());
  in_parallel(found.size(), advance, [&](std::size_t i, const Advance& /*advance*/) {
    found[i] = compare_version(versions[i], key.files[i], is_original, accepts_copies);
  });
  const auto first = [&](Sameness kind) {
    return to_size(std::ranges::find(found, kind) - found.begin());
  };
  if (const std::size_t at = first(Sameness::differs); at < names.size()) {
    return fmt::format("{} has changed (run stoker index again)", names[at]);
  }
  const std::size_t at = first(Sameness::may_be_copy);
  if (at == names.size()) return {};
  return fmt::format(
      R"({} has other dates or another ETag (run stoker index again, or if the data is an exact )"
      R"(copy of what was indexed, add "copies" to source.accept))",
      names[at]);
}

}  // namespace stoker
