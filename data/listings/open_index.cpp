#include "data/listings/open_index.hpp"

#include <fmt/core.h>

#include "base/system/faults.hpp"
#include "data/listings/mapped_index.hpp"
#include "data/sources/source.hpp"

namespace stoker {
namespace {

std::optional<IndexLocation> list_by_recipe(Bytes recipe, std::optional<FileIdentity> damaged,
                                            const std::function<void()>& alive) {
  constexpr std::string_view kLost = "its index in the cache is lost, and cannot be made again";
  std::vector<std::uint8_t> listed;
  try {
    const std::unique_ptr<Source> source = open_by_recipe(recipe);
    source->listings().settings().damaged = damaged;
    listed = source->list(alive);
  } catch (const ListingFault& fault) {
    throw IoFault(fmt::format("{}: {}", kLost, fault.what()));
  } catch (const PipelineError& error) {
    throw LastingFault(fmt::format("{}: {}", kLost, error.what()));
  }
  Unpacker in(listed);
  const IndexParts parts = IndexParts::unpack(in);
  if (parts.file.empty()) return std::nullopt;
  return IndexLocation::unpack(parts.file);
}

}  // namespace

Index open_index(Bytes bytes, std::function<void()> alive) try {
  // The parts of a mixture are opened later, so this may be called after the return.
  return Index(bytes, [alive = std::move(alive)](Bytes description) {
    IndexLocation location = IndexLocation::unpack(description);
    ListIndexAgain list_again = [recipe = std::move(location.recipe),
                                 alive](std::optional<FileIdentity> damaged) {
      return list_by_recipe(recipe, damaged, alive);
    };
    return map_index(std::move(location), std::move(list_again), alive);
  });
} catch (const LastingFault& fault) {
  throw PipelineError(fmt::format("source: {}", fault.what()));
} catch (const IoFault& fault) {
  throw ListingFault(fmt::format("source: {}", fault.what()));
}

}  // namespace stoker
