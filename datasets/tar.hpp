#pragma once

#include <optional>
#include <string>

#include "datasets/byte_reader.hpp"

namespace stoker {

struct TarMember {
  enum class Kind : std::uint8_t { file, link, other };

  std::string name;
  Kind kind = Kind::other;

  /// Of the data, all of which is in the file.
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

/// Walks the headers of a tar file: V7, ustar, GNU or pax. Throws BadData, with an offset.
class TarWalk {
 public:
  explicit TarWalk(ByteReader& reader) : reader_(reader) {}

  /// Null after the last one. Valid until the next call.
  const TarMember* next();

  /// After the last member: whether more than padding follows the end marker.
  bool has_trailing_data();

 private:
  /// Reads the header at `at_` into `member_`, and returns its type. Nothing for the end marker.
  std::optional<char> read_header();
  std::string_view extension();
  void read_pax(std::optional<std::string>& name, std::optional<std::uint64_t>& size);
  void skip_data();
  [[noreturn]] void refuse(std::string_view problem) const;

  ByteReader& reader_;
  std::uint64_t at_ = 0;
  TarMember member_;
};

}  // namespace stoker
