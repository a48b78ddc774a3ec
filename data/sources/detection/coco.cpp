#include "data/sources/source_kind.hpp"
#include "stoker/errors.hpp"

namespace stoker {

const SourceKind<Coco> kinds::kCoco{
    .summary = "Images and their objects.",
    .open = [](const Coco&, const Limits&) -> std::unique_ptr<Source> {
      throw PipelineError("source: this build cannot read coco");
    },
};

}  // namespace stoker
