#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "pipeline/order/order.hpp"
#include "shm/record.hpp"

namespace stoker {

/// Decides which samples to fetch from servers before their batches are opened. It has no threads,
/// clocks or system calls.
///
/// It looks further ahead as the run goes on, so that a glance at a few batches downloads little.
/// It goes in rounds, which are whole windows of a block shuffle where those fit, since the samples
/// of one round can share requests. It rests while nothing has to be downloaded.
class Forecaster {
 public:
  struct Settings {
    int world = 1;
    int buffers = 1;

    /// Whether the data is known to lie on a server. Otherwise the first request shows it.
    bool is_remote = false;
  };

  /// The order must outlive it.
  Forecaster(const Order& order, Settings settings);

  /// Workers have loaded so many rows, with this effort.
  void on_rows(std::int64_t rows, const Effort& effort);

  [[nodiscard]] bool is_active() const;

  /// The run goes on from another place.
  void restart();

  /// The batches before `opened` have been opened, most recently with these tasks. Returns the
  /// rounds to fetch now, so that no more than about `room` bytes are fetched and not yet read.
  std::vector<std::vector<std::int64_t>> follow(Cursor opened, std::span<const Task> tasks,
                                                std::uint64_t room);

 private:
  struct Planned {
    Cursor next;
    std::int64_t rows;
  };

  [[nodiscard]] std::int64_t rows_in(std::uint64_t bytes) const;
  std::vector<std::int64_t> plan_round(std::int64_t rows, bool in_windows, std::int64_t epoch);

  const Order& order_;
  Settings settings_;

  std::int64_t rows_loaded_ = 0;
  std::int64_t bytes_loaded_ = 0;
  std::int64_t rows_since_request_;

  std::optional<std::int64_t> first_epoch_;  ///< Since the last restart.
  std::int64_t rows_opened_ = 0;             ///< Likewise.
  std::deque<Planned> planned_;              ///< The steps that are forecast and not yet opened.
  std::int64_t rows_planned_ = 0;            ///< In those.
  Cursor cursor_;                            ///< The first step that is neither.
  std::vector<std::int64_t> next_window_;    ///< What the last planned step has of that.
};

}  // namespace stoker
