#include "data/storage/cache/range_cache.hpp"

#include <sys/wait.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <thread>

#include "base/math/random.hpp"
#include "base/system/traffic.hpp"
#include "data/storage/cache/cache_file.hpp"
#include "data/storage/cache/cache_files.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch.hpp"

namespace stoker {
namespace {

constexpr std::uint64_t kMebibyte = 1 << 20;

/// An object of noise, a cache for it, and a count of what had to be fetched.
struct RangeRig {
  explicit RangeRig(std::uint64_t size, std::optional<std::uint64_t> limit = {})
      : object("name", 1, size), cache(root, limit), content(size) {
    for (std::uint64_t at = 0; at + 8 <= size; at += 8) {
      const std::uint64_t noise = mix(at + 1);
      std::memcpy(content.data() + at, &noise, 8);
    }
  }

  [[nodiscard]] Bytes bytes(ByteRange range) const {
    return Bytes(content).subspan(range.offset, range.size);
  }

  bool reads_right(ByteRange range) {
    std::vector<std::uint8_t> out(range.size);
    const auto fetch = [&](std::uint64_t offset, MutableBytes to) {
      copy_bytes(bytes({offset, to.size()}), to.data());
      fetched += to.size();
    };
    cache.read_through(object, range.offset, out, fetch, [] {});
    return range.size == 0 || std::memcmp(out.data(), bytes(range).data(), range.size) == 0;
  }

  bool has(ByteRange range) {
    std::vector<std::uint8_t> out(range.size);
    return cache.read(object, range.offset, out);
  }

  bool prefetch(ByteRange range) {
    auto claims = cache.claim(object, range);
    return std::ranges::all_of(claims,
                               [&](RangeClaim& one) { return one.fill(bytes(one.range())); });
  }

  /// Returns the bytes of the cache's ranges.
  std::uint64_t find(std::vector<FileInCache>& files) const {
    std::uint64_t total = 0;
    for (std::size_t at = 0; at < kRangeFolders; ++at) total += find_ranges(root, at, files);
    return total;
  }

