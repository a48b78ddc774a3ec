#pragma once

// Serialises plain data for another process of the same build. Every item starts at a multiple of 8
// bytes, so that the reader can use arrays without copying them.

#include <cstring>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/tensor/buffer.hpp"
#include "base/tensor/shape.hpp"

namespace stoker {

template <class Items>
Bytes bytes_of(const Items& items) {
  static_assert(std::is_trivially_copyable_v<typename Items::value_type>);
  return {reinterpret_cast<const std::uint8_t*>(items.data()), std::span(items).size_bytes()};
}

inline std::string_view text_of(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// For bytes that are aligned for T.
template <class T>
std::span<const T> items_of(Bytes bytes) {
  return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
}

class Packer {
 public:
  void number(std::uint64_t value) {
    out_.resize(out_.size() + sizeof value);
    std::memcpy(&out_[out_.size() - sizeof value], &value, sizeof value);
  }

  template <class Items>
  void array(const Items& items) {
    const Bytes bytes = bytes_of(items);
    number(bytes.size());
    out_.insert(out_.end(), bytes.begin(), bytes.end());
    out_.resize(round_up(out_.size(), 8));
  }

  /// Calls `array` for each, but allocates once, since these may be most of a large index.
  void arrays(std::span<const Bytes> list) {
    std::size_t size = out_.size();
    for (const Bytes bytes : list) size += bytes.size() + 16;
    out_.reserve(size);
    for (const Bytes bytes : list) array(bytes);
  }

  void texts(const std::vector<std::string>& list) {
    number(list.size());
    for (const std::string& text : list) array(text);
  }

  std::vector<std::uint8_t> finish() { return std::move(out_); }

 private:
  std::vector<std::uint8_t> out_;
};

/// Reads what a `Packer` wrote, in the same order. Throws std::out_of_range past the end.
class Unpacker {
 public:
  explicit Unpacker(Bytes bytes) : rest_(bytes) {}

  std::uint64_t number() {
    std::uint64_t value = 0;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  template <class T>
  std::span<const T> array() {
    return items_of<T>(take(number()));
  }

  [[nodiscard]] bool empty() const { return rest_.empty(); }

  std::string_view text() { return text_of(take(number())); }

  std::vector<std::string> texts() {
    std::vector<std::string> list;
    for (std::uint64_t left = number(); left > 0; --left) list.emplace_back(text());
    return list;
  }

 private:
  Bytes take(std::uint64_t size) {
    if (size > rest_.size() / 8 * 8) throw std::out_of_range("packed data is cut short");
    const Bytes taken = rest_.first(size);
    rest_ = rest_.subspan(round_up(size, 8));
    return taken;
  }

  Bytes rest_;
};

}  // namespace stoker
