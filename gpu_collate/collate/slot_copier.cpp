#include "gpu_collate/collate/slot_copier.hpp"

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "base/system/log.hpp"

namespace stoker::gpu {
namespace {

constexpr std::size_t kPinnedCopies = 64;
constexpr std::size_t kStagedCopies = 4;

}  // namespace

void SlotCopier::attach(std::span<const MutableBytes> rings, std::size_t slot_bytes) {
  const char* const setting = std::getenv("STOKER_PIN_RINGS");
  const bool forbidden = setting != nullptr && std::string_view(setting) == "0";
  staged_ = forbidden || !std::ranges::all_of(rings, [&](MutableBytes ring) {
              return pins_.emplace_back(device_.pin(ring)) != nullptr;
            });
  if (staged_) {
    pins_.clear();
    log::warn(std::string(forbidden ? "STOKER_PIN_RINGS is 0" : "the rings cannot be pinned") +
              ", so samples are staged through pinned memory, which costs one more copy");
  }
  copies_.resize(staged_ ? kStagedCopies : kPinnedCopies);
  for (Copy& copy : copies_) {
    copy.over = device_.make_event(/*timed=*/false);
    if (staged_) copy.staging = device_.allocate_pinned(slot_bytes);
  }
}

void SlotCopier::detach() {
  // The rings are about to be unmapped, so the pins must go even if the wait fails.
  const auto pins = std::move(pins_);
  device_.synchronize(stream());
  finished_ = started_;
}

void SlotCopier::copy(Bytes slot, std::uint8_t* to) {
  const Copy& copy = copies_[started_++ % copies_.size()];
  if (!slot.empty()) {
    if (staged_) copy_bytes(slot, copy.staging.get());
    device_.copy(to, staged_ ? copy.staging.get() : slot.data(), slot.size(), stream());
  }
  device_.record(copy.over.get(), stream());
}

std::uint64_t SlotCopier::finished() {
  while (finished_ < started_ && device_.done(copies_[finished_ % copies_.size()].over.get())) {
    ++finished_;
  }
  return finished_;
}

}  // namespace stoker::gpu
