#include "base/text/json.hpp"
#include "workers/wrappers/opener.hpp"

namespace stoker {

const WrapperKind<Mixture> kinds::kMixture{
    [](Opener& /*opener*/, const Mixture& /*spec*/,
       const std::string& where) -> std::unique_ptr<Wrapper> {
      refuse(where, "a mixture cannot be read yet");
    }};

}  // namespace stoker
