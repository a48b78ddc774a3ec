#pragma once

#include <optional>
#include <string>

#include "data/storage/byte_reader.hpp"

namespace stoker {

struct TarMember {
  enum class Kind : std::uint8_t { file, hard_link, symbolic_link, other };

  std::string name;
  Kind kind = Kind::other;

  /// Where the member's data is. The walk has checked that the file holds all of it.
  std::uint64_t offset = 0;
  std::uint64_t size = 0;

  /// What a link points to.
  std::string target;

  /// Where its archive begins. That is 0 unless several were joined, as by `cat`.
  std::uint64_t archive = 0;

  [[nodiscard]] bool is_link() const {
    return kind == Kind::hard_link || kind == Kind::symbolic_link;
  }
};

/// Throws BadData unless these first bytes of a file are those of a tar, or too few to tell.
void require_tar_start(Bytes start);

/// Walks the headers of a tar file, or of several in a row: V7, ustar, GNU or pax. Throws BadData,
/// with an offset.
class TarWalk {
 public:
  explicit TarWalk(ByteReader& reader) : reader_(reader) {}

  /// Null after the last one. Valid until the next call.
  const TarMember* next();

  /// Once `next` has returned null: describes, for a message, any bytes after the last member that
  /// are neither padding nor another archive. Empty if there are none.
  [[nodiscard]] const std::string& trailing() const { return trailing_; }

 private:
  /// What pax and GNU headers say about the next member.
  struct Overrides {
    std::optional<std::string> name;
    std::optional<std::string> target;
    std::optional<std::uint64_t> size;
  };

  /// Reads the header at `at_` into `member_`, and returns its type. Nothing at the end.
  std::optional<char> read_header();

  /// At an end marker, moves on to the next archive, and returns false if there is none.
  bool skip_end_marker();
  std::string_view extension();
  void read_pax(Overrides& overrides);
  void skip_data();
  [[noreturn]] void refuse(std::string_view problem) const;

  ByteReader& reader_;
  std::uint64_t at_ = 0;
  TarMember member_;
  std::string trailing_;
};

}  // namespace stoker
