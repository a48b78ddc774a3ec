#include "data/sources/source_kind.hpp"
#include "stoker/errors.hpp"

namespace stoker {

const SourceKind<Yolo> kinds::kYolo{
    .summary = "Images and their objects.",
    .open = [](const Yolo&, const Limits&) -> std::unique_ptr<Source> {
      throw PipelineError("source: this build cannot read yolo");
    },
};

}  // namespace stoker
