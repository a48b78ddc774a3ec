#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "stoker/batch.hpp"
#include "stoker/device.hpp"
#include "stoker/export.hpp"
#include "stoker/options.hpp"
#include "stoker/pipeline.hpp"
#include "stoker/state.hpp"
#include "stoker/stats.hpp"

namespace stoker {

class Epoch;

/// Runs a pipeline: starts the workers, lists the data, and loads batches ahead of your loop.
///
/// Use a loader from one thread at a time; only `stats()` may be called from any thread at once.
/// In a child made by `fork`, using it throws `Error`, and destroying it does nothing.
class STOKER_API Loader {
 public:
  /// Returns once the data is listed and the device is ready. Workers are started before the
  /// first CUDA call, and the calling thread's current device is never changed.
  explicit Loader(const Pipeline& pipeline, const Options& options = {});

  Loader(Loader&& other) noexcept;
  Loader& operator=(Loader&& other) noexcept;

  /// Ends the workers. Batches that you hold stay valid.
  ~Loader();

  /// The batches of an epoch from its beginning, or from the state just loaded, to be used on
  /// `stream`. Leaving the loop early is safe. A new call ends the range that the last one
  /// returned.
  [[nodiscard]] Epoch epoch(std::int64_t epoch, Stream stream = nullptr);

  /// With the option `on_request`, starts to load a batch of these samples of the source: at least
  /// one, and at most the batch size. `key` decides its random draws. The range of `epoch` gives
  /// the batches that were requested since that call, and ends whenever none is left.
  void request(std::span<const std::int64_t> samples, std::uint64_t key);

  /// The state that resumes after the last batch handed out.
  [[nodiscard]] State state() const;

  /// Makes the next `epoch(state.epoch)` go on from there, in constant time; asking for another
  /// epoch first throws. Workers, batch size and world size may differ from those that saved it.
  /// Throws `PipelineError`, naming the difference, for a state from other data or another order.
  /// With a token budget, it takes the time to plan one window.
  void load_state(const State& state);

  /// Whether the source is a stream. Then `samples` throws `Error`, and so does `steps` unless the
  /// pipeline sets them.
  [[nodiscard]] bool is_stream() const;

  /// The samples in an epoch, over all ranks. With a subset this is the subset's size, but samples
  /// keep their indices in the whole source, which can be greater than this.
  [[nodiscard]] std::int64_t samples() const;

  /// The batches in an epoch, the same on every rank. With a token budget they vary by epoch, and
  /// counting them takes a pass over the lengths of all the samples.
  [[nodiscard]] std::int64_t steps(std::int64_t epoch = 0) const;

  /// The names of the classes, by label.
  [[nodiscard]] const std::vector<std::string>& classes() const;

  /// What the source calls a sample: for an image folder, its path inside the folder.
  [[nodiscard]] std::string key(std::int64_t index) const;

  /// Where batches are delivered: `cpu` or `cuda:N`.
  [[nodiscard]] Device device() const;

  [[nodiscard]] Stats stats() const;

  /// For the library's own use.
  class Session;
  explicit Loader(std::shared_ptr<Session> session);

 private:
  [[nodiscard]] Session& session() const;

  std::shared_ptr<Session> session_;
};

/// The batches of one epoch: a `std::ranges::input_range` of `Batch&`.
///
/// The range holds the current batch, and drops it before it waits for the next. Move a batch out
/// to keep it. An error about a batch is thrown by the `begin()` or `++` that would reach it.
class STOKER_API Epoch {
 public:
  class Iterator {
   public:
    using value_type = Batch;
    using difference_type = std::ptrdiff_t;

    Iterator() = default;
    explicit Iterator(Epoch& epoch) : epoch_(&epoch) {}

    Batch& operator*() const { return epoch_->batch_; }
    Batch* operator->() const { return &epoch_->batch_; }
    Iterator& operator++() {
      epoch_->advance();
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return epoch_->ended_; }

   private:
    Epoch* epoch_ = nullptr;
  };

  /// Takes the next batch. After a `break` or an error, another loop over the same range goes on
  /// with the batch that follows.
  Iterator begin() {
    advance();
    return Iterator(*this);
  }
  static std::default_sentinel_t end() { return {}; }

 private:
  friend class Loader;

  Epoch(std::weak_ptr<Loader::Session> session, std::uint64_t serial);
  void advance();

  std::weak_ptr<Loader::Session> session_;
  std::uint64_t serial_;
  Batch batch_;
  bool ended_ = false;
};

}  // namespace stoker