  test::ScratchFolder folder;
  std::string root = folder.path();
  CachedObject object;
  RangeCache cache;
  std::vector<std::uint8_t> content;
  std::atomic<std::uint64_t> fetched = 0;
};

ByteRange any_range(Random& random, std::uint64_t size) {
  const auto offset = static_cast<std::uint64_t>(random.below(static_cast<std::int64_t>(size)));
  return {offset, std::min(size - offset, static_cast<std::uint64_t>(random.below(100'000)))};
}

TEST_CASE("a range is fetched once, in whole pages, and only for its own version") {
  RangeRig rig((2 * kMebibyte) + 100);
  for (int again = 0; again < 2; ++again) {
    CHECK(rig.reads_right({kMebibyte - 10, 20}));
    CHECK(rig.reads_right({(2 * kMebibyte) + 90, 10}));
    CHECK(rig.fetched == 8192 + 100);
  }
  rig.object = CachedObject("name", 2, rig.object.size);
  CHECK_FALSE(rig.has({kMebibyte - 10, 20}));
}

TEST_CASE("no damage to the cache's files changes a byte") {
  RangeRig rig((2 * kMebibyte) + 5000);
  Random random(1, 0, 0);
  for (int round = 0; round < 60; ++round) {
    REQUIRE(rig.reads_right({0, rig.object.size}));
    REQUIRE(rig.has({0, rig.object.size}));
    std::vector<FileInCache> files;
    rig.find(files);
    const std::string& path = files.at(static_cast<std::size_t>(random.below(3))).path;
    const auto size = static_cast<std::int64_t>(std::filesystem::file_size(path));
    if (round % 4 == 0) {
      std::filesystem::resize_file(path, static_cast<std::uintmax_t>(random.below(size)));
    } else if (round % 4 == 1 && path != files[0].path) {
      std::filesystem::copy_file(files[0].path, path,
                                 std::filesystem::copy_options::overwrite_existing);
    } else {
      // Among the bytes, or among the checksums.
      std::fstream file(path, std::ios::in | std::ios::out);
      file.seekp(size - 1 - random.below(round % 4 == 2 ? size : 8)) << "damage";
    }
    for (int i = 0; i < 5; ++i) REQUIRE(rig.reads_right(any_range(random, rig.object.size)));
  }
  Traffic traffic;
  take_traffic(traffic);
  CHECK(traffic.cache_repairs > 20);
}

TEST_CASE("threads that evict each other's ranges read the right bytes") {
  RangeRig rig(16 * kMebibyte, 2 * kMebibyte);
  std::atomic<int> wrong = 0;
  {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (unsigned seed = 0; seed < 4; ++seed) {
      threads.emplace_back([&, seed] {
        Random random(seed, 0, 0);
        for (int i = 0; i < 200; ++i)
          wrong += rig.reads_right(any_range(random, rig.object.size)) ? 0 : 1;
      });
    }
  }
  CHECK(wrong == 0);
  std::vector<FileInCache> files;
  CHECK(rig.find(files) <
        (2 * kMebibyte) + 400'000);  // Each thread may have had one write under way.
}

TEST_CASE("eviction takes the oldest ranges, and spares those that are awaited") {
  RangeRig rig(16 * kMebibyte, (4 * kMebibyte) + 400'000);
  REQUIRE(rig.prefetch({0, kMebibyte}));
  for (std::uint64_t part = 1; part < 12; ++part) {
    REQUIRE(rig.reads_right({part * kMebibyte, kMebibyte}));
    std::vector<FileInCache> files;
    CHECK(rig.find(files) <= (4 * kMebibyte) + 400'000);
  }
  CHECK_FALSE(rig.has({kMebibyte, 1}));
  CHECK(rig.has({11 * kMebibyte, kMebibyte}));
  CHECK(rig.has({0, kMebibyte}));

  CHECK(rig.cache.room_ahead() > kMebibyte);
  CHECK_FALSE(rig.prefetch({kMebibyte, 5 * kMebibyte}));
  CHECK(rig.cache.room_ahead() == 0);
  CHECK(rig.reads_right({10 * kMebibyte, 1000}));
  CHECK(rig.has({kMebibyte, 4 * kMebibyte}));
}

TEST_CASE("only what is neither cached nor claimed is claimed") {
  RangeRig rig(100'000);
  REQUIRE(rig.reads_right({4096, 1}));
  auto first = rig.cache.claim(rig.object, {20'480, 10});
  RangeCache other(rig.root, {});
  std::vector<ByteRange> claimed;
  for (const RangeClaim& claim : other.claim(rig.object, {5, 200'000}))
    claimed.push_back(claim.range());
  CHECK(claimed == std::vector<ByteRange>{{0, 4096}, {8192, 12'288}, {24'576, 75'424}});

  // A reader waits for the claim, instead of fetching.
  std::array<std::uint8_t, 10> out{};
  const auto fill = [&] { first.at(0).fill(rig.bytes(first.at(0).range())); };
  other.read_through(rig.object, 20'480, out, [](auto, auto) { FAIL("it fetched"); }, fill);
  CHECK(std::ranges::equal(out, rig.bytes({20'480, 10})));
}

TEST_CASE("a claim ends with its process") {
  RangeRig rig(100'000);
  if (const pid_t child = ::fork(); child == 0) {
    RangeCache own(rig.root, {});
    const auto claims = own.claim(rig.object, {0, 100'000});
    ::_exit(static_cast<int>(claims.size()));
  } else {
    int status = 0;
    ::waitpid(child, &status, 0);
    CHECK(WEXITSTATUS(status) == 1);
  }
  CHECK(rig.cache.claim(rig.object, {0, 100'000}).size() == 1);
}

TEST_CASE("an entry that is open or pinned is not removed") {
  const test::ScratchFolder folder;
  const auto make = [&](const std::string& name) {
    CacheDraft draft(folder.path() / "entries/");
    CacheFileWriter(draft).finish();
    draft.publish(folder.path() / "entries" / name);
    return (folder.path() / "entries" / name).string();
  };
  const EntryRemover remove(folder.path());
  pin_entry(make("pinned"));
  CHECK_FALSE(remove(folder.path() / "entries/pinned"));
  {
    const CacheFile open(make("open"));
    CHECK_FALSE(remove(open.path()));
  }
  CHECK(remove(folder.path() / "entries/open"));
}

}  // namespace
}  // namespace stoker
