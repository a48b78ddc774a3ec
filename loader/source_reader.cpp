#include "stoker/source_reader.hpp"

#include "base/system/faults.hpp"
#include "base/text/text.hpp"
#include "data/listings/open_index.hpp"
#include "data/storage/remote/listing_memory.hpp"
#include "data/storage/remote/network_wait.hpp"
#include "stoker/errors.hpp"
#include "workers/wrappers/opener.hpp"
#include "workers/wrappers/sample_reader.hpp"

namespace stoker {
namespace {

std::shared_ptr<Source> open_built_in(Opener& opener) {
  const PipelineSpec& spec = opener.pipeline();
  if (has_own_code(spec.source)) {
    throw PipelineError("source: your own code runs only in a worker program; make a Loader");
  }
  return opener.open(spec.source, "source");
}

std::vector<std::uint8_t> list_here(Source& source, const std::function<bool()>& interrupt) {
  const auto alive = [&] {
    if (interrupt && interrupt()) throw Interrupted();
  };
  const NetworkWait wait({.alive = alive, .listing = std::make_shared<ListingMemory>()});
  try {
    return source.list(alive);
  } catch (const SurveyNeeded& survey) {
    throw PipelineError(survey.where + ": " + survey.activity + " takes workers; make a Loader");
  }
}

}  // namespace

struct SourceReader::Listed {
  Listed(const Description& description, const std::function<bool()>& interrupt)
      : pipeline(description),
        opener(spec_of(pipeline), {}, {}),
        source(open_built_in(opener)),
        bytes(list_here(*source, interrupt)),
        index(open_index(bytes)) {
    admit(index.catalog());
  }

  Pipeline pipeline;
  Opener opener;
  std::shared_ptr<Source> source;
  std::vector<std::uint8_t> bytes;
  Index index;
};

SourceReader::SourceReader(const Description& source, const std::function<bool()>& interrupt)
    : listed_(std::make_unique<Listed>(source, interrupt)) {}

SourceReader::~SourceReader() = default;

std::int64_t SourceReader::size() const { return listed_->index.size(); }

const std::vector<std::string>& SourceReader::classes() const {
  return listed_->index.catalog().classes;
}

FunctionInput SourceReader::columns(const std::vector<std::string>& names) const {
  return SampleReader(*listed_->source, listed_->index, names, "source").input();
}

NamedSample SourceReader::read(std::int64_t index, const std::vector<std::string>& names) {
  if (index < 0 || index >= size()) {
    throw Error(fmt::format("there is no sample {} among {}", index, size()));
  }
  const auto error_of = [&](const std::exception& fault) {
    return SampleError(fmt::format("{}: {}", listed_->index.location(index), fault.what()), index);
  };
  try {
    std::vector<std::string>& left_out = listed_->opener.left_out();
    left_out.clear();
    NamedSample sample =
        SampleReader(*listed_->source, listed_->index, names, "source").read(index, {0, index});
    if (!left_out.empty()) throw BadData(as_one_message(left_out));
    return sample;
  } catch (const BadData& fault) {
    throw error_of(fault);
  } catch (const IoFault& fault) {
    throw error_of(fault);
  } catch (const UserFault& fault) {
    throw error_of(fault);
  }
}

}  // namespace stoker
