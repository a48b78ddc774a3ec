// `stoker check`

#include "stoker/check.hpp"

#include <fmt/format.h>

#include "cli/commands/commands.hpp"
#include "cli/input.hpp"
#include "cli/output/output.hpp"
#include "cli/output/progress_bar.hpp"
#include "cli/output/report.hpp"

namespace stoker::cli {

int execute(const CheckCommand& command) {
  const Pipeline pipeline = open_pipeline(command.input.pipeline);
  std::int64_t checked = 0;
  std::int64_t bad = 0;
  std::int64_t damaged = 0;
  ProgressBar bar;
  try {
    check(pipeline, interruptible(command.input.options), [&](const CheckProgress& progress) {
      for (const Finding& finding : progress.findings) {
        ++(finding.bad ? bad : damaged);
        bar.erase();
        // `Error` keeps a message to one line, whatever is in the file's name.
        print(fmt::format("{}: {}\n", finding.bad ? "bad" : "damaged",
                          Error(finding.message).what()));
      }
      checked = progress.checked;
      bar.show("checking", checked, progress.samples, checked);
      throw_if_stopped();
    });
    bar.erase();
    print(fmt::format("{} checked: {} bad, {} damaged\n", counted(checked, "sample", "samples"),
                      grouped(bad), grouped(damaged)));
  } catch (const OutputClosed&) {
    // The exit status must still say that something was found.
    if (bad + damaged == 0) throw;
  }
  return bad + damaged == 0 ? kSuccess : kFault;
}

}  // namespace stoker::cli
