// `stoker index`

#include <fmt/format.h>

#include "cli/commands/commands.hpp"
#include "cli/input.hpp"
#include "cli/output/output.hpp"
#include "cli/output/report.hpp"
#include "stoker/listings.hpp"

namespace stoker::cli {

int execute(const IndexCommand& command) {
  const auto output = command.output.empty() ? std::nullopt : std::optional(command.output);
  const StoredListings stored =
      store_listings(open_pipeline(command.pipeline), output, [] { return stop_signal() != 0; });
  const std::string samples = counted(stored.samples, "sample", "samples");
  if (stored.written.empty() && stored.kept == 0) {
    print(fmt::format("{}; this source has no listing that could be stored\n", samples));
    return kSuccess;
  }
  std::uintmax_t bytes = 0;
  for (const std::filesystem::path& path : stored.written) {
    std::error_code error;
    if (const std::uintmax_t size = std::filesystem::file_size(path, error); !error) bytes += size;
  }
  print(fmt::format("{}; wrote {} ({}) under {}{}\n", samples,
                    counted(std::ssize(stored.written), "listing", "listings"), size_text(bytes),
                    output ? output->string() : stored.data_folder,
                    stored.kept == 0 ? "" : fmt::format(", and kept {}", stored.kept)));
  if (output) {
    print(fmt::format("copy all that is in {}, hidden folders too, to {}\n", output->string(),
                      stored.data_folder));
  }
  return kSuccess;
}

}  // namespace stoker::cli
