// The store for URLs: the machine's disk cache around `RemoteStore`. Prefetches land in the cache,
// so any worker of any rank can read what another has fetched.

#include <map>
#include <mutex>

#include "base/tensor/packing.hpp"
#include "base/text/text.hpp"
#include "data/storage/cache/range_cache.hpp"
#include "data/storage/remote/network.hpp"
#include "data/storage/remote/network_wait.hpp"
#include "data/storage/remote/remote_store.hpp"
#include "data/storage/remote/url_service.hpp"
#include "data/storage/remote/wire_text.hpp"

namespace stoker {
namespace {

constexpr std::size_t kMostVersionsInMemory = 1 << 14;

std::string cached_name_of(const Request& object) {
  return fmt::format("{} {}?{}", object.service->endpoint(), without_secrets(object.url),
                     query_without_signature(UrlParts(object.url).query));
}

CachedObject cached_object_of(const Request& object) {
  const FileStamp stamp = object.listed.value_or(FileStamp());
  return {cached_name_of(object), stamp.tag, stamp.size};
}

using Claims = std::vector<RangeClaim>;

/// A fault is left for the read to meet again, and to report.
auto filling(std::shared_ptr<Claims> claims) {
  return [claims = std::move(claims)](const Reply& reply, const std::exception_ptr& fault) {
    if (fault) return;
    const std::uint64_t first = claims->front().range().offset;
    for (RangeClaim& claim : *claims) {
      claim.fill(bytes_of(reply.body).subspan(claim.range().offset - first, claim.range().size));
    }
  };
}

/// The requests for what the cache lacks of a range. A few cached pages do not divide a request.
std::vector<Prefetch::Part> claim_missing(RangeCache& cache, const Request& range) {
  std::vector<Prefetch::Part> parts;
  std::shared_ptr<Claims> claims;
  for (RangeClaim& claim : cache.claim(cached_object_of(range), {range.offset, range.size})) {
    Request request = range;
    request.offset = claim.range().offset;
    request.size = claim.range().size;
    if (parts.empty() || !PrefetchQueue::join(parts.back().request, request)) {
      claims = std::make_shared<Claims>();
      parts.push_back({std::move(request), filling(claims)});
    }
    claims->push_back(std::move(claim));
  }
  return parts;
}

/// Claims a range only when its turn has come, so that no reader waits for one that is still
/// queued.
void prefetch_into(RangeCache& cache, Request range, bool is_forecast) {
  const auto begin = [&cache](const Request& joined) { return claim_missing(cache, joined); };
  Network::of_process().prefetch({std::move(range), begin, is_forecast, /*may_join=*/true});
}

class CachedRemoteFile final : public StoredFile {
 public:
  explicit CachedRemoteFile(std::shared_ptr<const RemoteFile> file)
      : StoredFile(file->path()),
        file_(std::move(file)),
        object_(cached_object_of(file_->request())) {
    set_stamp(file_->stamp(), file_->identity());
  }

  [[nodiscard]] std::int64_t written(std::int64_t since) const override {
    return file_->written(since);
  }

  void read(std::uint64_t offset, MutableBytes out) const override {
    cache_.read_through(
        object_, offset, out,
        [&](std::uint64_t at, MutableBytes missing) { file_->read(at, missing); },
        NetworkWait::rules().alive);
  }

  void prefetch(std::uint64_t offset, std::uint64_t size) const override {
    if (cache_.room_ahead() == 0) {
      const ByteRange pages = whole_pages({offset, size}, this->size());
      file_->prefetch(pages.offset, pages.size);
      return;
    }
    for_each_request(file_->request(), offset, size, [&](Request range) {
      prefetch_into(cache_, std::move(range), NetworkWait::rules().is_forecast);
    });
  }

 private:
  RangeCache& cache_ = machine_cache();
  std::shared_ptr<const RemoteFile> file_;
  CachedObject object_;
};

/// Pins an object that no listing has, to the version that a run first sees. The run's workers
/// share that through the cache. The object's date covers the time before, and a record that is
/// evicted.
class FirstVersions {
 public:
  static CachedObject record_of(const Request& object, std::int64_t run) {
    return {"the version of " + cached_name_of(object), static_cast<std::uint64_t>(run),
            sizeof(ObjectVersion)};
  }

