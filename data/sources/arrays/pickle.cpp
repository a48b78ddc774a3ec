// The opcodes are those that Python's module `pickletools` documents.

#include "data/sources/arrays/pickle.hpp"

#include <fmt/core.h>

#include "base/system/faults.hpp"
#include "base/tensor/packing.hpp"

namespace stoker {
namespace {

using PickleKind = Pickle::Node::Kind;

/// Bounds the memory used. A batch of CIFAR needs only a few opcodes for each image.
constexpr std::size_t kMostSteps = 2'000'000;

}  // namespace

const Pickle::Node& Pickle::Node::at(std::size_t i) const {
  if (i >= items.size()) throw BadData("the pickle does not hold the objects that are expected");
  return *items[i];
}

Pickle::Pickle(ByteReader& reader, std::uint64_t offset, std::uint64_t size)
    : reader_(reader), at_(offset), end_(offset + size) {
  for (std::size_t steps = 0; step(); ++steps) {
    if (steps == kMostSteps) throw BadData("the pickle holds too many objects");
  }
  top();
}

std::string Pickle::text(const Node& node) const {
  const Node& string = node.kind == PickleKind::global ? node.at(1) : node;
  if ((string.kind != PickleKind::bytes && string.kind != PickleKind::text) || string.size > 1024)
    return {};
  return std::string(text_of(reader_.at(string.offset, string.size)));
}

const Pickle::Node* Pickle::find(std::string_view key) const {
  if (root().kind != PickleKind::dict) return nullptr;
  for (std::size_t i = 0; i + 1 < root().items.size(); i += 2) {
    // Python 3 writes b"key" in old protocols as a call of encode("key", "latin1").
    const Node& name = root().at(i);
    const bool encoded = name.kind == PickleKind::call && text(name.at(0)) == "encode";
    if (text(encoded ? name.at(1).at(0) : name) == key) return &root().at(i + 1);
  }
  return nullptr;
}

bool Pickle::step() {
  const auto opcode = static_cast<std::uint8_t>(take_number(1));
  if (opcode == '.') return false;
  if (!push_value(opcode) && !arrange(opcode)) refuse();
  return true;
}

// clang-format off
bool Pickle::push_value(std::uint8_t opcode) {
  const auto integer = [&](auto value) { push({PickleKind::integer, static_cast<std::int64_t>(value)}); };
  switch (opcode) {
    case 'N':  push({}); break;
    case 'G':  take_number(8); push({}); break;  // a float
    case 0x88: integer(1); break;
    case 0x89: integer(0); break;
    case 'K':  integer(take_number(1)); break;
    case 'M':  integer(take_number(2)); break;
    case 'J':  integer(static_cast<std::int32_t>(take_number(4))); break;
    case 0x8a: take_long(); break;
    case 'I':  // Protocol 1 writes the booleans as the lines "00" and "01".
      take_line();
      top() = {PickleKind::integer, text(top()) == "00" ? 0 : text(top()) == "01" ? 1 : -1};
      break;
    case 'U': case 'C':   take_string(PickleKind::bytes, take_number(1)); break;
    case 'T': case 'B':   take_string(PickleKind::bytes, take_number(4)); break;
    case 0x8e: case 0x96: take_string(PickleKind::bytes, take_number(8)); break;
    case 0x8c: take_string(PickleKind::text, take_number(1)); break;
    case 'X':  take_string(PickleKind::text, take_number(4)); break;
    case 0x8d: take_string(PickleKind::text, take_number(8)); break;
    case ']': case ')': push({PickleKind::list}); break;
    case '}':  push({PickleKind::dict}); break;
    default:   return false;
  }
  return true;
}

bool Pickle::arrange(std::uint8_t opcode) {
  const auto gather = [&](PickleKind kind, std::vector<Node*> items) {
    push({.kind = kind, .items = std::move(items)});
  };
  const auto remember = [&](std::uint64_t key) { memo_[key] = &top(); };
  const auto recall = [&](std::uint64_t key) {
    if (!memo_.contains(key)) refuse();
    stack_.push_back(memo_[key]);
  };
  switch (opcode) {
    case 0x80: take_number(1); break;  // the protocol
    case 0x95: take_number(8); break;  // a frame
    case '(':  marks_.push_back(stack_.size()); break;
    case 't': case 'l': gather(PickleKind::list, pop_to_mark()); break;
    case 'd':  gather(PickleKind::dict, pop_to_mark()); break;
    case 0x85: case 0x86: case 0x87: gather(PickleKind::list, pop(opcode - 0x84U)); break;
    case 'a': case 'b': extend(pop(1)); break;  // an item, or an object's state
    case 's':  extend(pop(2)); break;
    case 'e': case 'u': extend(pop_to_mark()); break;
    case 'c':  take_line(); take_line(); gather(PickleKind::global, pop(2)); break;
    case 0x93: gather(PickleKind::global, pop(2)); break;
    case 'R': case 0x81: gather(PickleKind::call, pop(2)); break;
    case 'q':  remember(take_number(1)); break;
    case 'r':  remember(take_number(4)); break;
    case 0x94: remember(memo_.size()); break;
    case 'h':  recall(take_number(1)); break;
    case 'j':  recall(take_number(4)); break;
    default:   return false;
  }
  return true;
}
// clang-format on

std::uint64_t Pickle::take_number(std::uint64_t bytes) {
  if (bytes > end_ - at_) refuse_cut(reader_, "pickled value", at_);
  std::uint64_t value = 0;
  std::memcpy(&value, reader_.at(at_, bytes).data(), bytes);
  at_ += bytes;
  return value;
}

void Pickle::take_string(PickleKind kind, std::uint64_t size) {
  if (size > end_ - at_) refuse_cut(reader_, "pickled string", at_);
  push({kind, 0, at_, size});
  at_ += size;
}

void Pickle::take_line() {
  const std::uint64_t begin = at_;
  std::uint64_t size = 0;
  while (take_number(1) != '\n') ++size;
  push({PickleKind::text, 0, begin, size});
}

void Pickle::take_long() {
  const std::uint64_t bytes = take_number(1);
  if (bytes > 8) refuse();
  const std::uint64_t sign = bytes == 0 ? 0 : std::uint64_t{1} << ((8 * bytes) - 1);
  push({PickleKind::integer, static_cast<std::int64_t>((take_number(bytes) ^ sign) - sign)});
}

void Pickle::push(Node node) { stack_.push_back(&nodes_.emplace_back(std::move(node))); }

Pickle::Node& Pickle::top() {
  if (stack_.empty()) refuse();
  return *stack_.back();
}

std::vector<Pickle::Node*> Pickle::pop(std::size_t count) {
  if (count > stack_.size()) refuse();
  std::vector<Node*> items(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
  stack_.resize(stack_.size() - count);
  return items;
}

std::vector<Pickle::Node*> Pickle::pop_to_mark() {
  if (marks_.empty() || marks_.back() > stack_.size()) refuse();
  const std::size_t count = stack_.size() - marks_.back();
  marks_.pop_back();
  return pop(count);
}

void Pickle::extend(const std::vector<Node*>& items) {
  top().items.insert(top().items.end(), items.begin(), items.end());
}

void Pickle::refuse() const {
  throw BadData(
      fmt::format("it is damaged before offset {}, or is not a binary pickle of plain data", at_));
}

}  // namespace stoker
