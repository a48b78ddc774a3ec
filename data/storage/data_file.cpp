#include "data/storage/data_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <map>

#include "base/system/faults.hpp"
#include "data/storage/cache/cache.hpp"
#include "data/storage/cache/cache_file.hpp"
#include "data/storage/cache/memory_copy.hpp"
#include "data/storage/path_pattern.hpp"
#include "data/storage/remote/remote_folders.hpp"
#include "data/storage/unpacking_file.hpp"

namespace stoker {

namespace {

/// A file that a pattern names. Either it is there, or `absence` says why it is not.
struct NamedFile {
  DataFile file;
  std::string_view absence;
};

NamedFile look_up(const std::string& path, bool is_alone) {
  try {
    return {examine(path), {}};
  } catch (const LastingFault&) {
    const auto kind = kind_of(path);
    if (is_alone || (kind && kind != FolderEntry::Kind::broken_link)) throw;
    return {{.path = path}, kind ? omission::kLinks : omission::kMissing};
  }
}

/// One request lists a thousand objects of a bucket, which saves asking for each.
void list_their_buckets(const std::vector<std::string>& names) {
  constexpr std::size_t kNamesForRequest = 16;
  std::map<std::string, std::size_t> folders;
  for (const std::string& name : names) {
    if (is_url(name)) ++folders[name.substr(0, name.rfind('/') + 1)];
  }
  for (const auto& [folder, count] : folders)
    remember_remote_folder(folder, count / kNamesForRequest);
}

}  // namespace

DataFile examine(const std::string& path) {
  const auto [stamp, excerpt, identity] = version_of(path);
  return {path, stamp, excerpt, {}, stamp.size, identity};
}

std::shared_ptr<const StoredFile> open_data(const DataFile& file) {
  if (file.copy.empty()) return open_file(file.path, {file.stamp, file.excerpt, file.identity});
  if (auto unpacking = open_copy_on_demand(file)) return unpacking;
  // A copy's name depends on its content, so there is no stamp to compare.
  require_own_copy(file);
  return std::make_shared<const CacheFile>(file.copy);
}

void blaming(std::string_view key, const std::string& path, const std::function<void()>& work) {
  const auto message = [&](const std::exception& fault) {
    return fmt::format("source.{}: {}: {}", key, path, fault.what());
  };
  try {
    work();
  } catch (const BadData& fault) {
    forget_cached(path);
    throw PipelineError(message(fault));
  } catch (const LastingFault& fault) {
    throw PipelineError(message(fault));
  } catch (const IoFault& fault) {
    throw ListingFault(message(fault));
  }
}

std::vector<DataFile> find_files(std::string_view key, const Paths& paths, Progress& progress,
                                 Omissions& omissions) {
  const Advance advance = progress.advance();
  std::vector<std::string> names;
  for (const auto& pattern : paths.values) {
    blaming(key, pattern, [&] {
      std::ranges::move(
          expand_pattern(pattern, [&] { advance(0); }, omissions), std::back_inserter(names));
    });
  }
  list_their_buckets(names);
  std::vector<NamedFile> named(names.size());
  in_parallel(names.size(), advance, [&](std::size_t i, const Advance& /*advance*/) {
    blaming(key, names[i], [&] { named[i] = look_up(names[i], names.size() == 1); });
  });

  std::vector<DataFile> files;
  // Finds files that are named twice. The excerpt is for file systems that reuse inode numbers.
  std::map<std::pair<FileIdentity, std::uint64_t>, std::size_t> firsts;
  for (std::size_t i = 0; i < named.size(); ++i) {
    if (const std::string_view absence = named[i].absence; !absence.empty()) {
      const bool link = absence == omission::kLinks;
      omissions.note(absence, names[i] + (link ? " is a link to nowhere" : " is missing"));
      continue;
    }
    const std::size_t first =
        firsts.try_emplace({named[i].file.identity, named[i].file.excerpt}, i).first->second;
    if (first != i && !omissions.repeats(names[first] == names[i]
                                             ? names[i] + " is named twice"
                                             : names[i] + " is the same file as " + names[first])) {
      continue;
    }
    progress.expect(named[i].file.size);
    files.push_back(std::move(named[i].file));
  }
  omissions.stop_if_refused();
  if (files.empty()) throw PipelineError(fmt::format("source.{}: it names no file", key));
  return files;
}

void for_each_file(std::string_view key, std::vector<DataFile>& files, Progress& progress,
                   const std::function<void(std::size_t, const Advance&)>& work) {
  in_parallel(files.size(), progress.advance(), [&](std::size_t i, const Advance& advance) {
    std::uint64_t left = files[i].stamp.size;
    const Advance within_size = [&](std::uint64_t bytes) {
      bytes = std::min(bytes, left);
      left -= bytes;
      advance(bytes);
    };
    blaming(key, files[i].path, [&] { work(i, within_size); });
    advance(left);
  });
}

std::string common_folder(const std::vector<DataFile>& files) {
  std::string_view common = files.front().path;
  for (const DataFile& file : files) {
    common = {common.begin(), std::ranges::mismatch(common, file.path).in1};
  }
  return std::string(common.substr(0, common.rfind('/') + 1));
}

std::string first_of(const Paths& paths) {
  if (paths.values.empty()) return {};
  return paths.values.front().string() + (paths.values.size() > 1 ? " and others" : "");
}

}  // namespace stoker