  std::optional<ObjectVersion> find(RangeCache& cache, const CachedObject& record) {
    ObjectVersion version;
    if (cache.read(record, 0, {reinterpret_cast<std::uint8_t*>(&version), sizeof version}))
      return version;
    const std::scoped_lock lock(mutex_);
    const auto found = without_room_.find(record.key[0]);
    return found == without_room_.end() ? std::nullopt : std::optional(found->second);
  }

  void keep(RangeCache& cache, const CachedObject& record, const ObjectVersion& version) {
    if (cache.write(record, 0, bytes_of(std::span(&version, 1)))) return;
    const std::scoped_lock lock(mutex_);
    if (without_room_.size() == kMostVersionsInMemory) without_room_.clear();
    without_room_.emplace(record.key[0], version);
  }

 private:
  std::mutex mutex_;
  std::map<std::uint64_t, ObjectVersion> without_room_;
};

class CachedStore final : public Store {
 public:
  std::optional<FolderEntry::Kind> kind_of(const std::string& path) override {
    return remote_.kind_of(path);
  }
  Folder list(const std::string& path, const std::function<void()>& alive) override {
    return remote_.list(path, alive);
  }
  std::string real_path(const std::string& path) override { return remote_.real_path(path); }
  FileVersion version_of(const std::string& path) override { return remote_.version_of(path); }

  std::shared_ptr<const StoredFile> open(std::string path, const FileVersion* listed) override {
    const ObjectVersion version =
        listed != nullptr ? ObjectVersion{listed->stamp} : first_version(path);
    return std::make_shared<const CachedRemoteFile>(remote_.open(path, version));
  }

  void prefetch(const std::string& path) override {
    const NetworkWait::Rules& rules = NetworkWait::rules();
    RangeCache& cache = machine_cache();
    if (rules.run == 0) return;
    const Request request = version_request(path);
    const CachedObject record = FirstVersions::record_of(request, rules.run);
    if (const auto version = versions_.find(cache, record)) {
      CachedRemoteFile(remote_.open(path, *version)).prefetch(0, version->stamp.size);
      return;
    }
    // The version comes first, since the cache may have the bytes from an earlier run.
    const auto finish = [this, &cache, request, record](const Reply& reply,
                                                        const std::exception_ptr& fault) {
      if (fault || reply.is_folder) return;
      versions_.keep(cache, record, reply.version);
      if (cache.room_ahead() < reply.version.stamp.size) return;
      Request object = request;
      object.listed = reply.version.stamp;
      for_each_request(object, 0, reply.version.stamp.size, [&](Request range) {
        prefetch_into(cache, std::move(range), /*is_forecast=*/false);
      });
    };
    const auto begin = [this, &cache, record, finish](const Request& queued) {
      return versions_.find(cache, record) ? std::vector<Prefetch::Part>()
                                           : std::vector<Prefetch::Part>{{queued, finish}};
    };
    Network::of_process().prefetch({request, begin, rules.is_forecast});
  }

  [[nodiscard]] bool shares_prefetches() const override { return machine_cache().room_ahead() > 0; }
  void drop_forecasts() override { Network::drop_forecasts(); }

 private:
  ObjectVersion first_version(const std::string& path) {
    const std::int64_t run = NetworkWait::rules().run;
    if (run == 0) return RemoteStore::find_version(path);
    const CachedObject record = FirstVersions::record_of(Request(path), run);
    if (const auto version = versions_.find(machine_cache(), record)) return *version;
    const ObjectVersion version = RemoteStore::find_version(path);
    versions_.keep(machine_cache(), record, version);
    return version;
  }

  RemoteStore remote_;
  FirstVersions versions_;
};

}  // namespace

Store& url_store() {
  static auto* const store = new CachedStore;
  return *store;
}

}  // namespace stoker
