#include "data/sources/documents/separated.hpp"

#include <fmt/core.h>

#include <atomic>
#include <utility>

#include "base/system/faults.hpp"
#include "data/sources/arrays/token_files.hpp"
#include "data/sources/documents/document_lengths.hpp"
#include "data/sources/documents/separator_scan.hpp"
#include "data/storage/cache/cache_folder.hpp"
#include "pipeline/pixels/elements.hpp"

namespace stoker {
namespace {

/// Past this, the files' listings are read from the cache again when they are joined.
constexpr std::uint64_t kMostLengthsHeld = 16 << 20;

/// The record of one file.
struct SeparatedFile {
  std::uint64_t offset = 0;
  std::uint64_t tokens_before = 0;
  std::uint64_t is_big_endian = 0;
};

class SeparatedSource final : public Source {
 public:
  SeparatedSource(Tokens spec, const Limits& limits) : Source(limits), spec_(std::move(spec)) {}

  std::vector<std::uint8_t> list(const std::function<void()>& alive) override {
    check_arguments();
    Omissions omissions(spec_.leave_out, spec_.accept);
    const std::vector<RowBlock> blocks = find_blocks(alive, omissions);
    Progress progress(first_of(spec_.path), alive);
    std::vector<DataFile> files;
    for (const RowBlock& block : blocks) progress.expect(files.emplace_back(block.file).stamp.size);
    const ListingKey key = ListingKey::of_source(
        files, kind(), hash_of_allowances(spec_.leave_out, spec_.accept).value());
    std::optional<IndexParts> parts;
    blaming("path", first_of(spec_.path), [&] {
      parts = listings().find(key, progress.advance());
      if (!parts) parts = make_index(key, blocks, progress);
      place_files(files, *parts);
    });
    parts->catalog.root = key.folder;
    omissions.report(parts->catalog);
    progress.finish(parts->samples);
    return parts->pack();
  }

 private:
  using Listing = Spill<std::uint8_t>;

  void check_arguments() const {
    if (spec_.length != 0 || spec_.stride) {
      throw PipelineError(fmt::format(
          "source.{}: with a separator a sample is a whole document; for rows of one length, put "
          "the source inside \"packed\"",
          spec_.stride ? "stride" : "length"));
    }
    if (!is_integer(spec_.dtype)) {
      throw PipelineError(fmt::format("source.separator: it needs a dtype of integers, not {}",
                                      name_of(spec_.dtype)));
    }
    try {
      std::ignore = stored_separator(RowBlock::Form::plain);
    } catch (const BadData& fault) {
      throw PipelineError(fmt::format("source.separator: {}", fault.what()));
    }
  }

  /// Throws BadData if the dtype cannot hold it.
  [[nodiscard]] std::uint64_t stored_separator(RowBlock::Form form) const {
    const std::int64_t separator = spec_.separator.value_or(0);
    std::uint64_t stored = 0;
    const MutableBytes bytes(reinterpret_cast<std::uint8_t*>(&stored), size_of(spec_.dtype));
    cast_elements(DType::int64, bytes_of(std::span(&separator, 1)), spec_.dtype, bytes);
    if (const Value::Convert swap = converter_of(form, bytes.size())) swap(bytes);
    return stored;
  }

  [[nodiscard]] std::string kind() const {
    return fmt::format("documents1-{}-{}", name_of(spec_.dtype), spec_.separator.value_or(0));
  }

  /// The files that have any tokens.
  [[nodiscard]] std::vector<RowBlock> find_blocks(const std::function<void()>& alive,
                                                  Omissions& omissions) const {
    Progress progress(first_of(spec_.path), alive);
    std::vector<RowBlock> blocks = find_token_files(spec_, limits(), progress, omissions);
    for (const RowBlock& block : blocks) {
      if (block.rows == 0) omissions.note(omission::kEmpty, block.file.path + " has no tokens");
    }
    std::erase_if(blocks, [](const RowBlock& block) { return block.rows == 0; });
    if (blocks.empty()) throw PipelineError("source.path: " + omissions.first_example());
    return blocks;
  }

  // A file gets threads of its own if it would otherwise hold up the rest.
  [[nodiscard]] Listing list_file(const RowBlock& block, std::uint64_t all_tokens,
                                  const Advance& advance) const {
    return listings().of_file(block.file, kind(), advance, [&](const Advance& working) {
      return scan_for_separator(block, stored_separator(block.form), block.rows > all_tokens / 8,
                                working);
    });
  }

