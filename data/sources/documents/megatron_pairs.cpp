#include "data/sources/documents/megatron_pairs.hpp"

#include <fmt/core.h>

#include <set>

#include "base/system/faults.hpp"
#include "data/sources/arrays/stored_array.hpp"
#include "data/storage/path_pattern.hpp"
#include "data/storage/zero_runs.hpp"

namespace stoker {
namespace {

constexpr std::size_t kSuffixSize = 4;

std::string without_suffix(const std::string& path) {
  return path.substr(0, path.size() - kSuffixSize);
}

bool has_wildcard(std::string_view path) { return path.find_first_of("*?[") != std::string::npos; }

/// The prefix, or the pattern of prefixes, that a path stands for.
std::string prefixes_named(const std::string& path) {
  if (path.ends_with('/')) return path + "*";
  const bool is_of_file = path.ends_with(".idx") || path.ends_with(".bin");
  // A server may deny a name that is not there, so it is asked about as few as possible.
  const bool is_pattern = has_wildcard(path) || path.find('{') != std::string::npos;
  if (is_url(path) && (is_of_file || is_pattern)) return is_of_file ? without_suffix(path) : path;
  if (kind_of(path + ".idx")) return path;
  if (kind_of(path) == FolderEntry::Kind::folder) return path + "/*";
  return is_of_file ? without_suffix(path) : path;
}

/// A pattern finds pairs by their .idx, which Megatron writes last. So it would pass over the .bin
/// of a run that was interrupted.
void note_lone_bins(const std::string& prefixes, const std::vector<DataFile>& indexes,
                    const Advance& advance, Omissions& omissions) {
  std::vector<std::string> bins;
  try {
    Omissions noted_already({});
    bins = expand_pattern(prefixes + ".bin", [&] { advance(0); }, noted_already);
  } catch (const BadData&) {
    return;  // Nothing matches, and each .idx is reported.
  }
  std::set<std::string> found;
  for (const DataFile& index : indexes) found.insert(without_suffix(index.path));
  for (const std::string& bin : bins) {
    if (found.contains(without_suffix(bin)) || kind_of(without_suffix(bin) + ".idx")) continue;
    omissions.note(omission::kMissing, without_suffix(bin) + ".idx is missing beside its .bin");
  }
}

/// Leaves `bin` without a path if it is missing.
MegatronPair read_pair(const DataFile& index, const Advance& advance) {
  MegatronPair pair{index, {}, {}};
  if (index.size == 0) return pair;
  blaming("path", index.path, [&] {
    pair.header = MegatronHeader::read(index, [&](std::uint64_t /*bytes*/) { advance(0); });
  });
  const std::string path = without_suffix(index.path) + ".bin";
  blaming("path", path, [&] {
    try {
      pair.bin = examine(path);
    } catch (const LastingFault&) {
      if (kind_of(path)) throw;
      return;
    }
    if (pair.bin.size >= pair.header.bin_bytes()) return;
    throw BadData(fmt::format(
        "it has {} bytes, and its .idx gives it {} tokens of {}, which take {} (was it copied "
        "whole, and are the two of one pair?)",
        pair.bin.size, pair.header.tokens, name_of(pair.header.dtype()), pair.header.bin_bytes()));
  });
  return pair;
}

}  // namespace

std::vector<MegatronPair> find_megatron_pairs(const Paths& paths, Progress& progress,
                                              Omissions& omissions) {
  const Advance advance = progress.advance();
  std::vector<std::string> prefixes;
  Paths index_paths;
  for (const auto& path : paths.values) {
    blaming("path", path, [&] { prefixes.push_back(prefixes_named(path)); });
    index_paths.values.emplace_back(prefixes.back() + ".idx");
  }
  const std::vector<DataFile> indexes = find_files("path", index_paths, progress, omissions);
  for (const std::string& pattern : prefixes) {
    if (!has_wildcard(pattern)) continue;
    blaming("path", pattern, [&] { note_lone_bins(pattern, indexes, advance, omissions); });
  }
  std::vector<MegatronPair> found(indexes.size());
  in_parallel(found.size(), advance, [&](std::size_t i, const Advance& working) {
    found[i] = read_pair(indexes[i], working);
  });

  std::vector<MegatronPair> pairs;
  std::vector<StoredRows> stored;
  for (MegatronPair& pair : found) {
    const MegatronHeader& header = pair.header;
    if (header.documents == 0) {
      omissions.note(omission::kEmpty, pair.idx.path + " has no documents");
    } else if (pair.bin.path.empty()) {
      omissions.note(omission::kMissing,
                     without_suffix(pair.idx.path) + ".bin is missing beside its .idx");
    } else {
      note_bytes_after(pair.bin.path, pair.bin.size - header.bin_bytes(), omissions);
      stored.push_back({pair.bin, 0, header.tokens, size_of(header.dtype())});
      pairs.push_back(std::move(pair));
    }
  }
  if (pairs.empty()) throw PipelineError("source.path: " + omissions.first_example());
  look_for_zero_runs("path", stored, RowKind::token, advance, omissions);
  return pairs;
}

}  // namespace stoker
