#pragma once

// What goes to a worker, and what comes back. All of it is plain data of a fixed layout.

#include <array>
#include <cstdint>
#include <vector>

#include "base/system/traffic.hpp"
#include "base/tensor/buffer.hpp"
#include "base/tensor/shape.hpp"
#include "pipeline/order/sampler.hpp"
#include "pipeline/pixels/packed_image.hpp"
#include "stoker/dtype.hpp"

namespace stoker {

/// Raise it with any change to records, rings, messages or the index.
constexpr int kProtocol = 10;

/// How far a worker takes a sample before it hands the rest of the work to the back end. Of the
/// first four, each leaves more work than the one before.
enum class Handoff : std::uint32_t {
  finished,         ///< Through every step.
  decoded,          ///< To the decoded window of an image, if the back end can do the rest.
  packed_if_cheap,  ///< As `packed` if the image costs the GPU little; otherwise as `decoded`.
  packed,           ///< To a packed image, if the GPU can decode it; otherwise as `decoded`.
  inspected,        ///< It decodes the sample whole, and reports only what is wrong with it.
};

struct TaskRow {
  std::int64_t index = 0;  ///< The sample.
  Place place;             ///< Seeds its random numbers.
  std::uint32_t row = 0;
  std::uint32_t attempt = 0;  ///< How many samples were tried in this row before.
};

/// Rows of one batch to load.
struct Task {
  std::uint64_t batch_id = 0;  ///< Names the batch. Later batches have greater batch ids.
  Handoff handoff = Handoff::finished;
  std::vector<TaskRow> rows;
  std::uint32_t id = 0;  ///< Given when the task is placed on a worker.
  int worker = -1;       ///< The only one that can do it, or -1 if any can.

  /// Samples of later steps, for the worker to fetch from their servers into the machine's cache.
  std::vector<std::int64_t> forecast{};
  std::uint64_t forecast_since = 0;  ///< When this changes, earlier forecasts are void.
};

constexpr std::size_t kMaxForecast = 1024;

/// The most rows in a task that is placed on a worker.
constexpr std::size_t kMaxTaskRows = 1024;

/// Describes some bytes of a slot: one field of one row, or what went wrong with that row.
struct Record {
  enum class Kind : std::uint8_t {
    finished,    ///< Bytes [begin, begin + bytes) of a value that takes `total`.
    decoded,     ///< Pixels, with `steps_left` still to do.
    packed,      ///< An image packed for `decoder`, with `steps_left` to do on its window.
    bad,         ///< The message of a BadData. None of the row's fields is sent.
    unreadable,  ///< The message of an IoFault or a UserFault, likewise.
    inspected,   ///< A field's type. The last field's bytes say what is damaged in the sample.
    left_out,    ///< The message of a packed row's bad document number `field`. The fields follow.
  };

  std::uint64_t batch_id = 0;
  std::uint32_t row = 0;
  std::uint32_t attempt = 0;
  std::uint32_t field = 0;
  Kind kind = Kind::finished;
  DType dtype = DType::uint8;  ///< Of the finished value.
  DeviceDecoder decoder{};
  std::uint8_t unused = 0;
  std::uint32_t offset = 0;  ///< In the slot.
  std::uint32_t bytes = 0;
  std::uint64_t begin = 0;
  std::uint64_t total = 0;
  Shape shape{};  ///< Of the finished value.
  std::array<std::uint8_t, 104> steps_left{};

  /// When the row's own files were last written, in nanoseconds since 1970. 0 if it has none.
  std::int64_t written = 0;

  [[nodiscard]] bool is_message() const {
    return kind == Kind::bad || kind == Kind::unreadable || kind == Kind::left_out;
  }
};

/// What a worker spent since its previous slot.
struct Effort {
  double read_seconds = 0;
  double decode_seconds = 0;
  double transform_seconds = 0;
  double ring_wait_seconds = 0;
  double cpu_seconds = 0;
  std::int64_t read_bytes = 0;
  Traffic traffic{};

  [[nodiscard]] double busy_seconds() const {
    return read_seconds + decode_seconds + transform_seconds;
  }
};

struct SlotSummary {
  std::uint32_t task = 0;
  std::uint32_t rows_done = 0;  ///< The task's first rows that are whole in this slot or before it.
  std::uint32_t records = 0;
  std::uint32_t payload_bytes = 0;
  Effort effort{};
  std::uint64_t position = 0;    ///< Where it starts, if the ring is a log.
  std::uint32_t splits_row = 0;  ///< Not 0 if the slot has only some of a row's records.
};

/// A published slot. The payload is in the ring; the rest is the reader's own copy.
struct Slot {
  int ring = 0;
  std::uint64_t generation = 0;
  SlotSummary summary;
  Bytes payload;
  std::vector<Record> records;
};

}  // namespace stoker
