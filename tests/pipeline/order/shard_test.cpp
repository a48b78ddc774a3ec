#include <unistd.h>

#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "stoker/errors.hpp"
#include "stoker/options.hpp"
#include "tests/support/catch.hpp"

namespace stoker {
namespace {

/// While it lives, the environment is these NAME=VALUE words and nothing else.
class Environment {
 public:
  explicit Environment(const std::string& text) {
    std::istringstream in(text);
    for (std::string word; in >> word;) words_.push_back(word);
    for (std::string& word : words_) pointers_.push_back(word.data());
    pointers_.push_back(nullptr);
    environ = pointers_.data();
  }
  Environment(const Environment&) = delete;
  Environment& operator=(const Environment&) = delete;
  ~Environment() { environ = before_; }

 private:
  char** before_ = environ;
  std::vector<std::string> words_;
  std::vector<char*> pointers_;
};

Shard under(const std::string& variables) {
  const Environment environment(variables);
  return Shard::from_environment();
}

const std::string kTorchrun = " RANK=5 WORLD_SIZE=8 LOCAL_RANK=1 LOCAL_WORLD_SIZE=4 ";
const std::string kOpenMpi =
    " OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=6 OMPI_COMM_WORLD_LOCAL_RANK=0"
    " OMPI_COMM_WORLD_LOCAL_SIZE=2 ";
const std::string kSrun =
    " SLURM_PROCID=9 SLURM_NTASKS=32 SLURM_STEP_NUM_TASKS=11 SLURM_STEP_ID=0 SLURM_LOCALID=1"
    " SLURM_JOB_NODELIST=n[1-4] SLURM_TASKS_PER_NODE=8(x4) SLURM_STEP_TASKS_PER_NODE=4(x2),3 ";

TEST_CASE("without a launcher, the shard is the whole job") {
  CHECK(under("") == Shard{0, 1, -1, 1});
  CHECK(under("RANK= WORLD_SIZE=") == Shard{0, 1, -1, 1});
}

TEST_CASE("torchrun, Open MPI and srun are understood") {
  CHECK(under(kTorchrun) == Shard{5, 8, 1, 4});
  CHECK(under("RANK=1 WORLD_SIZE=2") == Shard{1, 2, -1, 1});
  CHECK(under(kOpenMpi) == Shard{2, 6, 0, 2});
  CHECK(under(kSrun + "SLURM_NODEID=2") == Shard{9, 11, 1, 3});
  CHECK(under("SLURM_PROCID=0 SLURM_NTASKS=4 SLURM_LOCALID=0") == Shard{0, 4, 0, 1});
}

TEST_CASE("MPICH, Intel MPI and DeepSpeed are understood") {
  const std::string hydra = " PMI_RANK=3 PMI_SIZE=6 MPI_LOCALRANKID=1 MPI_LOCALNRANKS=2 ";
  CHECK(under(hydra) == Shard{3, 6, 1, 2});
  CHECK(under(kSrun + hydra) == Shard{3, 6, 1, 2});
  CHECK(under(kSrun + "PMI_RANK=9 PMI_SIZE=11") == under(kSrun));
  CHECK(under("RANK=5 WORLD_SIZE=8 LOCAL_RANK=1 LOCAL_SIZE=4") == Shard{5, 8, 1, 4});
  CHECK(under(kTorchrun + "LOCAL_SIZE=2") == under(kTorchrun));
  CHECK(under("LOCAL_SIZE=large") == Shard{});
}

TEST_CASE("the shell of srun --pty is one process, but what is launched from it has ranks") {
  const std::string shell =
      " SLURM_PROCID=0 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=4 SLURM_PTY_PORT=7 ";
  CHECK(under(shell) == Shard{});
  CHECK(under(shell + kTorchrun) == under(kTorchrun));
  CHECK(under(kSrun + "SLURM_PTY_PORT=7") == under(kSrun));
}

TEST_CASE("Slurm's list gives the ranks on each node") {
  CHECK(under(kSrun + "SLURM_NODEID=0").local_world == 4);
  CHECK(under(kSrun + "SLURM_NODEID=1").local_world == 4);
  CHECK(under(kSrun + "SLURM_NODEID=3").local_world == 1);
  CHECK(under("SLURM_PROCID=1 SLURM_NTASKS=4 SLURM_TASKS_PER_NODE=2(x").local_world == 1);
}

TEST_CASE("an sbatch script without srun is one process") {
  CHECK(under("SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_LOCALID=0 SLURM_JOB_NODELIST=n1") == Shard{});
}

TEST_CASE("the innermost launcher wins") {
  CHECK(under(kSrun + kOpenMpi + kTorchrun) == under(kTorchrun));
  CHECK(under(kSrun + kOpenMpi) == under(kOpenMpi));
}

TEST_CASE("a malformed variable is named") {
  const auto refusal = [](const std::string& variables) {
    return test::message_of<PipelineError>([&] { return under(variables); });
  };
  CHECK(refusal("RANK=1") == "RANK is set, but WORLD_SIZE is not");
  CHECK(refusal("RANK=2 WORLD_SIZE=2") == "RANK=2 is not below WORLD_SIZE=2");
  CHECK_THAT(refusal("RANK=-1 WORLD_SIZE=2"), ContainsSubstring(R"(RANK="-1")"));
  CHECK_THAT(refusal("SLURM_PROCID=1 SLURM_NTASKS=2x"), ContainsSubstring(R"(SLURM_NTASKS="2x")"));
}

}  // namespace
}  // namespace stoker
