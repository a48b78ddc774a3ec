#include "loader/cpu_backend.hpp"

#include <sys/mman.h>

#include <cerrno>
#include <cstring>
#include <deque>

#include "core/shape.hpp"
#include "core/text.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

/// Page-aligned memory that can grow, and may then move, without being copied.
class Pages {
 public:
  Pages() = default;
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() {
    if (size_ > 0) ::munmap(data_, size_);
  }

  std::uint8_t* at_least(std::size_t bytes) {
    if (bytes > size_) {
      const std::size_t size = round_up(bytes + (bytes / 4), 4096);
      void* const data = size_ > 0 ? ::mremap(data_, size_, size, MREMAP_MAYMOVE)
                                   : ::mmap(nullptr, size, PROT_READ | PROT_WRITE,
                                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      if (data == MAP_FAILED) {
        throw Error(fmt::format("cannot take {} for a batch: {} (lower batch_size, or prefetch)",
                                format_bytes(size), system_message(errno)));
      }
      ::madvise(data, size, MADV_HUGEPAGE);
      data_ = static_cast<std::uint8_t*>(data);
      size_ = size;
    }
    return data_;
  }

 private:
  std::uint8_t* data_ = nullptr;
  std::size_t size_ = 0;
};

class CpuBackend final : public Backend {
 public:
  CpuBackend(int buffers, std::size_t capacity) : buffers_(to_size(buffers)), capacity_(capacity) {}

  [[nodiscard]] Device device() const override { return Device::cpu(); }
  [[nodiscard]] std::size_t capacity() const override { return capacity_; }
  [[nodiscard]] bool decodes_scans() const override { return false; }

  void attach(std::span<const MutableBytes> /*rings*/) override {}
  void detach() noexcept override {}
  bool has_room(std::size_t /*bytes*/, std::size_t /*pieces*/) override { return true; }

  void take(Bytes slot, std::span<const Piece> pieces) override {
    for (const Piece& piece : pieces) {
      Pages& buffer = buffers_[to_size(piece.buffer)];
      std::ranges::copy(slot.subspan(piece.source, piece.bytes),
                        buffer.at_least(piece.destination + piece.bytes) + piece.destination);
      bytes_copied_ += static_cast<std::int64_t>(piece.bytes);
    }
    ++slots_;
  }

  std::uint64_t slots_copied() override { return slots_; }
  void flush(int /*buffer*/) override {}
  std::vector<Verdict> take_verdicts() override { return {}; }
  bool is_still_read(int /*buffer*/) override { return false; }

  std::uint8_t* finish(int buffer, std::size_t bytes, std::span<const Fill> fills) override {
    std::uint8_t* const memory = buffers_[to_size(buffer)].at_least(bytes);
    for (const Fill& fill : fills) {
      std::uint8_t* const to = memory + fill.destination;
      const std::size_t whole = fill.bytes / 8 * 8;
      for (std::size_t at = 0; at < whole; at += 8) std::memcpy(to + at, &fill.pattern, 8);
      std::memcpy(to + whole, &fill.pattern, fill.bytes - whole);
    }
    return memory;
  }

  void abandon() override {}
  void report(Stats& stats) const override { stats.bytes_copied = bytes_copied_; }

  void hand_over(int /*buffer*/, Stream /*stream*/) override {}
  bool give_back(int /*buffer*/, Stream /*stream*/) override { return true; }
  void read(const void* from, std::span<std::byte> to, Stream /*stream*/) override {
    std::copy_n(static_cast<const std::byte*>(from), to.size(), to.begin());
  }

 private:
  std::deque<Pages> buffers_;
  std::size_t capacity_;
  std::uint64_t slots_ = 0;
  std::int64_t bytes_copied_ = 0;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(int buffers, std::size_t capacity) {
  return std::make_unique<CpuBackend>(buffers, capacity);
}

}  // namespace stoker
