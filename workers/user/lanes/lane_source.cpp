#include "workers/user/lanes/lane_source.hpp"

#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>

#include "base/system/faults.hpp"
#include "pipeline/order/stream/lane_grid.hpp"
#include "workers/user/user_calls.hpp"
#include "workers/user/user_source.hpp"

namespace stoker {
namespace {

/// Tasks wait while a worker draws, so it reports after this many seconds.
constexpr double kLongestDraw = 0.008;

constexpr std::int64_t kExampleItems = 16;
constexpr std::size_t kMemoTable = 0;

std::int64_t lanes_of(UserStream& stream, const std::string& where) {
  const std::int64_t lanes = ask(where, [&] { return stream.lanes(); });
  if (lanes >= 1 && lanes <= kMostLanes) return lanes;
  throw PipelineError(
      fmt::format("{}: expected 1 to {} lanes, found {}", where, kMostLanes, lanes));
}

/// Items are made and dropped by the megabyte. By default the C library would hand that memory back
/// to the kernel each time, and every photo would cost page faults.
void keep_freed_memory() {
  ::mallopt(M_MMAP_THRESHOLD, 32 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 128 << 20);
}

}  // namespace

LaneSource::LaneSource(std::unique_ptr<UserStream> stream, const std::string& name,
                       const PipelineSpec& spec, std::optional<std::uint64_t> packing)
    : Source(spec.limits),
      stream_(std::move(stream)),
      where_(fmt::format("source ({})", name)),
      count_(lanes_of(*stream_, where_)),
      context_{*stream_, name, key(spec, name), lane_window(spec, count_)},
      packing_(packing) {
  keep_freed_memory();
}

std::vector<std::uint8_t> LaneSource::list(const std::function<void()>& /*alive*/) {
  UserStream::Output output = ask(where_, [&] { return stream_->output(); });
  IndexBuilder index;
  index.fingerprint().add(context_.name);
  if (packing_) index.fingerprint().add(*packing_);
  index.begin_group("");
  index.add_numbered(1);  // No index is empty.
  index.set_table(kMemoTable, std::move(output.memo));
  return index.finish({.schema = schema_of(output.columns, where_),
                       .classes = std::move(output.classes),
                       .root = context_.name + " ",
                       .notes = {},
                       .is_stream = true,
                       .lanes = count_});
}

void LaneSource::prepare(const Index& index) {
  if (declared_) return;
  ask(where_, [&] { stream_->recall(text_of(index.table<std::uint8_t>(kMemoTable))); });
  declared_.emplace();
  for (const Column& column : index.catalog().schema) {
    declared_->push_back(ValueType::of(column));
    declared_by_.push_back(fmt::format("columns(), for \"{}\",", column.name));
  }
  types_.resize(declared_->size());
}

LaneReport LaneSource::draw(const LaneRequest& request, double timeout,
                            const std::function<void()>& alive) {
  context_.timeout = timeout;
  context_.alive = alive;
  has_had_request_ = true;
  example_.reset();
  take_demands(request);
  draw_ahead(request);
  LaneReport report;
  for (auto& [key, lane] : lanes_) {
    if (auto progress = lane.take_progress()) report.push_back(std::move(*progress));
  }
  return report;
}

void LaneSource::take_demands(const LaneRequest& request) {
  std::map<Key, Lane> kept;
  for (const LaneDemand& demand : request) {
    if (!demand.starts) kept.insert(lanes_.extract({demand.epoch, demand.lane}));
  }
  lanes_ = std::move(kept);
  for (const LaneDemand& demand : request) {
    const Key key{demand.epoch, demand.lane};
    if (demand.starts) lanes_.try_emplace(key, context_, demand.epoch, demand.lane, demand.from);
    Lane& lane = lanes_.at(key);
    lane.drop_before(demand.keep_from);
    while (lane.lacks(demand.needed)) lane.draw(demand.needed);
    if (demand.epoch < request.back().epoch) lane.close();
  }
}

// The lanes that are furthest behind go first, since a batch needs them all.
void LaneSource::draw_ahead(const LaneRequest& request) {
  std::vector<std::pair<Lane*, std::int64_t>> behind;
  for (const LaneDemand& demand : request) {
    Lane& lane = lanes_.at({demand.epoch, demand.lane});
    if (lane.lacks(demand.wanted)) behind.emplace_back(&lane, demand.wanted);
  }
  std::ranges::stable_sort(behind, {}, [](const auto& each) { return each.first->drawn(); });
  const Stopwatch clock;
  for (const auto& [lane, wanted] : behind) {
    while (lane->lacks(wanted)) {
      lane->draw(wanted);
      if (clock.seconds() > kLongestDraw) return;
    }
  }
}

const Lane::Item& LaneSource::replay(std::int64_t sample) {
  const std::int64_t item = sample / count_;
  Lane& lane = example_.emplace(context_, 0, sample % count_);
  lane.drop_before(item);
  while (lane.lacks(item + 1)) lane.draw(item + 1);
  lane.close();
  if (lane.take_progress().value().ended) throw BadData("the lane has ended before this item");
  return lane.item(item);
}

// Each call gives another, since the last may have been found bad in decoding.
const Lane::Item& LaneSource::next_example() {
  const std::int64_t candidates = std::max(kExampleItems, count_);
  for (std::int64_t tried = 1;; ++tried) {
    try {
      return replay(examples_++ % candidates);
    } catch (const BadData&) {
      if (tried == candidates) throw;
    }
  }
}

void LaneSource::turn_to(const Index& index, std::int64_t sample, Place place) {
  prepare(index);
  if (sample == kExampleItem) {
    item_ = &next_example();
  } else if (!has_had_request_) {
    item_ = &replay(sample);
  } else if (const auto lane = lanes_.find({place.epoch, sample % count_}); lane != lanes_.end()) {
    item_ = &lane->second.item(sample / count_);
  } else {
    throw UserFault("the lane is no longer held");
  }
  if (item_->sample.size() != types_.size()) {
    throw UserFault(fmt::format("{}: columns() has {} columns, and next() returned {}",
                                context_.name, types_.size(), item_->sample.size()));
  }
  for (std::size_t column = 0; column < types_.size(); ++column) {
    const auto [dtype, shape] = returned_type(item_->sample[column], declared_.value()[column],
                                              context_.name, declared_by_[column]);
    types_[column] = {dtype, shape};
  }
}

Value LaneSource::open(const Index& /*index*/, std::int64_t /*sample*/, std::size_t column) {
  return Value(item_->bytes(column));
}

std::string LaneSource::file_of(const Index& /*index*/, std::int64_t /*sample*/) {
  throw UserFault(kNoFileOfItsOwn);
}

}  // namespace stoker
