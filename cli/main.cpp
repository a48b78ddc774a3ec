// The `stoker` program: runs one command, and turns how it ended into a line and an exit status.

#include <exception>
#include <new>
#include <string>

#include "cli/command_line.hpp"
#include "cli/input.hpp"
#include "cli/output/output.hpp"
#include "stoker/errors.hpp"

namespace stoker::cli {
namespace {

int fail(int status, const char* message) noexcept {
  try {
    remark(std::string("error: ") + message);
  } catch (const std::bad_alloc&) {
    print_aside("stoker: error: out of memory\n");
  }
  return status;
}

int run_program(int argc, const char* const* argv) noexcept {
  try {
    const std::optional<Command> command = parse_command_line(argc, argv);
    if (!command) return kSuccess;
    return std::visit([](const auto& chosen) { return execute(chosen); }, *command);
  } catch (const OutputClosed&) {
    return kSuccess;
  } catch (const Interrupted&) {
    return kFault;
  } catch (const PipelineError& error) {
    return fail(kUsage, error.what());
  } catch (const std::bad_alloc&) {
    return fail(kFault, "out of memory");
  } catch (const std::exception& error) {
    return fail(kFault, error.what());
  }
}

}  // namespace
}  // namespace stoker::cli

int main(int argc, char** argv) {
  namespace cli = stoker::cli;
  cli::reserve_standard_streams();
  cli::watch_signals();
  const int status = cli::run_program(argc, argv);
  if (cli::stop_signal() == 0) return status;
  cli::print_aside("stoker: interrupted\n");
  return cli::exit_status_for(cli::stop_signal());
}