  // Ranks share the scanning through the cache, and then one of them joins the listings for all.
  [[nodiscard]] IndexParts make_index(const ListingKey& key, const std::vector<RowBlock>& blocks,
                                      Progress& progress) const {
    const bool has_cache = !writable_cache_root().empty();
    const std::uint64_t tokens = rows_in(blocks);
    std::vector<DataFile> files = key.files;
    std::vector<std::optional<Listing>> held(blocks.size());
    std::atomic<std::uint64_t> bytes = 0;
    for_each_file("path", files, progress, [&](std::size_t i, const Advance& advance) {
      Listing listing = list_file(blocks[i], tokens, advance);
      if (bytes.fetch_add(listing.size()) < kMostLengthsHeld || !has_cache) {
        held[i] = std::move(listing);
      }
    });
    const auto join_all = [&](const Advance& advance) {
      const Advance only_alive = [&](std::uint64_t /*bytes*/) { advance(0); };
      return join(key.folder, blocks, only_alive, [&](std::size_t i) {
        std::optional<Listing> listing = std::exchange(held[i], std::nullopt);
        return listing ? std::move(*listing) : list_file(blocks[i], tokens, only_alive);
      });
    };
    if (!listings().would_keep(bytes)) return join_all(progress.advance());
    return listings().keep(key, progress.advance(), [&](const Advance& advance) {
      Listings::Made made{join_all(advance)};
      keep_excerpts(made.parts, files, advance);
      return made;
    });
  }

  /// Appends a file's documents. The tokens after its last separator are one too.
  static void add_documents(Bytes listing, std::uint64_t tokens, Spill<std::int32_t>& lengths) {
    const auto ended = items_of<std::int32_t>(listing);
    for (const std::int32_t length : ended) {
      if (length < 1 || to_size(length) > tokens) throw BadData("its listing is malformed");
      tokens -= to_size(length);
    }
    lengths.append(ended);
    if (tokens > 0) lengths.push_back(document_length(tokens));
  }

  [[nodiscard]] IndexParts join(std::string_view root, const std::vector<RowBlock>& blocks,
                                const Advance& advance,
                                const std::function<Listing(std::size_t)>& listing_of) const {
    IndexBuilder index;
    index.fingerprint().add(kind());
    Spill<std::int32_t> lengths;
    std::vector<SeparatedFile> records;
    std::uint64_t tokens = 0;
    bool has_separator = false;
    for (const RowBlock& block : blocks) {
      blaming("path", block.file.path, [&] {
        const Listing listing = listing_of(records.size());
        has_separator = has_separator || !listing.empty();
        add_documents(listing, block.rows, lengths);
      });
      records.push_back({block.offset, std::exchange(tokens, tokens + block.rows),
                         block.form == RowBlock::Form::big_endian ? 1U : 0U});
      const std::string name = block.file.path.substr(root.size());
      index.begin_group(name + ", document ");
      index.add_numbered(lengths.size() - index.size());
      index.fingerprint().add(name);
      index.content().add(block.rows);
      advance(0);
    }
    index.set_table(documents::kFiles, std::move(records));
    documents::set_lengths(index, std::move(lengths), advance);

    Catalog catalog{{documents::tokens_column(spec_.dtype)}, {}, {}, {}};
    Omissions omissions(spec_.leave_out, spec_.accept);
    if (!has_separator) {
      omissions.suspect(suspicion::kFormat,
                        fmt::format("none of the {} tokens is source.separator ({}), so each file "
                                    "would be one document",
                                    tokens, spec_.separator.value_or(0)));
    }
    omissions.report(catalog);
    return index.parts(catalog);
  }

  Value open(const Index& index, std::int64_t sample, std::size_t /*column*/) override {
    const std::size_t group = index.group(sample);
    const SeparatedFile file = index.items<SeparatedFile>(documents::kFiles)[group];
    const auto [first, count] = documents::range_of(index, sample, file.tokens_before);
    const std::size_t width = size_of(spec_.dtype);
    const auto form = file.is_big_endian != 0 ? RowBlock::Form::big_endian : RowBlock::Form::plain;
    return {files_.open(index, group), file.offset + (first * width), count * width,
            converter_of(form, width)};
  }

  Tokens spec_;
  FileSet files_{[this] { return list_again(); }};
};

}  // namespace

std::unique_ptr<Source> open_separated(const Tokens& spec, const Limits& limits) {
  return std::make_unique<SeparatedSource>(spec, limits);
}

}  // namespace stoker
