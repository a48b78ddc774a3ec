#pragma once

// Arrays that may outgrow the memory, such as those of an index that is being built.

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <span>
#include <type_traits>
#include <utility>

#include "base/system/descriptor.hpp"

namespace stoker {

/// Lets this process spill. `open` returns an empty file without a name, or no descriptor.
void spill_to(Descriptor (*open)());

/// Takes the pages of spilled arrays out of this process's resident size. They come back when they
/// are used. It does nothing if it was called a moment ago, so call it often during long work.
void release_spilled_pages();

/// Memory that grows. It is on the heap while this process has little of it, and then in a mapped
/// file, whose pages the kernel can write out. If the disk is full it goes back to the heap.
class SpillMemory {
 public:
  SpillMemory() = default;
  SpillMemory(SpillMemory&& other) noexcept { swap(other); }
  SpillMemory& operator=(SpillMemory&& other) noexcept {
    SpillMemory(std::move(other)).swap(*this);
    return *this;
  }
  ~SpillMemory();

  [[nodiscard]] void* data() const { return data_; }
  [[nodiscard]] std::size_t capacity() const { return capacity_; }

  /// Makes room for at least `bytes`, and keeps the first `used`. Throws std::bad_alloc.
  void grow(std::size_t bytes, std::size_t used);

 private:
  void swap(SpillMemory& other) noexcept;
  bool grow_file(std::size_t bytes);

  void* data_ = nullptr;
  std::size_t capacity_ = 0;
  Descriptor file_;
};

/// A vector of plain data in a `SpillMemory`.
template <class T>
class Spill {
 public:
  using value_type = T;

  Spill() = default;
  Spill(std::initializer_list<T> items) { append(items); }
  explicit Spill(std::span<const T> items) { append(items); }
  Spill(Spill&& other) noexcept
      : memory_(std::move(other.memory_)), size_(std::exchange(other.size_, 0)) {}
  Spill& operator=(Spill&& other) noexcept {
    memory_ = std::move(other.memory_);
    size_ = std::exchange(other.size_, 0);
    return *this;
  }
  ~Spill() = default;

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }

  T* data() { return static_cast<T*>(memory_.data()); }
  T* begin() { return data(); }
  T* end() { return data() + size_; }
  T& operator[](std::size_t at) { return data()[at]; }
  T& back() { return data()[size_ - 1]; }

  [[nodiscard]] const T* data() const { return static_cast<const T*>(memory_.data()); }
  [[nodiscard]] const T* begin() const { return data(); }
  [[nodiscard]] const T* end() const { return data() + size_; }
  const T& operator[](std::size_t at) const { return data()[at]; }
  [[nodiscard]] const T& back() const { return data()[size_ - 1]; }

  void push_back(T item) { *extend(1) = item; }

  /// `items` must not lie in this array.
  void append(std::span<const T> items) {
    std::copy_n(items.data(), items.size(), extend(items.size()));
  }

  void resize(std::size_t size, T item = {}) {
    const std::size_t added = size - std::min(size, size_);
    std::fill_n(extend(added), added, item);
    size_ = size;
  }

 private:
  /// Adds items without setting them, and returns the first.
  T* extend(std::size_t count) {
    static_assert(std::is_trivially_copyable_v<T>);
    const std::size_t bytes = (size_ + count) * sizeof(T);
    if (bytes > memory_.capacity()) memory_.grow(bytes, size_ * sizeof(T));
    return data() + std::exchange(size_, size_ + count);
  }

  SpillMemory memory_;
  std::size_t size_ = 0;
};

}  // namespace stoker
