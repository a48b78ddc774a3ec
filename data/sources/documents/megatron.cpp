// An .idx is an index already, so listing reads only a few bytes of each, and a worker looks a
// document up when it loads it. Only if the order needs every document's length are the files read
// through, once. The index then finds documents without them.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/system/faults.hpp"
#include "data/sources/documents/document_lengths.hpp"
#include "data/sources/documents/megatron_pairs.hpp"
#include "data/sources/source_kind.hpp"
#include "pipeline/pixels/elements.hpp"

namespace stoker {
namespace {

constexpr std::string_view kSequenceLengths = "sequence_lengths";
constexpr std::string_view kSequenceModes = "sequence_modes";
constexpr std::uint64_t kDocumentsAtOnce = 1 << 16;

/// The record of one pair. In the `FileSet`, all the .bin files come before all the .idx files.
struct IndexedPair {
  MegatronHeader header;
  std::uint64_t tokens_before = 0;
};

/// The narrowest type that holds the tokens of every pair.
DType common_dtype(const std::vector<MegatronPair>& pairs) {
  for (const DType dtype : {DType::uint8, DType::int8, DType::uint16, DType::int16, DType::int32,
                            DType::int64, DType::float32, DType::float64}) {
    const auto fits = [&](const MegatronPair& pair) {
      return holds_all_of(dtype, pair.header.dtype());
    };
    if (std::ranges::all_of(pairs, fits)) return dtype;
  }
  const MegatronPair& first = pairs.front();
  const MegatronPair& other = *std::ranges::find_if(pairs, [&](const MegatronPair& pair) {
    return is_integer(pair.header.dtype()) != is_integer(first.header.dtype());
  });
  throw PipelineError(fmt::format("source.path: {} holds {}, and {} holds {}", first.bin.path,
                                  name_of(first.header.dtype()), other.bin.path,
                                  name_of(other.header.dtype())));
}

bool names_column(const std::vector<std::string>& names, const Column& column) {
  return std::ranges::any_of(
      names, [&](const std::string& name) { return !columns_named({column}, name).empty(); });
}

/// An index with nothing but every document's length, and the marks.
IndexParts read_all_lengths(const std::vector<MegatronPair>& pairs, const Advance& advance) {
  struct Stretch {
    const MegatronPair* pair;
    std::uint64_t first;
    std::uint64_t count;
    std::uint64_t first_sample;
  };
  std::vector<Stretch> stretches;
  std::uint64_t samples = 0;
  for (const MegatronPair& pair : pairs) {
    for (std::uint64_t first = 0; first < pair.header.documents; first += kDocumentsAtOnce) {
      const std::uint64_t count = std::min(kDocumentsAtOnce, pair.header.documents - first);
      stretches.push_back({&pair, first, count, std::exchange(samples, samples + count)});
    }
  }
  Spill<std::int32_t> lengths;
  for (const Stretch& stretch : stretches) {
    lengths.resize(stretch.first_sample + stretch.count);
    advance(0);
  }
  in_parallel(stretches.size(), advance, [&](std::size_t i, const Advance& working) {
    const Stretch& stretch = stretches[i];
    const MegatronPair& pair = *stretch.pair;
    blaming("path", pair.idx.path, [&] {
      MegatronIndex(pair.header, open_data(pair.idx))
          .read_lengths(stretch.first, {&lengths[stretch.first_sample], stretch.count});
    });
    working(pair.idx.size / pair.header.documents * stretch.count);
  });
  IndexBuilder index;
  index.begin_group("");
  index.add_numbered(samples);
  documents::set_lengths(index, std::move(lengths), advance);
  return index.parts({{documents::tokens_column(DType::uint8)}, {}, {}, {}});
}

class MegatronSource final : public Source {
 public:
  MegatronSource(Megatron spec, const Limits& limits) : Source(limits), spec_(std::move(spec)) {}

  std::vector<std::uint8_t> list(const std::function<void()>& alive) override {
    Progress progress(first_of(spec_.path), alive);
    Omissions omissions(spec_.leave_out, spec_.accept);
    const std::vector<MegatronPair> pairs = find_megatron_pairs(spec_.path, progress, omissions);
    std::vector<DataFile> files;
    files.reserve(2 * pairs.size());
    for (const MegatronPair& pair : pairs) files.push_back(pair.bin);
    for (const MegatronPair& pair : pairs) files.push_back(pair.idx);
    Catalog catalog{schema_of(pairs), {}, common_folder(files), {}};
    omissions.report(catalog);

    IndexBuilder index;
    std::vector<IndexedPair> records;
    std::uint64_t tokens = 0;
    for (const MegatronPair& pair : pairs) {
      records.push_back({pair.header, std::exchange(tokens, tokens + pair.header.tokens)});
      const std::string name = pair.bin.path.substr(catalog.root.size());
      index.begin_group(name + ", document ");
      index.add_numbered(pair.header.documents);
      index.fingerprint().add(name);
      index.content().add(pair.header.sequences).add(pair.header.tokens);
    }
    index.set_table(documents::kFiles, std::move(records));
    FileSet::store(files, index);
    IndexParts parts = index.parts(catalog);
    const std::vector<std::string>& ordered_by = column_use().ordered_by;
    if (std::ranges::count(ordered_by, "*") > 0 || names_column(ordered_by, catalog.schema[0])) {
      blaming("path", first_of(spec_.path), [&] { add_lengths(pairs, parts, progress.advance()); });
    }
    progress.finish(parts.samples);
    return parts.pack();
  }

