#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "data/storage/byte_reader.hpp"

namespace stoker {

/// A Python pickle of protocol 1 to 5, read as data. Nothing is imported or called: a call is only
/// recorded, with its arguments. Long strings are not read, only located. Throws BadData.
class Pickle {
 public:
  struct Node {
    enum class Kind : std::uint8_t { other, integer, bytes, text, list, dict, global, call };

    Kind kind = Kind::other;

    /// The value of an integer or a boolean.
    std::int64_t number = 0;

    /// Where a string is in the file. `text` is UTF-8.
    std::uint64_t offset = 0;
    std::uint64_t size = 0;

    /// A list's or tuple's items; a dict's keys and values in turn; a global's name; or a call's
    /// function, its tuple of arguments, and then its state. They may form cycles.
    std::vector<Node*> items{};

    /// Throws BadData if there is no such item.
    [[nodiscard]] const Node& at(std::size_t i) const;
  };

  /// The pickle in a range of the file.
  Pickle(ByteReader& reader, std::uint64_t offset, std::uint64_t size);

  [[nodiscard]] const Node& root() const { return *stack_.back(); }

  /// A string of up to 1 KiB, or a global's name without its module. Otherwise empty.
  [[nodiscard]] std::string text(const Node& node) const;

  /// Looks up a key in the top-level dict. Returns null if it is not there.
  [[nodiscard]] const Node* find(std::string_view key) const;

 private:
  /// Runs one opcode, and returns false at the end of the pickle.
  bool step();
  // Each of these runs one group of opcodes, and returns false for any other.
  bool push_value(std::uint8_t opcode);
  bool arrange(std::uint8_t opcode);

  std::uint64_t take_number(std::uint64_t bytes);
  void take_string(Node::Kind kind, std::uint64_t size);
  void take_line();
  void take_long();
  void push(Node node);
  Node& top();
  std::vector<Node*> pop(std::size_t count);
  std::vector<Node*> pop_to_mark();
  void extend(const std::vector<Node*>& items);
  [[noreturn]] void refuse() const;

  ByteReader& reader_;
  std::uint64_t at_;
  std::uint64_t end_;
  std::deque<Node> nodes_;
  std::vector<Node*> stack_;
  std::vector<std::size_t> marks_;
  std::map<std::uint64_t, Node*> memo_;
};

}  // namespace stoker
