#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "shm/record.hpp"

namespace stoker::daemon {

using ClientId = std::uint64_t;

struct RetainedSlot;

/// Consecutive rows of a job, which a client wants as consecutive rows of one of its batches.
struct Claim {
  ClientId client = 0;
  std::uint64_t batch_id = 0;
  std::uint32_t clients_row = 0;  ///< The number of the first in the client's batch.
  std::uint32_t first = 0;        ///< And in the job.
  std::uint32_t rows = 0;
  std::uint32_t unfinished = 0;

  /// Its rows among the job's [begin, end).
  [[nodiscard]] Claim within(std::uint32_t begin, std::uint32_t end) const {
    const std::uint32_t from = std::max(first, begin);
    const std::uint32_t to = std::max(from, std::min(first + rows, end));
    return {client, batch_id, clients_row + (from - first), from, to - from, 0};
  }
};

/// Rows that nobody had asked for before: one task for the pool, whose batch id is the job's id.
struct Job {
  struct Result {
    enum class State : std::uint8_t {
      awaited,
      begun,  ///< Some of its slots have come, so it is too late to claim it.
      finished,
    };

    RetainedSlot* slot = nullptr;  ///< Set while the whole row can be lent from there.
    std::uint16_t first_record = 0;
    std::uint16_t records = 0;
    State state = State::awaited;
    bool was_lent = false;
  };

  Task task;
  std::vector<Result> results;
  std::vector<Claim> claims;
  std::size_t unfinished = 0;
  int retained_slots = 0;
  bool started = false;
};

}  // namespace stoker::daemon
