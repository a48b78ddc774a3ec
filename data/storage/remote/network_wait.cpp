#include "data/storage/remote/network_wait.hpp"

#include <utility>

#include "base/system/clock.hpp"
#include "base/system/traffic.hpp"

namespace stoker {
namespace {

thread_local const NetworkWait* innermost_wait = nullptr;

}  // namespace

NetworkWait::NetworkWait(Rules rules)
    : rules_(std::move(rules)), outer_(std::exchange(innermost_wait, this)) {}

NetworkWait::~NetworkWait() { innermost_wait = outer_; }

const NetworkWait::Rules& NetworkWait::rules() {
  static const auto* const defaults = new Rules;
  return innermost_wait != nullptr ? innermost_wait->rules_ : *defaults;
}

void NetworkWait::until(const std::function<bool()>& done) {
  for (Stopwatch watch;; rules().alive()) {
    const bool is_done = done();
    count_traffic(&Traffic::network_wait_nanoseconds,
                  static_cast<std::uint64_t>(watch.lap() * 1e9));
    if (is_done) return;
  }
}

}  // namespace stoker
