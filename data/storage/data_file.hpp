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

/// What listing knows about one file of a dataset.
struct DataFile {
  /// The user's file.
  std::string path;
  FileStamp stamp{};
  std::uint64_t excerpt = 0;

  /// The path of a file in the cache that is read instead, such as its inflated form; or empty.
  std::string copy{};

  /// The size of the copy if there is one, and otherwise of the user's file.
  std::uint64_t size = 0;

  FileIdentity identity{};
};

/// Opens a file to take its stamp and excerpt. Throws IoFault.
DataFile examine(const std::string& path);

/// Opens the copy, or else the file. This and every read throw IoFault if the data has changed.
std::shared_ptr<const StoredFile> open_data(const DataFile& file);

/// Runs `work`, and rethrows its BadData or IoFault as a PipelineError that names the file and
/// `key`, the source's key that led to it. BadData also removes the file's entries from the cache.
void blaming(std::string_view key, const std::string& path, const std::function<void()>& work);

/// The files that `paths` name, examined. Throws PipelineError, also for files that are missing or
/// named twice, unless `omissions` allows that.
std::vector<DataFile> find_files(std::string_view key, const Paths& paths, Progress& progress,
                                 Omissions& omissions);

/// Runs `work` on every file in parallel, inside `blaming`. Each adds its size to `progress`.
void for_each_file(std::string_view key, std::vector<DataFile>& files, Progress& progress,
                   const std::function<void(std::size_t, const Advance&)>& work);

/// The deepest folder that holds them all, with a slash at the end.
std::string common_folder(const std::vector<DataFile>& files);

/// The first path, to stand for them all in the log.
std::string first_of(const Paths& paths);

}  // namespace stoker