  std::vector<Value> stored_values(const Index& index, std::int64_t sample) override {
    return {stored_tokens(index, sample)};
  }

 private:
  /// The columns about sequences are there only if they are named, so that whatever takes all the
  /// columns of a source gets just the tokens.
  [[nodiscard]] Schema schema_of(const std::vector<MegatronPair>& pairs) const {
    Schema schema = {documents::tokens_column(common_dtype(pairs))};
    const auto offer = [&](std::string_view name, DType dtype) {
      const Column column{std::string(name), Column::Kind::tensor, dtype, schema[0].shape};
      if (names_column(column_use().named, column)) schema.push_back(column);
    };
    offer(kSequenceLengths, DType::int32);
    const auto has_modes = [](const MegatronPair& pair) { return pair.header.has_modes != 0; };
    if (std::ranges::any_of(pairs, has_modes)) offer(kSequenceModes, DType::int8);
    return schema;
  }

  void add_lengths(const std::vector<MegatronPair>& pairs, IndexParts& parts,
                   const Advance& advance) const {
    std::vector<DataFile> indexes;
    std::uint64_t bytes = 0;
    for (const MegatronPair& pair : pairs) bytes += indexes.emplace_back(pair.idx).size;
    std::optional<IndexParts> found;
    if (listings().would_keep(bytes)) {
      const ListingKey key = ListingKey::of_source(std::move(indexes), "megatron1", 0);
      found = listings().find(key, advance);
      if (!found) {
        found = listings().keep(key, advance, [&](const Advance& working) {
          return Listings::Made{read_all_lengths(pairs, working)};
        });
      }
    } else {
      found = read_all_lengths(pairs, advance);
    }
    if (found->samples != parts.samples || found->catalog.schema.size() != 1) refuse_index();
    parts.file = found->file;
    parts.arrays[IndexParts::lengths_of(0)] = found->arrays[IndexParts::lengths_of(0)];
    parts.table(documents::kMarks) = found->table(documents::kMarks);
  }

  static const IndexedPair& pair_of(const Index& index, std::size_t group) {
    return index.items<IndexedPair>(documents::kFiles)[group];
  }

  /// Calls `read` with a sample's .idx, and its number there.
  template <class Read>
  auto from_idx(const Index& index, std::int64_t sample, const Read& read) {
    const std::size_t group = index.group(sample);
    const IndexedPair& pair = pair_of(index, group);
    const auto file = files_.open(index, index.groups() + group);
    try {
      return read(MegatronIndex(pair.header, file), to_size(sample - index.group_start(group)));
    } catch (const IoFault&) {
      rethrow_naming(file->path());
    }
  }

  Value stored_tokens(const Index& index, std::int64_t sample) {
    const auto look_up = [](const MegatronIndex& idx, std::uint64_t document) {
      std::int32_t length = 0;
      const std::uint64_t first = idx.read_lengths(document, {&length, 1});
      return documents::TokenRange{first, to_size(length)};
    };
    const std::size_t group = index.group(sample);
    const IndexedPair& pair = pair_of(index, group);
    const auto [first, count] = index.has_lengths(0)
                                    ? documents::range_of(index, sample, pair.tokens_before)
                                    : from_idx(index, sample, look_up);
    const std::size_t width = size_of(pair.header.dtype());
    return {files_.open(index, group), first * width, count * width};
  }

  bool has(const Index& index, std::int64_t sample, std::size_t column) override {
    return column == 0 || index.catalog().schema[column].name != kSequenceModes ||
           pair_of(index, index.group(sample)).header.has_modes != 0;
  }

  Value open(const Index& index, std::int64_t sample, std::size_t column) override {
    const Column& wanted = index.catalog().schema[column];
    if (column > 0) {
      return from_idx(index, sample, [&](const MegatronIndex& idx, std::uint64_t document) {
        return wanted.name == kSequenceModes ? idx.sequence_modes(document)
                                             : idx.sequence_lengths(document);
      });
    }
    Value stored = stored_tokens(index, sample);
    const DType dtype = pair_of(index, index.group(sample)).header.dtype();
    if (dtype == wanted.dtype) return stored;
    if (widened_sample_ != sample) {
      const std::size_t bytes = stored.size() / size_of(dtype) * size_of(wanted.dtype);
      require_within_limit(bytes);
      const Bytes narrow = stored.read(narrow_);
      widened_ = wide_.take(bytes);
      cast_elements(dtype, narrow, wanted.dtype, widened_);
      widened_sample_ = sample;
    }
    return Value(widened_);
  }

  void hint(const Index& index, std::int64_t sample, std::size_t column) override {
    if (column == 0) stored_tokens(index, sample).prefetch();
  }

  Megatron spec_;
  FileSet files_{[this] { return list_again(); }};

  // The last document that was read from a file of a narrower type than the column's.
  Buffer narrow_;
  Buffer wide_;
  MutableBytes widened_;
  std::int64_t widened_sample_ = -1;
};

}  // namespace

const SourceKind<Megatron> kinds::kMegatron{
    .summary = "The documents in Megatron's `.bin` and `.idx` files.",
    .open = open_as<MegatronSource>,
};

}  // namespace stoker
