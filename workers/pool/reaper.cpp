#include "workers/pool/reaper.hpp"

#include <algorithm>
#include <utility>

#include "base/system/clock.hpp"

namespace stoker {
namespace {

constexpr double kSoonestCollection = 0.001;
constexpr double kLatestCollection = 1;

}  // namespace

Reaper::Reaper(EventLoop& loop) : timer_(loop, [this] { collect(); }) {}

Reaper::~Reaper() {
  const Stopwatch waited;
  for (const auto& process : processes_) process->end(Process::kSecondsToEnd - waited.seconds());
}

void Reaper::adopt(std::unique_ptr<Process> process) {
  process->kill();
  if (process->wait(0)) return;
  processes_.push_back(std::move(process));
  period_ = kSoonestCollection;
  timer_.fire_within(period_);
}

void Reaper::collect() {
  std::erase_if(processes_, [](const auto& process) { return process->wait(0); });
  period_ = std::min(2 * period_, kLatestCollection);
  if (!processes_.empty()) timer_.fire_within(period_);
}

}  // namespace stoker
