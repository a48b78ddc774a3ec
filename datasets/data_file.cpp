#include "datasets/data_file.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/faults.hpp"
#include "datasets/path_pattern.hpp"
#include "stoker/errors.hpp"

namespace stoker {

DataFile examine(const std::string& path) {
  const StoredFile file(path);
  return {path, file.stamp(), {}, file.size()};
}

std::shared_ptr<const StoredFile> open_data(const DataFile& file) {
  // A copy's name says what it holds, so any file of that name will do.
  if (!file.copy.empty()) return std::make_shared<const StoredFile>(file.copy);
  auto opened = std::make_shared<const StoredFile>(file.path);
  if (opened->size() != file.stamp.size || opened->stamp().modified != file.stamp.modified) {
    throw IoFault("the file has changed since the loader was made (make a new one to read it)");
  }
  return opened;
}

void blaming(std::string_view key, const std::string& path, const std::function<void()>& work) {
  try {
    work();
  } catch (const BadData& fault) {
    throw PipelineError(fmt::format("source.{}: {}: {}", key, path, fault.what()));
  } catch (const IoFault& fault) {
    throw PipelineError(fmt::format("source.{}: {}: {}", key, path, fault.what()));
  }
}

std::vector<DataFile> find_files(std::string_view key, const Paths& paths, Progress& progress) {
  const Advance advance = progress.advance();
  std::vector<DataFile> files;
  for (const auto& pattern : paths.values) {
    blaming(key, pattern, [&] {
      for (std::string& path : expand_pattern(pattern, [&] { advance(0); })) {
        files.emplace_back().path = std::move(path);
      }
    });
  }
  if (files.empty()) throw PipelineError(fmt::format("source.{}: it names no file", key));
  in_parallel(files.size(), advance, [&](std::size_t i, const Advance& /*advance*/) {
    blaming(key, files[i].path, [&] { files[i] = examine(files[i].path); });
  });
  for (const DataFile& file : files) progress.expect(file.size);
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
