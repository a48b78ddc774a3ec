#include "stoker/listings.hpp"

#include "data/listings/stored_listing.hpp"
#include "data/sources/source.hpp"
#include "data/storage/remote/listing_memory.hpp"
#include "data/storage/remote/network_wait.hpp"
#include "stoker/errors.hpp"
#include "workers/wrappers/column_use.hpp"

namespace stoker {

StoredListings store_listings(const Pipeline& pipeline,
                              const std::optional<std::filesystem::path>& output,
                              const std::function<bool()>& interrupt) {
  const PipelineSpec& spec = spec_of(pipeline);
  SourceSpec innermost = spec.source;
  std::string where = "source";
  for (; is_wrapper(innermost); where += ".source") innermost = inner_sources(innermost).front();
  if (std::holds_alternative<UserSpec>(innermost)) {
    throw PipelineError(where + ": only a built-in source has listings to store");
  }
  ListingWriter writer(output);
  const std::unique_ptr<Source> source = open_source(innermost, spec.limits);
  source->listings().settings().writer = &writer;
  source->prepare(use_of_columns(spec, where));
  const auto alive = [&] {
    if (interrupt && interrupt()) throw Interrupted();
  };
  const NetworkWait wait({.alive = alive, .listing = std::make_shared<ListingMemory>()});
  const std::vector<std::uint8_t> listed = source->list(alive);
  const Index index(listed);
  admit(index.catalog());
  ListingWriter::Result result = writer.finish();
  return {index.size(), std::move(result.data_folder), std::move(result.written), result.kept};
}

}  // namespace stoker
