#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/sources/shards/tar.hpp"
#include "data/storage/omissions.hpp"
#include "stoker/pipeline.hpp"

namespace stoker {

/// Adjacent members of a tar that have one key.
struct TarSample {
  struct File {
    std::string suffix;  ///< In lower case.
    std::vector<std::uint8_t> bytes;
  };

  std::string key;
  std::vector<File> files{};
};

/// Groups a tar that can be read only once, and may be compressed with gzip, into WebDataset's
/// samples. It holds one sample and one more member at a time. So unlike the source that reads
/// files, it cannot join members that lie apart, or follow a link.
class TarStream {
 public:
  /// `omissions` says what may be left out, and must outlive the stream.
  TarStream(Pull pull, const Omissions& omissions, const Limits& limits);
  TarStream(const TarStream&) = delete;
  TarStream& operator=(const TarStream&) = delete;
  ~TarStream() = default;

  /// Nothing after the last sample. Throws BadData for damage, and for what would be left out. A
  /// sample is given only once the next has begun or the tar has ended well, so none lacks a member
  /// because of a cut.
  std::optional<TarSample> next();

 private:
  void open();
  const TarMember* next_file();
  void leave_out(std::string_view kind, const std::string& example);

  const Omissions& omissions_;
  std::uint64_t most_bytes_;
  ByteReader stored_;
  std::optional<ByteReader> inflated_;
  ByteReader* reader_ = &stored_;
  std::optional<TarWalk> walk_;
  const TarMember* ahead_ = nullptr;  ///< The first member of the next sample.
  std::set<std::string_view> logged_;
};

}  // namespace stoker
