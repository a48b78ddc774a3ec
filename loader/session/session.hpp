#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "loader/session/error_limit.hpp"
#include "loader/session/loader_thread.hpp"
#include "loader/session/part_tally.hpp"
#include "loader/session/position.hpp"
#include "loader/streams/drawn/drawing.hpp"
#include "stoker/loader.hpp"

namespace stoker {

/// The caller's side of a loader.
class [[gnu::visibility("hidden")]] Loader::Session {
 public:
  /// In a forked child, the session that this returns is never destroyed.
  static std::shared_ptr<Session> make(const Pipeline& pipeline, const Options& options,
                                       const GpuOpener& opener = open_gpu,
                                       const Resources& machine = Resources::of_this_process());

  /// Returns an id for this loop over the epoch, which `next` takes. It ends any earlier loop.
  std::uint64_t begin_epoch(std::int64_t epoch, Stream stream);

  /// The next batch of a range, or an empty one at its end.
  Batch next(std::uint64_t range);

  void load_state(const State& state);
  void request(std::span<const std::int64_t> samples, std::uint64_t key);

  [[nodiscard]] const Owner& owner() const { return mailbox_->owner(); }
  [[nodiscard]] const Opened& opened() const { return mailbox_->opened(); }
  [[nodiscard]] const Position& position() const { return position_; }
  [[nodiscard]] Stats stats() const;

 private:
  Session(const Pipeline& pipeline, const Options& options, const GpuOpener& opener,
          const Resources& machine);

  Position open(const GpuOpener& opener);
  void require_batches(std::int64_t epoch) const;
  void seek(std::optional<Cursor> cursor, const std::string& snapshots = {});
  void count(const Assembled& batch, double waited);

  Stopwatch clock_;
  PipelineSpec spec_;
  Settings settings_;
  std::unique_ptr<Drawing> drawing_;  ///< Only for a stream that this process draws.
  std::shared_ptr<Mailbox> mailbox_;
  LoaderThread thread_;
  Position position_;
  ErrorLimit error_limit_;
  std::uint64_t range_ = 0;
  Stream stream_ = nullptr;

  std::optional<double> first_asked_;
  mutable std::mutex stats_mutex_;
  Stats stats_;  ///< The members that are counted as batches are handed out.
  PartTally parts_;
};

}  // namespace stoker
