// `stoker run`

#include <fmt/format.h>
#include <unistd.h>

#include <exception>

#include "base/system/clock.hpp"
#include "cli/commands/commands.hpp"
#include "cli/input.hpp"
#include "cli/output/dump.hpp"
#include "cli/output/output.hpp"
#include "cli/output/progress_bar.hpp"
#include "cli/output/report.hpp"
#include "cli/state_files.hpp"

namespace stoker::cli {
namespace {

/// Takes the batches of a run. However that ends, `position()` is the place after the last batch
/// whose dump and digest were written whole, so a resumed run neither repeats nor misses a line.
class Run {
 public:
  Run(const RunCommand& command, Loader& loader)
      : command_(command),
        dump_(for_rank(command.dump, command.input.options.shard.rank)),
        loader_(loader),
        position_{loader.state()} {}

  void take_all() {
    for (std::int64_t epoch = next_epoch(); epoch < command_.epochs && !has_enough(); ++epoch) {
      throw_if_stopped();
      take_epoch(epoch);
    }
  }

  [[nodiscard]] State position() const { return position_.get(); }

 private:
  [[nodiscard]] std::int64_t next_epoch() const { return position_.without_parts.epoch; }
  [[nodiscard]] bool has_enough() const { return batches_ == command_.batches; }

  void take_epoch(std::int64_t epoch) {
    const std::string label = fmt::format("epoch {}", epoch);
    // With a token budget, counting the steps takes a pass over all the lengths.
    const std::int64_t steps = bar_.enabled() && !loader_.is_stream() ? loader_.steps(epoch) : 0;
    for (const Batch& batch : loader_.epoch(epoch)) {
      write(batch);
      position_ = batch.deferred_state();
      ++batches_;
      samples_ += batch.valid();
      bar_.show(label, batch.step() + 1, steps, samples_);
      if (has_enough() || next_epoch() >= command_.epochs) {
        wait_until_finished(batch);
        return;
      }
      throw_if_stopped();
    }
    position_ = {loader_.state()};  // A stream's end may be found only after its last batch.
  }

  void write(const Batch& batch) {
    if (!dump_.empty()) dump_batch(batch, dump_, batches_);
    if (!command_.digest) return;
    const std::string line = digest_line(batch);
    if (::isatty(STDOUT_FILENO) != 0) bar_.erase();
    throw_if_stopped();
    print(line);
  }

  const RunCommand& command_;
  std::filesystem::path dump_;
  Loader& loader_;
  DeferredState position_;
  std::int64_t batches_ = 0;
  std::int64_t samples_ = 0;
  ProgressBar bar_;
};

void resume(Loader& loader, const State& state, const RunCommand& command) {
  const std::string file = for_rank(command.resume, command.input.options.shard.rank).string();
  try {
    loader.load_state(state);
  } catch (const PipelineError& error) {
    throw PipelineError(fmt::format("{}: {}", file, error.what()));
  }
  if (state.epoch >= command.epochs) {
    remark(
        fmt::format("nothing to do: {} is at epoch {}, and the run ends as epoch {} begins "
                    "(raise --epochs to go on)",
                    file, state.epoch, command.epochs));
  }
}

/// Returns the seconds that the batches took.
double take_and_save(const RunCommand& command, Loader& loader, std::optional<StateFile>& file) {
  Run run(command, loader);
  if (file) file->begin(run.position());
  const auto save = [&] {
    if (file) file->save(run.position());
  };
  const Stopwatch stopwatch;
  try {
    run.take_all();
  } catch (const Interrupted&) {
    // What was done so far is saved and reported as usual, and `main` sets the exit status.
    if (stop_signal() == 0) throw;
  } catch (const OutputClosed&) {
    save();
    throw;
  } catch (const std::exception&) {
    try {
      save();
    } catch (const Error& error) {  // It must not hide why the run failed.
      remark(fmt::format("error: {}", error.what()));
    }
    throw;
  }
  const double seconds = stopwatch.seconds();
  save();
  return seconds;
}

}  // namespace

int execute(const RunCommand& command) {
  const Shard& shard = command.input.options.shard;
  const Pipeline pipeline = open_pipeline(command.input.pipeline);
  std::optional<State> start;
  if (!command.resume.empty()) start = read_state(command.resume, shard);
  if (!command.dump.empty()) prepare_dump_folder(for_rank(command.dump, shard.rank));
  std::optional<StateFile> file;
  if (!command.save_state.empty()) file.emplace(command.save_state, shard);

  Loader loader(pipeline, interruptible(command.input.options));
  if (start) resume(loader, *start, command);
  const double seconds = take_and_save(command, loader, file);

  const std::string text = report(loader.stats(), seconds, loader.device());
  if (command.digest) {
    print_aside(text);
  } else {
    print(text);
  }
  return kSuccess;
}

}  // namespace stoker::cli
