#include "base/system/traffic.hpp"

#include <atomic>

namespace stoker {
namespace {

Traffic counted_traffic;

}  // namespace

void count_traffic(Traffic::Figure figure, std::uint64_t amount) {
  std::atomic_ref(counted_traffic.*figure)
      .fetch_add(static_cast<std::int64_t>(amount), std::memory_order_relaxed);
}

void take_traffic(Traffic& total) {
  Traffic::for_each_figure([&](Traffic::Figure figure) {
    const std::atomic_ref count(counted_traffic.*figure);
    // This runs for every sample, and a load costs far less than an exchange.
    if (count.load(std::memory_order_relaxed) != 0) total.*figure += count.exchange(0);
  });
}

}  // namespace stoker
