#pragma once

#include <deque>
#include <optional>
#include <string_view>
#include <vector>

#include "base/system/backoff.hpp"
#include "base/system/clock.hpp"
#include "data/sources/source.hpp"
#include "data/storage/remote/network_wait.hpp"
#include "shm/lane_messages.hpp"
#include "shm/ring_writer.hpp"
#include "workers/program/field_loader.hpp"
#include "workers/program/read_ahead.hpp"
#include "workers/program/row_shapes.hpp"
#include "workers/program/toolkit.hpp"
#include "workers/program/values/column.hpp"

namespace stoker {

/// Loads the rows of tasks into a ring. It runs in each worker, or with no workers, on a thread.
///
/// A sample is sent whole or as one error record, never as some fields and then an error.
class Executor {
 public:
  /// Throws PipelineError if the pipeline does not suit the data.
  Executor(const PipelineSpec& spec, Toolkit& toolkit, Bytes index, RingWriter& ring);

  void run(const Task& task);

  /// Has the source's lanes draw, and counts the time as reading.
  LaneReport draw(const Opener& opener, const LaneRequest& request);

 private:
  ColumnValue& column_for(const FieldPlan& field);
  [[nodiscard]] NetworkWait::Rules network_rules(const Task& task) const;
  void prefetch_forecast(const Task& task);
  void announce_reads(const Task& task);
  void report_effort();
  void load(const Task& task, const TaskRow& row);
  bool wait_for_storage(const Task& task, Backoff& backoff, bool first_try);
  void try_to_load(Handoff handoff, const TaskRow& row, Record record);
  void report_left_out(Handoff handoff, Record record);
  void inspect(Record record);
  void make_room(std::size_t footprints, std::size_t records);
  void open_fields(Handoff handoff, Place place);
  void write(Handoff handoff, Place place, const Record& record);
  void write_text(Record record, Record::Kind kind, std::string_view text);

  // With `streams`, finished fields go through as many slots as they take, after the others.
  [[nodiscard]] std::size_t footprints(Handoff handoff, bool streams) const;
  bool write_fields(Handoff handoff, bool streams, Record record);

  Source& source_;
  std::vector<std::string>& left_out_;
  Index index_;
  Plan plan_;
  std::optional<RowShapes> shapes_;
  Extent batch_shape_;  ///< The current row's, if there are `shapes_`.
  RingWriter& ring_;
  Meter meter_;
  std::deque<ColumnValue> columns_;  ///< Those in use. Fields may share one.
  std::vector<Leader> published_;    ///< By field.
  std::vector<FieldLoader> fields_;

  ReadAhead read_ahead_;
  std::uint64_t forecast_since_ = 0;
  std::optional<std::uint64_t> lost_batch_;  ///< The last with a row that storage never gave.
  Backoff backoff_;
  Backoff grace_;  ///< For files that are missing.
  Stopwatch clock_;
};

}  // namespace stoker
