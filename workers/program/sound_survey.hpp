#pragma once

// A batch does not say what rate its sound has, so all of a field's clips must have the same. Where
// `decode_audio` names no rate or channels, the worker that lists the source takes them from its
// first clips. Whether a clip is bad then depends on the data alone, and not on the order, the
// rank, or the clips that a worker has met before.

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "data/sources/source.hpp"
#include "pipeline/plan/plan.hpp"

namespace stoker {

class UserOp;

/// One for each `AudioStep` of the plan, in order. It reads nothing for an op that has both keys.
/// Throws ListingFault if storage fails in a way that may pass, since skipping that clip would
/// make the result depend on timing.
std::vector<RequiredSound> survey_sound(const Plan& plan, Source& source, const Index& index,
                                        std::span<const std::unique_ptr<UserOp>> user_ops,
                                        const std::function<void()>& alive);

}  // namespace stoker
