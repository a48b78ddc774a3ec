#include "stoker/listings.hpp"

#include "data/listings/stored_listing.hpp"
#include "data/sources/source.hpp"
#include "data/storage/remote/listing_memory.hpp"
#include "data/storage/remote/network_wait.hpp"
#include "pipeline/spec/mixture_spec.hpp"
#include "stoker/errors.hpp"
#include "workers/wrappers/column_use.hpp"

namespace stoker {
namespace {

/// Lists the built-in sources at or inside `where`, and returns how many samples they have.
// NOLINTNEXTLINE(misc-no-recursion): a pipeline has only a few sources around sources.
std::int64_t list_stored(SourceSpec spec, std::string where, ColumnUse use, const Limits& limits,
                         ListingWriter& writer, const std::function<void()>& alive) {
  while (is_wrapper(spec) && !std::holds_alternative<Mixture>(spec)) {
    use = use_inside(spec, where, std::move(use), where + ".source");
    where += ".source";
    spec = inner_sources(spec).front();
  }
  if (std::holds_alternative<Mixture>(spec)) {
    std::erase(use.named, kPartColumn);
    std::int64_t samples = 0;
    for (std::size_t number = 0; const SourceSpec& part : inner_sources(spec)) {
      samples += list_stored(part, place_of_part(where, number++), use, limits, writer, alive);
    }
    return samples;
  }
  if (std::holds_alternative<UserSpec>(spec)) {
    throw PipelineError(where + ": only a built-in source has listings to store");
  }
  const std::unique_ptr<Source> source = open_source(spec, limits);
  source->listings().settings().writer = &writer;
  source->prepare(std::move(use));
  const std::vector<std::uint8_t> listed = source->list(alive);
  const Index index(listed);
  admit(index.catalog());
  return index.size();
}

}  // namespace

StoredListings store_listings(const Pipeline& pipeline,
                              const std::optional<std::filesystem::path>& output,
                              const std::function<bool()>& interrupt) {
  const PipelineSpec& spec = spec_of(pipeline);
  ListingWriter writer(output);
  const auto alive = [&] {
    if (interrupt && interrupt()) throw Interrupted();
  };
  const NetworkWait wait({.alive = alive, .listing = std::make_shared<ListingMemory>()});
  const std::int64_t samples = list_stored(spec.source, "source", use_of_columns(spec, "source"),
                                           spec.limits, writer, alive);
  ListingWriter::Result result = writer.finish();
  return {samples, std::move(result.data_folder), std::move(result.written), result.kept};
}

}  // namespace stoker
