#include "data/listings/listings.hpp"

#include <fmt/core.h>

#include <map>

#include "base/math/random.hpp"
#include "base/system/faults.hpp"
#include "base/system/log.hpp"
#include "data/listings/mapped_index.hpp"
#include "data/listings/stored_listing.hpp"
#include "data/storage/cache/cache_folder.hpp"
#include "data/storage/file_set.hpp"

namespace stoker {
namespace {

using SlotForm = IndexSlot::Form;

/// A stored index up to this size is copied to the cache at once, and a larger one as it is used.
constexpr std::uint64_t kMostCopiedAtOnce = std::uint64_t{128} << 20;

/// An index that cannot be reused is shared only from this size, since each leaves a file behind.
constexpr std::uint64_t kLeastSharedBytes = std::uint64_t{16} << 20;

constexpr std::uint64_t kArraysAtOnce = std::uint64_t{8} << 20;

/// An index as it goes into a listing file.
struct LaidOut {
  /// The arrays of `whole` must outlive this. Those with no more than an item for each group stay
  /// where they are.
  explicit LaidOut(IndexParts whole) : parts(std::move(whole)) {
    for (IndexPart& part : parts.arrays) {
      if (part.bytes.size() <= std::max<std::size_t>(4096, 8 * parts.groups.size())) continue;
      arrays.push_back(part.bytes);
      part = {.home = IndexPart::Home::file, .at = bytes, .size = part.bytes.size()};
      bytes += round_up(part.size, 8);
    }
  }

  IndexParts parts;
  std::vector<Bytes> arrays;
  std::uint64_t bytes = 0;
};

/// Reads the arrays where they are, before any file is written.
class UnwrittenIndex final : public IndexFile {
 public:
  explicit UnwrittenIndex(const LaidOut& laid) : size_(laid.bytes) {
    for (std::uint64_t at = 0; const Bytes array : laid.arrays) {
      arrays_[std::exchange(at, at + round_up(array.size(), 8))] = array;
    }
  }

  [[nodiscard]] std::uint64_t size() const override { return size_; }
  [[nodiscard]] Bytes read(std::uint64_t offset, std::uint64_t size) const override {
    const auto& [at, array] = *std::prev(arrays_.upper_bound(offset));
    return array.subspan(offset - at, size);
  }

