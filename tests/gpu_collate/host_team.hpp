#pragma once

// A decoder's stages on the CPU, with a loop for a team of threads.

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/tensor/image.hpp"

namespace test {

/// Its threads run first to last and last to first by turns, so that one that depends on another
/// without a barrier goes wrong.
template <int Threads>
class HostTeam {
 public:
  template <class T>
  struct Own {
    std::array<T, Threads> values;
    T& operator[](int thread) { return values[static_cast<std::size_t>(thread)]; }
  };

  explicit HostTeam(bool backwards) : backwards_(backwards) {}

  template <class Work>
  void each(const Work& work) {
    backwards_ = !backwards_;
    for (int i = 0; i < Threads; ++i) work(backwards_ ? Threads - 1 - i : i);
  }

  template <class Work>
  bool any_of(const Work& work) {
    bool any = false;
    each([&](int thread) { any |= work(thread); });
    return any;
  }

  template <class T>
  T scan(Own<T>& own) {
    T sum{};
    for (T& value : own.values) sum = sum + std::exchange(value, sum);
    return sum;
  }

  static int claim(int& counter) { return counter++; }
  bool any(const std::uint32_t* flag) { return *flag != 0; }

 private:
  bool backwards_;
};

/// Takes one image through all the stages. Each team starts with garbage in its shared memory.
template <class Stages>
void run_stages(const typename Stages::Item& item) {
  Stages::for_each([&]<class Stage>(Stage /*stage*/, int /*number*/) {
    const auto shared = std::make_unique_for_overwrite<typename Stage::Shared>();
    for (int part = Stage::count(item); part-- > 0;) {
      std::fill_n(reinterpret_cast<std::uint8_t*>(shared.get()), sizeof *shared, 0xa5);
      HostTeam<Stage::kThreads> team((part + item.pixels.rect.y.end) % 2 == 0);
      Stage::run(team, *shared, item, part);
    }
  });
}

/// Runs the stages, and returns the window's pixels row by row; nothing if they reject the image.
template <class Stages>
std::optional<std::vector<std::uint8_t>> window_by_stages(typename Stages::Item item,
                                                          stoker::Rect window) {
  std::uint32_t rejected = 0;
  std::uint32_t decode_status = 1;
  item.rejected = &rejected;
  item.decode_status = &decode_status;
  run_stages<Stages>(item);
  if (decode_status != 0) return std::nullopt;

  std::vector<std::uint8_t> pixels;
  for (int y = window.y.begin; y < window.y.end; ++y) {
    pixels.insert(pixels.end(), item.pixels.at(window.x.begin, y), item.pixels.at(window.x.end, y));
  }
  return pixels;
}

}  // namespace test
