// `stoker cache`

#include "stoker/cache.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/commands/commands.hpp"
#include "cli/output/output.hpp"
#include "cli/output/report.hpp"

namespace stoker::cli {
namespace {

std::string usage_text(const CacheUsage& usage) {
  return fmt::format("{}: {} of {}\n", usage.folder.string(),
                     size_text(usage.download_bytes + usage.derived_bytes),
                     size_text(usage.limit_bytes)) +
         table_row("downloads", size_text(usage.download_bytes)) +
         table_row("derived",
                   size_text(usage.derived_bytes) + " of listings, indexes and unpacked copies");
}

}  // namespace

int execute(const CacheCommand& command) {
  using Json = nlohmann::ordered_json;
  Json json = {{"folders", Json::array()}};
  std::string text;
  if (command.clear) {
    const std::uint64_t freed = clear_cache();
    json["freed_bytes"] = freed;
    text = fmt::format("Removed {}.\n", size_text(freed));
  }
  for (const CacheUsage& usage : cache_usage()) {
    json["folders"].push_back({{"folder", usage.folder.string()},
                               {"limit_bytes", usage.limit_bytes},
                               {"download_bytes", usage.download_bytes},
                               {"derived_bytes", usage.derived_bytes}});
    text += usage_text(usage);
  }
  print(command.json ? json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n" : text);
  return kSuccess;
}

}  // namespace stoker::cli
