// The snapshots of lanes in a state.

#include "loader/streams/lanes/lane_snapshots.hpp"

#include "stoker/errors.hpp"
#include "tests/fuzz/fuzz.hpp"

std::vector<std::string> fuzz::seeds() { return {"0:1:64:00ff7a;0:3:128:;", "12:0:0:80;"}; }

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    for (const auto& [epoch, lane, snapshot] : stoker::read_snapshots(fuzz::as_text(data, size))) {
      fuzz::require(epoch >= 0 && lane >= 0 && snapshot.item >= 0, "no number is negative");
      const auto again = stoker::read_snapshots(stoker::write_snapshot(epoch, lane, snapshot));
      fuzz::require(again.size() == 1 && again[0].epoch == epoch && again[0].lane == lane &&
                        again[0].snapshot.item == snapshot.item &&
                        again[0].snapshot.saved == snapshot.saved,
                    "an entry is read as it was written");
    }
  } catch (const stoker::PipelineError&) {  // NOLINT(bugprone-empty-catch): damaged
  }
  return 0;
}
