// Saves the loader's state with a model, and resumes from it. Runs on the CPU.
//
//     stoker-example-checkpoint FOLDER CHECKPOINT [STEPS]
//
// It stops after STEPS steps, as a job that is preempted would. Run it again and it goes on.
// However often it is stopped or killed, the model ends the same.

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <limits>
#include <span>
#include <stdexcept>
#include <stoker/stoker.hpp>
#include <string>

namespace fs = std::filesystem;
namespace st = stoker;

namespace {

constexpr int kEpochs = 3;

/// Stands in for weights: a number that depends on every pixel and label, and on their order.
using Model = std::uint64_t;

Model train_step(Model model, const st::Batch& batch) {
  const st::Tensor& images = batch["image"];
  const std::span pixels(images.data<std::uint8_t>(), images.size_bytes());
  const std::span labels(batch["label"].data<std::int64_t>(), batch.index().size());
  for (const std::uint8_t pixel : pixels) model = (model * 31) + pixel;
  for (const std::int64_t label : labels) model = (model * 31) + static_cast<Model>(label);
  return model;
}

/// The model and the state go in one file, replaced whole, so that they always match.
void save(const fs::path& file, Model model, const st::State& state) {
  const fs::path draft = file.string() + ".new";
  std::ofstream out(draft);
  out << model << ' ' << state.to_json() << '\n';
  out.close();
  if (!out) throw std::runtime_error("cannot write " + draft.string());
  fs::rename(draft, file);
}

Model restore(const fs::path& file, st::Loader& loader) {
  std::ifstream in(file);
  Model model = 0;
  std::string state;
  if (!std::getline(in >> model, state)) throw std::runtime_error("cannot read " + file.string());
  loader.load_state(st::State::from_json(state));
  return model;
}

void train(const fs::path& folder, const fs::path& checkpoint, std::int64_t steps) {
  const auto pipeline =
      st::Pipeline(st::ImageFolder{.path = folder})
          .field("image", st::DecodeImage{}, st::RandomResizedCrop{.size = 64}, st::RandomFlip{})
          .field("label")
          .shuffle()
          .batch(32);
  st::Loader loader(pipeline, {.device = "cpu"});
  Model model = fs::exists(checkpoint) ? restore(checkpoint, loader) : 0;

  for (std::int64_t epoch = loader.state().epoch; epoch < kEpochs; ++epoch) {
    for (const st::Batch& batch : loader.epoch(epoch)) {
      if (steps-- == 0) {
        std::cout << "stopped before step " << batch.step() << " of epoch " << epoch << '\n';
        return;
      }
      model = train_step(model, batch);
      save(checkpoint, model, batch.state());
    }
  }
  std::cout << "finished: model " << model << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3 && argc != 4) {
    std::cerr << "usage: stoker-example-checkpoint FOLDER CHECKPOINT [STEPS]\n";
    return 2;
  }
  try {
    train(argv[1], argv[2],
          argc == 4 ? std::stoll(argv[3]) : std::numeric_limits<std::int64_t>::max());
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
