// Resuming from a saved state should fail if the data's bytes have changed, but reading all of them
// would take too long. So a listing ends by hashing small excerpts of a fixed number of samples.

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/system/clock.hpp"
#include "base/system/faults.hpp"
#include "base/text/url.hpp"
#include "data/listings/open_index.hpp"
#include "data/sources/few_excerpts.hpp"
#include "data/sources/source.hpp"
#include "data/storage/checksum.hpp"
#include "data/storage/progress.hpp"

namespace stoker {
namespace {

// States hold the digest, so these must never change.
constexpr std::int64_t kExcerptedSamples = 1024;
constexpr std::int64_t kExcerptsInRun = 64;
constexpr std::int64_t kFewExcerptedSamples = 16;
constexpr std::size_t kExcerptBytes = 4096;

void prefetch_excerpts(Source& source, const Index& index, std::int64_t sample) try {
  for (const Value& value : source.stored_values(index, sample))
    value.middle(kExcerptBytes).prefetch();
} catch (const BadData&) {  // NOLINT(bugprone-empty-catch): the read meets it again
} catch (const IoFault&) {  // NOLINT(bugprone-empty-catch)
}

struct Excerpts {
  std::int64_t listed = 0;
  Hash digest{};
  std::int64_t last_written = 0;

  void add(Source& source, const Index& index, std::int64_t sample, Buffer& buffer) {
    try {
      for (const Value& value : source.stored_values(index, sample)) {
        digest.add(value.size()).add(checksum(value.middle(kExcerptBytes).read(buffer)));
        last_written = std::max(last_written, value.written(listed));
      }
    } catch (const BadData&) {       // NOLINT(bugprone-empty-catch): loading the sample reports it
    } catch (const LastingFault&) {  // NOLINT(bugprone-empty-catch)
    }
  }
};

/// Reads one run, from `first` on, of `count` evenly spread samples.
Excerpts read_excerpts(const SourceSpec& spec, const Index& index, std::int64_t listed,
                       std::int64_t count, std::int64_t first, const Advance& advance) {
  // The first and the last sample are among them. An index has fewer than 2^53 samples.
  const auto sample_at = [&](std::int64_t i) {
    return i * (index.size() - 1) / std::max<std::int64_t>(count - 1, 1);
  };
  const auto source = open_source(spec, {});
  source->show_life_with([&] { advance(0); });
  const std::int64_t end = std::min(first + kExcerptsInRun, count);
  for (std::int64_t i = first; i < end && is_url(index.catalog().root); ++i) {
    advance(0);
    prefetch_excerpts(*source, index, sample_at(i));
  }
  Excerpts excerpts{listed};
  Buffer buffer;
  for (std::int64_t i = first; i < end; ++i) {
    advance(0);
    try {
      excerpts.add(*source, index, sample_at(i), buffer);
    } catch (const IoFault& fault) {
      throw ListingFault(fmt::format("source: {}: {}", index.location(sample_at(i)), fault.what()));
    }
  }
  return excerpts;
}

/// Opens an index for one thread, so that threads do not wait for each other's blocks of it.
using OpenIndex = std::function<Index(const Advance&)>;

void digest_excerpts(const SourceSpec& spec, std::int64_t samples, const OpenIndex& open,
                     Index::Digests& digests, const Advance& waiting) {
  const std::int64_t count = std::min(samples, kExcerptedSamples);
  std::vector<Excerpts> runs(to_size((count + kExcerptsInRun - 1) / kExcerptsInRun));
  const auto read_run = [&](std::size_t run, const Advance& advance) {
    runs[run] = read_excerpts(spec, open(advance), digests.listed, count,
                              static_cast<std::int64_t>(run) * kExcerptsInRun, advance);
  };
  in_parallel(runs.size(), waiting, read_run);

  for (const Excerpts& run : runs) {
    digests.content = Hash().add(digests.content).add(run.digest.value()).value();
    digests.last_written = std::max(digests.last_written, run.last_written);
  }
}

}  // namespace

void add_excerpts(const SourceSpec& spec, std::vector<std::uint8_t>& index,
                  const std::function<void()>& alive) {
  const Index listed(index);
  Index::Digests digests = listed.digests();
  if (std::exchange(digests.listed, nanoseconds_since_1970()) != Index::Digests::kHasExcerpts) {
    const auto open = [&](const Advance& advance) {
      return open_index(index, [&] { advance(0); });
    };
    digest_excerpts(spec, listed.size(), open, digests, [&](std::uint64_t /*bytes*/) { alive(); });
  }
  set_digests(index, digests);
}

FewExcerpts read_few_excerpts(const SourceSpec& spec, const Index& index,
                              const std::function<void()>& alive) {
  const Excerpts found = read_excerpts(spec, index, index.digests().listed,
                                       std::min(index.size(), kFewExcerptedSamples), 0,
                                       [&](std::uint64_t /*bytes*/) { alive(); });
  return {found.digest.value() | 1U, found.last_written};
}

void Source::keep_excerpts(IndexParts& parts, const std::vector<DataFile>& files,
                           const Advance& advance) const {
  IndexParts placed = parts;
  placed.catalog.root = common_folder(files);
  place_files(files, placed);
  with_index_of(placed, [&](Bytes bytes, const OpenIndexFile& open_file) {
    const auto open = [&](const Advance& /*advance*/) { return Index(bytes, open_file); };
    digest_excerpts(opened_from_.value(), static_cast<std::int64_t>(parts.samples), open,
                    parts.digests, advance);
  });
  parts.digests.listed = Index::Digests::kHasExcerpts;
  parts.digests.last_written = 0;
}

}  // namespace stoker
