// Runs a fuzz target without libFuzzer: on its seeds, and then on mutations of them that are the
// same every time. Given files, it runs the target on those instead.

#include <algorithm>
#include <array>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <random>
#include <span>

#include "tests/fuzz/fuzz.hpp"

namespace {

constexpr int kMostMutations = 20'000;
constexpr std::chrono::milliseconds kTime{1500};

class Mutator {
 public:
  explicit Mutator(std::span<const std::string> seeds) : seeds_(seeds) {}

  std::string next() {
    std::string input = seeds_[below(seeds_.size())];
    for (std::size_t changes = 1 + below(4); changes > 0; --changes) change(input);
    return input;
  }

 private:
  std::size_t below(std::size_t bound) { return bound == 0 ? 0 : random_() % bound; }

  /// Half of all places are near the start, where headers are.
  std::size_t place_in(const std::string& input) {
    return below(below(2) == 0 ? input.size() : std::min<std::size_t>(input.size(), 160));
  }

  /// A number at the edge of some integer type, in binary of either byte order or in decimal.
  std::string edge_number() {
    const std::size_t width = std::size_t{1} << below(4);
    const std::uint64_t half = std::uint64_t{1} << ((8 * width) - 1);
    const std::array<std::uint64_t, 6> edges{0, 1, half - 1, half, (2 * half) - 1, below(64)};
    const std::uint64_t value = edges.at(below(edges.size()));
    if (below(4) == 0) return std::to_string(value);
    std::string bytes;
    for (std::size_t i = 0; i < width; ++i) bytes += static_cast<char>(value >> (8 * i));
    if (below(2) == 0) std::ranges::reverse(bytes);
    return bytes;
  }

  void change(std::string& input) {
    const std::size_t at = place_in(input);
    const std::size_t kind = below(12);
    if (kind < 3 && !input.empty()) {
      input[at] = static_cast<char>(input[at] ^ (1 << below(8)));
    } else if (kind < 5) {
      input.replace(at, 1, 1, static_cast<char>(below(256)));
    } else if (kind < 8) {
      const std::string number = edge_number();
      input.replace(at, number.size(), number);
    } else if (kind == 8) {
      input.erase(at, 1 + below(16));
    } else if (kind == 9) {
      input.resize(below(input.size()));
    } else {
      const std::string& other = seeds_[below(seeds_.size())];
      const std::size_t from = place_in(other);
      const std::string piece = other.substr(from, 1 + below(64));
      input.replace(at, kind == 10 ? piece.size() : 0, piece);
    }
  }

  std::span<const std::string> seeds_;
  std::mt19937_64 random_;
};

void run(const std::string& input) {
  // In memory of just its size, so that a sanitizer sees a read past the end.
  const std::vector<std::uint8_t> exact(input.begin(), input.end());
  LLVMFuzzerTestOneInput(exact.data(), exact.size());
}

void run_mutations(const std::filesystem::path& last_input) {
  std::cout << "After a failure, the input is in " << last_input.string() << '\n' << std::flush;
  std::ofstream kept(last_input, std::ios::binary);
  const auto keep_and_run = [&](const std::string& input) {
    (kept.seekp(0) << input).flush();
    std::filesystem::resize_file(last_input, input.size());
    run(input);
  };

  const std::vector<std::string> seeds = fuzz::seeds();
  fuzz::require(!seeds.empty(), "the target has seeds");
  keep_and_run({});
  for (const std::string& seed : seeds) keep_and_run(seed);
  Mutator mutator(seeds);
  const auto end = std::chrono::steady_clock::now() + kTime;
  int count = 0;
  for (; count < kMostMutations && std::chrono::steady_clock::now() < end; ++count) {
    keep_and_run(mutator.next());
  }
  std::filesystem::remove(last_input);
  std::cout << seeds.size() << " seeds and " << count << " mutations passed\n";
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 1) run_mutations(std::string(argv[0]) + ".input");
  for (const char* path : std::span(argv + 1, argv + argc)) {
    std::ifstream file(path, std::ios::binary);
    fuzz::require(file.is_open(), "the file can be opened");
    run({std::istreambuf_iterator<char>(file), {}});
  }
}
