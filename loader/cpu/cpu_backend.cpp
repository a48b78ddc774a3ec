#include "loader/cpu/cpu_backend.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <deque>
#include <utility>

#include "base/tensor/shape.hpp"
#include "base/text/text.hpp"
#include "pipeline/plan/batch_ops.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

/// Page-aligned memory that can grow. Growing may change its address, but copies nothing.
class Pages {
 public:
  Pages() = default;
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() {
    if (size_ > 0) ::munmap(data_, size_);
  }

  /// Throws Error if there is no such memory.
  std::uint8_t* at_least(std::size_t bytes) {
    if (bytes <= size_) return data_;
    const std::size_t size = round_up(bytes + (bytes / 4), 4096);
    // The new place always comes from mmap. ThreadSanitizer does not follow mremap, and would take
    // the writes of whoever had those addresses before for a race.
    void* data = ::mmap(nullptr, size, size_ > 0 ? PROT_NONE : PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data != MAP_FAILED && size_ > 0) {
      data = ::mremap(data_, size_, size, MREMAP_MAYMOVE | MREMAP_FIXED, data);
    }
    if (data == MAP_FAILED) {
      throw Error(fmt::format("cannot take {} for a batch: {} (lower batch_size, or prefetch)",
                              format_bytes(size), system_message(errno)));
    }
    ::madvise(data, size, MADV_HUGEPAGE);
    data_ = static_cast<std::uint8_t*>(data);
    size_ = size;
    return data_;
  }

 private:
  std::uint8_t* data_ = nullptr;
  std::size_t size_ = 0;
};

void fill(std::uint8_t* memory, std::size_t begin, std::size_t end, std::uint64_t pattern) {
  pattern = std::rotr(pattern, static_cast<int>(8 * (begin % 8)));
  for (; begin + 8 <= end; begin += 8) std::memcpy(memory + begin, &pattern, 8);
  if (begin < end) std::memcpy(memory + begin, &pattern, end - begin);
}

void run_move(const Move& move, std::uint8_t* memory) {
  std::size_t to = move.destination;
  if (move.widening.is_set()) {
    widen(move.widening, memory + move.source, memory + to, move.copied, 0, 1);
    to += move.copied;
  } else if (move.line == 0) {
    std::memcpy(memory + to, memory + move.source, move.copied);
    to += move.copied;
  } else {
    for (std::size_t done = 0; done < move.copied; done += move.source_line, to += move.line) {
      std::memcpy(memory + to, memory + move.source + done, move.source_line);
      fill(memory, to + move.source_line, to + move.line, move.pattern);
    }
  }
  fill(memory, to, move.destination + move.bytes, move.pattern);
}

class CpuBackend final : public Backend {
 public:
  CpuBackend(int buffers, std::size_t capacity) : buffers_(to_size(buffers)), capacity_(capacity) {}

  [[nodiscard]] Device device() const override { return Device::cpu(); }
  [[nodiscard]] std::size_t capacity() const override { return capacity_; }

  void take(Bytes slot, std::span<const Piece> pieces) override {
    for (const Piece& piece : pieces) {
      Pages& buffer = buffers_[to_size(piece.buffer)];
      copy_bytes(slot.subspan(piece.source, piece.bytes),
                 buffer.at_least(piece.destination + piece.bytes) + piece.destination);
      copied_bytes_ += static_cast<std::int64_t>(piece.bytes);
    }
    ++slots_;
  }

  std::uint64_t slots_copied() override { return slots_; }

  std::optional<std::uint8_t*> finish(int buffer, std::size_t bytes, std::span<const Move>& moves,
                                      std::span<const Mix> mixes) override {
    std::uint8_t* const memory = buffers_[to_size(buffer)].at_least(bytes);
    for (const Move& move : std::exchange(moves, {})) run_move(move, memory);
    for (const Mix& mix : mixes) run_mix(mix, memory);
    return memory;
  }

  void report(Stats& stats) const override { stats.copied_bytes = copied_bytes_; }

  void read(const void* from, std::span<std::byte> to, Stream /*stream*/) override {
    std::copy_n(static_cast<const std::byte*>(from), to.size(), to.begin());
  }

 private:
  std::deque<Pages> buffers_;
  std::size_t capacity_;
  std::uint64_t slots_ = 0;
  std::int64_t copied_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(int buffers, std::size_t capacity) {
  return std::make_unique<CpuBackend>(buffers, capacity);
}

}  // namespace stoker
