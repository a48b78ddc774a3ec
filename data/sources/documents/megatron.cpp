#include "data/sources/source_kind.hpp"
#include "stoker/errors.hpp"

namespace stoker {

const SourceKind<Megatron> kinds::kMegatron{
    .summary = "The documents in Megatron's `.bin` and `.idx` files.",
    .open = [](const Megatron& /*spec*/, const Limits& /*limits*/) -> std::unique_ptr<Source> {
      throw PipelineError("source: megatron cannot be read yet");
    },
};

}  // namespace stoker
