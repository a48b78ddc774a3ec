// Batches translation pairs by a token budget, from a source of its own. Runs on the CPU.
//
//     stoker-example-translation train.en train.de

#include <cstdint>
#include <filesystem>
#include <iostream>
#include <numeric>
#include <stoker/stoker.hpp>
#include <string>

#include "sentence_pairs.hpp"

namespace st = stoker;

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: stoker-example-translation SOURCE_SENTENCES TARGET_SENTENCES\n";
    return 2;
  }
  const auto pairs = st::Pipeline(example::SentencePairs{.source = argv[1], .target = argv[2]})
                         .field("source", st::Pad{})
                         .field("target", st::Pad{})
                         .shuffle()
                         .batch_tokens({.max = 4096})
                         .on_error(st::OnError::mask);
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  st::Loader loader(
      pairs, {.device = st::Device::cpu(), .worker_program = folder / "stoker-example-worker"});

  std::int64_t sentences = 0;
  std::int64_t tokens = 0;
  std::int64_t cells = 0;
  for (const st::Batch& batch : loader.epoch(0)) {
    sentences += batch.valid();
    for (const std::string side : {"source", "target"}) {
      const st::Tensor& lengths = batch[side + "_length"];
      const auto* const first = lengths.data<std::int64_t>();
      tokens = std::accumulate(first, first + lengths.size(), tokens);
      cells += batch[side].size();
    }
  }
  std::cout << sentences << " pairs, " << tokens << " tokens, " << cells - tokens
            << " of padding\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
