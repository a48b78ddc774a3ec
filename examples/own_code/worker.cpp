// A worker program with two sources and an op of its own:
//
//     stoker run examples/own_code/spirals.json --worker-program build/bin/stoker-example-worker

#include <stoker/worker.hpp>

#include "sentence_pairs.hpp"
#include "solarize.hpp"
#include "spirals.hpp"

int main(int argc, char** argv) {
  return stoker::worker_main<example::Spirals, example::SentencePairs, example::Solarize>(argc,
                                                                                          argv);
}
