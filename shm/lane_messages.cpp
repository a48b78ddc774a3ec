#include "shm/lane_messages.hpp"

#include "base/tensor/packing.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

void put_counts(Packer& out, std::initializer_list<std::int64_t> counts) {
  for (const std::int64_t count : counts) out.number(to_size(count));
}

std::int64_t take_count(Unpacker& in) { return static_cast<std::int64_t>(in.number()); }

void put_snapshot(Packer& out, const LaneSnapshot& snapshot) {
  put_counts(out, {snapshot.item});
  out.array(snapshot.saved);
}

LaneSnapshot take_snapshot(Unpacker& in) { return {take_count(in), std::string(in.text())}; }

}  // namespace

std::vector<std::uint8_t> pack(const LaneRequest& request) {
  Packer out;
  for (const LaneDemand& each : request) {
    put_counts(out, {each.epoch, each.lane, each.keep_from, each.needed, each.wanted,
                     each.starts ? 1 : 0, each.from ? 1 : 0});
    if (each.from) put_snapshot(out, *each.from);
  }
  return out.finish();
}

std::vector<std::uint8_t> pack(const LaneReport& report) {
  Packer out;
  for (const LaneProgress& each : report) {
    put_counts(out, {each.epoch, each.lane, each.drawn, each.ended ? 1 : 0});
    out.array(each.failure);
    out.number(each.snapshots.size());
    for (const LaneSnapshot& snapshot : each.snapshots) put_snapshot(out, snapshot);
  }
  return out.finish();
}

LaneRequest unpack_lane_request(Bytes bytes) try {
  LaneRequest request;
  for (Unpacker in(bytes); !in.empty();) {
    request.push_back({take_count(in), take_count(in), take_count(in), take_count(in),
                       take_count(in), in.number() != 0});
    if (in.number() != 0) request.back().from = take_snapshot(in);
  }
  return request;
} catch (const std::out_of_range&) {
  throw WorkerError("a request for a lane's items is malformed");
}

LaneReport unpack_lane_report(Bytes bytes) try {
  LaneReport report;
  for (Unpacker in(bytes); !in.empty();) {
    report.push_back(
        {take_count(in), take_count(in), take_count(in), in.number() != 0, std::string(in.text())});
    for (std::uint64_t left = in.number(); left > 0; --left) {
      report.back().snapshots.push_back(take_snapshot(in));
    }
  }
  return report;
} catch (const std::out_of_range&) {
  throw WorkerError("a worker's report on its lanes is malformed");
}

}  // namespace stoker
