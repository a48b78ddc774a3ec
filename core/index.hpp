#pragma once

// The index: what listing a source found, as one flat block that every process maps.
//
//   header | entries (16 bytes a sample) | names | groups and catalog (CBOR)
//
// A sample's key is its group (a folder, or a shard) followed by its name.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/buffer.hpp"
#include "core/random.hpp"
#include "core/shape.hpp"
#include "stoker/dtype.hpp"

namespace stoker {

struct Column {
  enum class Kind : std::uint8_t { bytes, tensor };

  std::string name;
  Kind kind = Kind::bytes;
  DType dtype = DType::uint8;
  Shape shape{};
};

using Schema = std::vector<Column>;

/// What is known about a source as a whole.
struct Catalog {
  Schema schema;
  std::vector<std::string> classes;

  /// Put before a key, this names the sample for people.
  std::string root;

  /// For the loader to log.
  std::vector<std::string> warnings;
};

struct IndexEntry {
  std::uint64_t name_end;
  std::uint32_t group;
  std::int32_t label;
};

class IndexBuilder {
 public:
  /// The samples added from now on are in this group.
  void begin_group(std::string group) { groups_.push_back(std::move(group)); }
  void add(std::string_view name, std::int32_t label);

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] std::vector<std::uint8_t> finish(const Catalog& catalog) const;

 private:
  std::vector<IndexEntry> entries_;
  std::string names_;
  std::vector<std::string> groups_;
  Hash fingerprint_;
};

/// Reads an index in place. The bytes must outlive it.
class Index {
 public:
  /// Throws WorkerError if the bytes are not an index.
  explicit Index(Bytes bytes);

  [[nodiscard]] std::int64_t size() const { return static_cast<std::int64_t>(entries_.size()); }
  [[nodiscard]] const Catalog& catalog() const { return catalog_; }

  /// Of the keys and labels, in order.
  [[nodiscard]] std::uint64_t fingerprint() const { return fingerprint_; }

  // These take a sample in [0, size()).
  [[nodiscard]] std::string key(std::int64_t sample) const;
  [[nodiscard]] std::string location(std::int64_t sample) const {
    return catalog_.root + key(sample);
  }
  [[nodiscard]] std::int32_t label(std::int64_t sample) const {
    return entries_[to_size(sample)].label;
  }

 private:
  std::span<const IndexEntry> entries_;
  std::string_view names_;
  std::vector<std::string> groups_;
  Catalog catalog_;
  std::uint64_t fingerprint_ = 0;
};

}  // namespace stoker
