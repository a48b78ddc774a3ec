#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "data/storage/omissions.hpp"
#include "data/storage/progress.hpp"
#include "data/storage/storage.hpp"
#include "stoker/arguments.hpp"
#include "stoker/errors.hpp"

namespace stoker {

/// A file of a dataset, while it is listed.
struct DataFile {
  /// The user's file.
  std::string path;
  FileStamp stamp{};
  std::uint64_t excerpt = 0;

  /// A file in the cache that stands in for it, such as its inflated form; or empty.
  std::string copy{};

  /// Of the data, in whichever of the two.
  std::uint64_t size = 0;

  FileIdentity identity{};
};

/// Throws IoFault.
DataFile examine(const std::string& path);

/// Opens the data. This and every read throw IoFault if it is no longer the same.
std::shared_ptr<const StoredFile> open_data(const DataFile& file);

/// Runs `work`, and turns its BadData or IoFault into a PipelineError that names the file.
/// `key` is the file's key in the source. A file with bad data leaves nothing in the cache.
void blaming(std::string_view key, const std::string& path, const std::function<void()>& work);

/// The files that `paths` name, examined. Throws PipelineError, also for files that are missing or
/// named twice, unless `omissions` allows that.
std::vector<DataFile> find_files(std::string_view key, const Paths& paths, Progress& progress,
                                 Omissions& omissions);

/// Runs `work` on every file, in parallel and `blaming` it. Each counts for its size in `progress`.
void for_each_file(std::string_view key, std::vector<DataFile>& files, Progress& progress,
                   const std::function<void(std::size_t, const Advance&)>& work);

/// The deepest folder that holds them all, with a slash at the end.
std::string common_folder(const std::vector<DataFile>& files);

/// The first path, to stand for them all in the log.
std::string first_of(const Paths& paths);

}  // namespace stoker
