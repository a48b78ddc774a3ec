#include "workers/program/executor.hpp"

#include <algorithm>
#include <utility>

#include "base/system/faults.hpp"
#include "data/listings/open_index.hpp"
#include "data/storage/store.hpp"
#include "workers/user/lanes/lane_source.hpp"

namespace stoker {
namespace {

constexpr std::size_t kLongestMessage = 8000;  // Room for a traceback.

/// A file that is missing from a folder that is still there was most likely deleted. But a mounted
/// bucket may fail to find one for a moment, so it is tried again for this many seconds.
constexpr double kMissingFileGrace = 3;

/// Whether a source puts its objects on the decoded pixels, whatever a picture's orientation.
bool places_its_objects(const SourceSpec& spec) {
  if (std::holds_alternative<Coco>(spec) || std::holds_alternative<Yolo>(spec)) return true;
  const std::vector<SourceSpec> inner = inner_sources(spec);
  return !inner.empty() && std::ranges::all_of(inner, places_its_objects);
}

}  // namespace

Executor::Executor(const PipelineSpec& spec, Toolkit& toolkit, Bytes index, RingWriter& ring)
    : source_(toolkit.source()),
      left_out_(toolkit.opener().left_out()),
      index_(open_index(index, [&ring] { ring.beat(); })),
      plan_(compile(spec, index_)),
      shapes_(RowShapes::of(spec, index_)),
      ring_(ring),
      backoff_(ring.timeout()),
      grace_(std::min(ring.timeout(), kMissingFileGrace)) {
  source_.show_life_with([&ring] { ring.beat(); });
  published_.resize(plan_.fields.size(), {.has_placed_objects = places_its_objects(spec.source)});
  for (const FieldPlan& field : plan_.fields) {
    const WorkerContext context{plan_.limits,
                                meter_,
                                toolkit.ops(),
                                field.leader ? &published_[*field.leader] : nullptr,
                                field.is_followed ? &published_[fields_.size()] : nullptr,
                                shapes_ ? &batch_shape_ : nullptr};
    fields_.emplace_back(field, column_for(field), context);
  }
  // What a listing downloaded counts. But it waited and read on many threads, and for no batch.
  Traffic& listing = ring.effort().traffic;
  take_traffic(listing);
  listing.network_wait_nanoseconds = listing.cache_hit_bytes = 0;
}

ColumnValue& Executor::column_for(const FieldPlan& field) {
  const auto found = std::ranges::find(columns_, field.columns, &ColumnValue::columns);
  if (found == columns_.end()) {
    return columns_.emplace_back(source_, index_, field.columns,
                                 WorkerContext{plan_.limits, meter_});
  }
  found->share();
  return *found;
}

void Executor::run(const Task& task) {
  const NetworkWait wait(network_rules(task));
  ring_.begin_task(task);
  meter_.enter(Meter::kRead);
  if (read_ahead_.pays()) announce_reads(task);
  // Before the rows, which may have to wait for a server. Their own requests still go first.
  if (!task.forecast.empty() && ring_.wanted(task)) prefetch_forecast(task);
  // Small slots speed up copying, which hardly matters beside decoding an image. There they would
  // only give the loader's thread more to do.
  const bool has_images = plan_.has_images();
  for (const TaskRow& row : task.rows) {
    if (!ring_.wanted(task)) break;
    if (!has_images) ring_.stay_in_cache();
    ring_.begin_sample(row.index);
    load(task, row);
    report_effort();
    ring_.end_sample();
  }
  meter_.enter(Meter::kNone);
  ring_.end_task(task);
  read_ahead_.end_task();
}

// A batch fails only once all its rows have ended, so the others must not each wait out an outage.
NetworkWait::Rules Executor::network_rules(const Task& task) const {
  const auto alive = [this, batch = task.batch_id] {
    ring_.beat();
    ring_.throw_if_closed();
    if (lost_batch_ == batch) throw IoFault("its server has failed for an earlier sample");
  };
  return {.alive = alive, .timeout = ring_.timeout(), .run = index_.digests().listed};
}

void Executor::prefetch_forecast(const Task& task) {
  if (std::exchange(forecast_since_, task.forecast_since) != task.forecast_since) {
    url_store().drop_forecasts();
  }
  if (!url_store().shares_prefetches()) return;
  NetworkWait::Rules rules = NetworkWait::rules();
  rules.is_forecast = true;
  const NetworkWait forecasting(std::move(rules));
  for (const std::int64_t sample : task.forecast) {
    ring_.beat();
    for (ColumnValue& column : columns_) column.prefetch(sample);
  }
}

LaneReport Executor::draw(const Opener& opener, const LaneRequest& request) {
  const Stopwatch clock;
  LaneReport report = opener.lanes(index_).draw(request, ring_.timeout(), [this] { ring_.beat(); });
  ring_.effort().read_seconds += clock.seconds();
  return report;
}

void Executor::announce_reads(const Task& task) {
  // A retry after a death is a task of one row, so it announces nothing. The first row is about to
  // be read anyway, but a server can send it together with its neighbours.
  const std::size_t first = task.rows.size() > 1 && is_url(index_.catalog().root) ? 0 : 1;
  for (std::size_t row = first; row < task.rows.size() && ring_.wanted(task); ++row) {
    ring_.announce(row);
    for (ColumnValue& column : columns_) column.prefetch(task.rows[row].index);
  }
  report_effort();
}

void Executor::report_effort() {
  const Effort spent = meter_.take(Meter::kRead);
  Effort& total = ring_.effort();
  total.read_seconds += spent.read_seconds;
  total.decode_seconds += spent.decode_seconds;
  total.transform_seconds += spent.transform_seconds;
  total.read_bytes += spent.read_bytes;
  take_traffic(total.traffic);
  read_ahead_.add(spent.read_seconds, to_size(spent.read_bytes));
}

void Executor::load(const Task& task, const TaskRow& row) {
  const Record record{.batch_id = task.batch_id, .row = row.row, .attempt = row.attempt};
  for (bool first_try = true;; first_try = false) {
    try {
      try_to_load(task.handoff, row, record);
    } catch (const BadData& fault) {
      write_text(record, Record::Kind::bad, fault.what());
    } catch (const UserFault& fault) {
      write_text(record, Record::Kind::unreadable, fault.what());
    } catch (const MissingFile& fault) {
      Backoff& backoff = fault.with_its_folder() ? backoff_ : grace_;
      if (task.handoff != Handoff::inspected && wait_for_storage(task, backoff, first_try))
        continue;
      write_text(record, Record::Kind::unreadable, fault.what());
    } catch (const LastingFault& fault) {
      write_text(record, Record::Kind::unreadable, fault.what());
    } catch (const IoFault& fault) {
      if (lost_batch_ != task.batch_id && wait_for_storage(task, backoff_, first_try)) continue;
      lost_batch_ = task.batch_id;
      write_text(record, Record::Kind::unreadable, fault.what());
    }
    return;
  }
}

// Returns whether to try again. The heartbeat goes on, since a worker that waits is not hung.
bool Executor::wait_for_storage(const Task& task, Backoff& backoff, bool first_try) {
  const auto pause = backoff.pause_after(first_try, clock_.seconds());
  if (!pause) return false;
  meter_.enter(Meter::kRead);
  return pause_while(*pause, ring_.timeout(), [&] {
    ring_.beat();
    return ring_.wanted(task);
  });
}

void Executor::try_to_load(Handoff handoff, const TaskRow& row, Record record) {
  left_out_.clear();
  source_.turn_to(index_, row.index, row.place);
  report_left_out(handoff, record);
  for (ColumnValue& column : columns_) {
    column.locate(row.index);
    record.written = std::max(record.written, column.written(index_.digests().listed));
  }
  if (shapes_) batch_shape_ = shapes_->shape_of(row.index);
  open_fields(handoff, row.place);
  if (shapes_) {
    shapes_->require_grouped_by(row.index, published_[shapes_->field()].transform.original);
  }
  if (handoff == Handoff::inspected) {
    inspect(record);
  } else {
    // The fields have chosen which images to pack.
    write(handoff == Handoff::packed_if_cheap ? Handoff::packed : handoff, row.place, record);
  }
}

void Executor::report_left_out(Handoff handoff, Record record) {
  if (handoff == Handoff::inspected && !left_out_.empty()) throw BadData(as_one_message(left_out_));
  for (const std::string& message : left_out_) {
    write_text(record, Record::Kind::left_out, message);
    ++record.field;
  }
}

void Executor::inspect(Record record) {
  std::string damage;
  for (FieldLoader& field : fields_) damage = std::max(damage, field.inspect());
  for (const FieldLoader& field : fields_) {
    field.describe(Handoff::finished, record);
    write_text(record, Record::Kind::inspected, &field == &fields_.back() ? damage : "");
    ++record.field;
  }
}

std::size_t Executor::footprints(Handoff handoff, bool streams) const {
  std::size_t sum = 0;
  for (const FieldLoader& field : fields_) {
    if (streams && field.is_finished_at(handoff)) continue;
    sum += RingWriter::footprint(field.bytes(handoff));
  }
  return sum;
}

void Executor::open_fields(Handoff handoff, Place place) {
  for (FieldLoader& field : fields_) field.open_guide(place);
  for (const std::size_t number : plan_.leaders_first) fields_[number].open(handoff, place);
}

void Executor::make_room(std::size_t footprints, std::size_t records) {
  if (!ring_.has_room(footprints, records)) meter_.enter(Meter::kNone);
  ring_.make_room(footprints, records);
}

// A sample that can't be packed, or then fit in a slot, is decoded; and failing that, finished.
// Only the fields that the back end must finish need to fit, since the others can be streamed.
void Executor::write(Handoff handoff, Place place, const Record& record) {
  for (const Handoff tried : {Handoff::packed, Handoff::decoded, Handoff::finished}) {
    if (tried > handoff) continue;
    const bool streams = !ring_.could_fit(footprints(tried, /*streams=*/false));
    if (streams && !ring_.could_fit(footprints(tried, streams))) continue;
    if (write_fields(tried, streams, record)) return;
    open_fields(Handoff::decoded, place);
  }
}

// What is published can't be taken back, so every field is made before any is streamed.
bool Executor::write_fields(Handoff handoff, bool streams, Record record) {
  const auto is_streamed = [&](const FieldLoader& field) {
    return streams && field.is_finished_at(handoff);
  };
  for (FieldLoader& field : fields_) {
    if (is_streamed(field)) field.finished();
  }
  make_room(footprints(handoff, streams), fields_.size());
  try {
    for (record.field = 0; record.field < fields_.size(); ++record.field) {
      FieldLoader& field = fields_[record.field];
      if (is_streamed(field)) continue;
      field.describe(handoff, record);
      if (field.write(handoff, ring_.add(record, record.total))) continue;
      ring_.take_back();
      return false;
    }
  } catch (...) {
    ring_.take_back();
    throw;
  }
  for (record.field = 0; record.field < fields_.size(); ++record.field) {
    FieldLoader& field = fields_[record.field];
    if (!is_streamed(field)) continue;
    meter_.enter(Meter::kNone);
    field.describe(handoff, record);
    ring_.stream(record, field.finished());
  }
  return true;
}

void Executor::write_text(Record record, Record::Kind kind, std::string_view text) {
  text = text.substr(0, kLongestMessage);
  record.kind = kind;
  make_room(RingWriter::footprint(text.size()), 1);
  std::ranges::copy(text, ring_.add(record, text.size()).begin());
}

}  // namespace stoker
