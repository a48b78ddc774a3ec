#include "data/storage/unpacking_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "base/math/random.hpp"
#include "base/system/faults.hpp"
#include "base/tensor/packing.hpp"
#include "base/text/parse.hpp"
#include "data/storage/checksum.hpp"
#include "data/storage/decompressor.hpp"
#include "data/storage/remote/network_wait.hpp"

namespace stoker {
namespace {

constexpr std::string_view kOnDemand = "on demand:";

/// Decompressors at known offsets, for all the files of a process. When there are too many, they
/// are thinned out to twice the distance.
class UnpackingCheckpoints {
 public:
  /// The last one that is not past `offset`, and its own offset. Null stands for the start.
  std::pair<std::shared_ptr<const Decompressor>, std::uint64_t> before(std::uint64_t file,
                                                                       std::uint64_t offset) {
    const std::scoped_lock lock(mutex_);
    const auto next = all_.upper_bound({file, offset});
    if (next == all_.begin() || std::prev(next)->first.first != file) return {};
    return {std::prev(next)->second, std::prev(next)->first.second};
  }

  void offer(std::uint64_t file, std::uint64_t offset, const Decompressor& decompressor) {
    const std::uint64_t last = before(file, offset).second;
    const std::scoped_lock lock(mutex_);
    if (offset - last < distance_) return;
    if (auto copy = decompressor.copy()) all_.emplace(Key{file, offset}, std::move(copy));
    if (all_.size() > kMost) thin_out();
  }

 private:
  using Key = std::pair<std::uint64_t, std::uint64_t>;  ///< The file, and the offset in it.

  static constexpr std::size_t kMost = 1024;  ///< Of about 40 KiB each.

  void thin_out() {
    distance_ *= 2;
    Key kept;
    for (auto at = all_.begin(); at != all_.end();) {
      if (at->first.first != kept.first) kept = {at->first.first, 0};
      if (at->first.second - kept.second < distance_) {
        at = all_.erase(at);
      } else {
        kept = at++->first;
      }
    }
  }

  std::mutex mutex_;
  std::map<Key, std::shared_ptr<const Decompressor>> all_;
  std::uint64_t distance_ = 1 << 20;
};

UnpackingCheckpoints& unpacking_checkpoints() {
  static auto* const checkpoints = new UnpackingCheckpoints;
  return *checkpoints;
}

class UnpackingFile final : public StoredFile {
 public:
  UnpackingFile(const DataFile& packed, std::uint64_t size)
      : StoredFile(packed.path),
        key_(Hash().add(packed.path).add(hash_of(packed.stamp)).value()),
        packed_(packed, [](std::uint64_t /*bytes*/) {}) {
    set_stamp({.size = size}, packed.identity);
  }

  void read(std::uint64_t offset, MutableBytes out) const override try {
    while (!out.empty()) {
      if (offset < begin_ || offset >= end()) move_to(offset);
      const Bytes rest = Bytes(recent_).subspan(offset - begin_);
      const std::size_t count = std::min(rest.size(), out.size());
      copy_bytes(rest.first(count), out.data());
      offset += count;
      out = out.subspan(count);
    }
  } catch (...) {
    set_failed();
    decompressor_ = nullptr;
    throw;
  }

  void prefetch(std::uint64_t /*offset*/, std::uint64_t /*size*/) const override {}

 private:
  static constexpr std::size_t kStep = 64 << 10;

  /// A sample's columns are read in any order, so a short way back must cost nothing.
  static constexpr std::size_t kKept = 256 << 10;

  [[nodiscard]] std::uint64_t end() const { return begin_ + recent_.size(); }

  void move_to(std::uint64_t offset) const {
    const auto [checkpoint, at] = unpacking_checkpoints().before(key_, offset);
    if (!decompressor_ || offset < begin_ || at > end()) {
      decompressor_ = checkpoint ? checkpoint->copy() : decompressor_for(packed_);
      begin_ = at;
      recent_.clear();
    }
    const MutableBytes room = step_.take(kStep);
    while (offset >= end()) {
      NetworkWait::rules().alive();
      unpacking_checkpoints().offer(key_, end(), *decompressor_);
      const Bytes bytes = room.first(decompressor_->read(packed_, room));
      if (bytes.empty()) {
        throw LastingFault(fmt::format("cannot read the file: it ends before byte {}", offset));
      }
      if (recent_.size() >= 2 * kKept) {
        recent_.erase(recent_.begin(), recent_.begin() + kKept);
        begin_ += kKept;
      }
      recent_.insert(recent_.end(), bytes.begin(), bytes.end());
    }
  }

  std::uint64_t key_;
  mutable ByteReader packed_;
  mutable std::unique_ptr<Decompressor> decompressor_;  ///< It stands at `end()`.
  mutable std::uint64_t begin_ = 0;                     ///< The offset of `recent_`.
  mutable std::vector<std::uint8_t> recent_;
  mutable Buffer step_;
};

}  // namespace

std::string copy_on_demand(std::uint64_t size) { return fmt::format("{}{}", kOnDemand, size); }

std::shared_ptr<const StoredFile> open_copy_on_demand(const DataFile& file) {
  if (!file.copy.starts_with(kOnDemand)) return nullptr;
  const auto size = parse_number<std::uint64_t>(file.copy.substr(kOnDemand.size()));
  const DataFile packed{file.path, file.stamp, file.excerpt, {}, file.stamp.size, file.identity};
  return std::make_shared<const UnpackingFile>(packed, size.value_or(0));
}

}  // namespace stoker