 private:
  std::uint64_t size_;
  std::map<std::uint64_t, Bytes> arrays_;
};

/// Throws BadData.
IndexParts parts_in(Bytes summary, const ListingFile& file) {
  try {
    const auto copy =
        std::make_shared<const std::vector<std::uint8_t>>(summary.begin(), summary.end());
    Unpacker in(*copy);
    IndexParts parts = IndexParts::unpack(in);
    for (IndexPart& part : parts.arrays) part.owner = copy;
    if (parts.is_sound(file.arrays_size())) return parts;
  } catch (const std::out_of_range&) {  // NOLINT(bugprone-empty-catch): it is refused below
  }
  throw BadData("it is malformed");
}

/// Throws BadData.
void read_all_arrays(const ListingFile& file, const Advance& advance, const Sink& sink) {
  Buffer buffer;
  for (std::uint64_t at = 0; at < file.arrays_size(); at += kArraysAtOnce) {
    const MutableBytes piece = buffer.take(std::min(kArraysAtOnce, file.arrays_size() - at));
    file.read_arrays(at, piece);
    sink(piece);
    advance(0);
  }
}

Spill<std::uint8_t> arrays_in(const ListingFile& file, const Advance& advance) {
  Spill<std::uint8_t> arrays;
  read_all_arrays(file, advance, [&](Bytes piece) { arrays.append(piece); });
  return arrays;
}

/// Makes an index that needs no file. Throws BadData.
IndexParts loaded(Bytes summary, const ListingFile& file, const Advance& advance) {
  IndexParts parts = parts_in(summary, file);
  const IndexPart all = IndexPart::of(arrays_in(file, advance));
  for (IndexPart& part : parts.arrays) {
    if (part.home == IndexPart::Home::file)
      part = {all.bytes.subspan(part.at, part.size), all.owner};
  }
  return parts;
}

Descriptor open_spill_file() {
  try {
    return cache_scratch_file();
  } catch (const CacheFault&) {
    return {};
  }
}

void warn_of_cache(const CacheFault& fault) {
  static std::atomic_flag warned;
  if (warned.test_and_set()) return;
  log::warn(fmt::format("each rank holds an index of its own, since {}", fault.what()));
}

}  // namespace

Listings::Listings() { spill_to(open_spill_file); }

void Listings::warn_unused(const ListingKey& key, std::string_view problem) const {
  if (settings_.writer != nullptr || warned_.test_and_set()) return;
  log::warn(fmt::format("the listing {} is not used: {}", key.stored_path(), problem));
}

Spill<std::uint8_t> Listings::of_file(const DataFile& file, std::string_view kind,
                                      const Advance& advance, const MakeListing& make) const {
  const ListingKey key = ListingKey::of_file(file, kind);
  const auto read_stored = [&](bool accepts_copies,
                               const Advance& working) -> std::optional<Spill<std::uint8_t>> {
    try {
      const auto stored = StoredListing::find(key, accepts_copies, working);
      if (stored) return arrays_in(stored->file, working);
    } catch (const BadData& fault) {
      warn_unused(key, fault.what());
    }
    return std::nullopt;
  };
  ListingWriter* const writer = settings_.writer;
  if (writer != nullptr) writer->require_place(key.folder);
  if (auto stored = writer == nullptr ? std::nullopt : read_stored(false, advance)) {
    writer->keep(key);
    return std::move(*stored);
  }
  // What was taken on trust must not serve a pipeline that does not accept copies.
  const std::string cached_kind = std::string(kind) + (settings_.accepts_copies ? "-copy" : "");
  Spill<std::uint8_t> listing =
      cached_spill(file, cached_kind, advance, [&](const Advance& working) {
        auto stored = read_stored(settings_.accepts_copies, working);
        return stored ? std::move(*stored) : make(working);
      });
  if (writer != nullptr) writer->write(key, {}, ListingArrays({listing}, advance), advance);
  return listing;
}

IndexSlot Listings::slot_for(const ListingKey& key) const {
  Hash subject = Hash().add(real_path(key.files.front().path)).add(key.name);
  return {subject.add(settings_.accepts_copies ? 1U : 0U).value(), key.version(),
          settings_.damaged.value_or(FileIdentity())};
}

IndexParts Listings::mapped(IndexParts parts, const CachedIndex& entry, std::string stored) const {
  parts.file = IndexLocation{entry.path, std::move(stored), entry.file.id(),
                             entry.file.arrays_size(), settings_.recipe()}
                   .pack();
  return parts;
}

std::optional<IndexParts> Listings::find_cached(const IndexSlot& slot, const ListingKey& key,
                                                const Advance& advance) const {
  try {
    if (const auto whole = slot.find(SlotForm::whole)) {
      const ListingFile& file = whole->file;
      if (!settings_.may_map || file.arrays_size() < kLeastKeptBytes) {
        return loaded(file.directory(), file, advance);
      }
      return mapped(parts_in(file.directory(), file), *whole, "");
    }
    if (!settings_.may_map || settings_.damaged) return std::nullopt;
    if (const auto partial = slot.find(SlotForm::partial)) {
      const ListingFile& file = partial->file;
      return mapped(parts_in(file.directory(), file), *partial, key.stored_path());
    }
  } catch (const BadData&) {  // NOLINT(bugprone-empty-catch): it is made again
  }
  return std::nullopt;
}

std::optional<IndexParts> Listings::find(const ListingKey& key, const Advance& advance) const {
  if (settings_.writer != nullptr) {
    settings_.writer->require_place(key.folder);
    return std::nullopt;
  }
  const IndexSlot slot = slot_for(key);
  if (auto cached = find_cached(slot, key, advance)) return cached;
  if (settings_.damaged) return std::nullopt;
  try {
    const auto stored = StoredListing::find(key, settings_.accepts_copies, advance);
    return stored ? adopt(*stored, slot, key, advance) : std::nullopt;
  } catch (const BadData& fault) {
    warn_unused(key, fault.what());
    return std::nullopt;
  }
}

// A stored listing is never mapped itself. It may be in a bucket, or be replaced while it is in
// use.
std::optional<IndexParts> Listings::adopt(const StoredListing& stored, const IndexSlot& slot,
                                          const ListingKey& key, const Advance& advance) const {
  const ListingFile& file = stored.file;
  if (!settings_.may_map || file.arrays_size() < kLeastKeptBytes) {
    return loaded(stored.summary, file, advance);
  }
  std::optional<IndexParts> result;
  try {
    slot.locked(advance, [&](const IndexSlot::Write& write, const Advance& working) {
      result = find_cached(slot, key, working);
      if (result) return;
      IndexParts parts = parts_in(stored.summary, file);
      const bool is_whole = file.arrays_size() <= kMostCopiedAtOnce;
      const CachedIndex entry =
          write(is_whole ? SlotForm::whole : SlotForm::partial, [&](const Sink& sink) {
            sink(file.front_with(stored.summary));
            if (is_whole) read_all_arrays(file, working, sink);
          });
      result = mapped(std::move(parts), entry, is_whole ? "" : key.stored_path());
    });
  } catch (const CacheFault& fault) {
    warn_of_cache(fault);
    result = loaded(stored.summary, file, advance);
  }
  return result;
}

IndexParts Listings::keep(const ListingKey& key, const Advance& advance,
                          const MakeIndex& make) const {
  for (const DataFile& file : key.files) wait_for_next_tick(file.stamp, advance);
  std::optional<Made> made;
  const auto is_kept = [&] {
    return made->is_reusable && !made->has_secrets && made->parts.catalog.refusals.empty();
  };
  if (settings_.writer != nullptr) {
    made = make(advance);
    if (made->has_secrets) log::warn("the index is not stored, since it holds the secrets of URLs");
    const LaidOut laid(made->parts);
    if (!is_kept()) return std::move(made->parts);
    settings_.writer->write(key, laid.parts.pack(), ListingArrays(laid.arrays, advance), advance);
    return laid.parts;
  }

  const IndexSlot slot = slot_for(key);
  std::optional<IndexParts> result;
  try {
    slot.locked(advance, [&](const IndexSlot::Write& write, const Advance& working) {
      result = find_cached(slot, key, working);
      if (result) return;
      if (!made) made = make(working);
      if (!is_kept()) return;
      LaidOut laid(made->parts);
      const ListingArrays arrays(laid.arrays, working);
      const CachedIndex entry =
          write(SlotForm::whole, [&](const Sink& sink) { arrays.write(laid.parts.pack(), sink); });
      if (settings_.may_map && laid.bytes >= kLeastKeptBytes) {
        result = mapped(std::move(laid.parts), entry, "");
      }
    });
  } catch (const CacheFault& fault) {
    warn_of_cache(fault);
    if (!made) made = make(advance);
  }
  if (result) return std::move(*result);
  if (is_kept() || made->has_secrets) return std::move(made->parts);
  return share(std::move(made->parts), advance);
}

IndexParts Listings::share(IndexParts parts, const Advance& advance) const {
  LaidOut laid(parts);
  if (!settings_.may_map || settings_.writer != nullptr || laid.bytes < kLeastSharedBytes) {
    return parts;
  }
  const ListingArrays arrays(laid.arrays, advance);
  const IndexSlot slot(arrays.id(), 0, settings_.damaged.value_or(FileIdentity()));
  try {
    std::optional<CachedIndex> entry;
    slot.locked(advance, [&](const IndexSlot::Write& write, const Advance& /*working*/) {
      entry = slot.find(SlotForm::whole);
      if (!entry) entry = write(SlotForm::whole, [&](const Sink& sink) { arrays.write({}, sink); });
    });
    return mapped(std::move(laid.parts), *entry, "");
  } catch (const CacheFault& fault) {
    warn_of_cache(fault);
    return parts;
  }
}

Hash hash_of_allowances(std::vector<std::string> leave_out, std::vector<std::string> accept) {
  std::erase(accept, suspicion::kCopies);
  Hash hash;
  for (std::vector<std::string>* const words : {&leave_out, &accept}) {
    std::ranges::sort(*words);
    hash.add(words->size());
    for (const std::string& word : *words) hash.add(word);
  }
  return hash;
}

void place_files(const std::vector<DataFile>& files, IndexParts& parts) {
  if (parts.groups.size() != files.size()) refuse_index();
  IndexBuilder builder;
  FileSet::store(files, builder);
  IndexParts own = builder.parts({});
  parts.digests.versions = own.digests.versions;
  for (std::size_t table = 0; table < FileSet::kTables; ++table)
    parts.table(table) = own.table(table);
}

void with_index_of(const IndexParts& parts,
                   const std::function<void(Bytes, const OpenIndexFile&)>& use) {
  LaidOut laid(parts);
  laid.parts.file = {0};
  use(laid.parts.pack(),
      [&](Bytes /*description*/) { return std::make_shared<const UnwrittenIndex>(laid); });
}

}  // namespace stoker
