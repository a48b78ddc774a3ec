#pragma once

#include <memory>

#include "loader/session/settings.hpp"
#include "loader/streams/drawn/drawing_thread.hpp"
#include "loader/streams/drawn/item_buffer.hpp"
#include "loader/streams/supply.hpp"

namespace stoker {

/// Whether the source, or the one inside it, is a stream that only this process can read: `Drawn`,
/// or tar from a pipe.
bool is_drawn(const PipelineSpec& spec);

/// The drawing of such a stream for one loader. It begins before the workers start, since the first
/// item tells the columns.
class Drawing {
 public:
  /// Null for any other source. Otherwise it tells the spec and the settings where the items are,
  /// and waits for the first. Throws PipelineError, or what the stream threw in that item's place.
  static std::unique_ptr<Drawing> start(PipelineSpec& spec, Settings& settings);

  Drawing(PipelineSpec& spec, Settings& settings);
  Drawing(const Drawing&) = delete;
  Drawing& operator=(const Drawing&) = delete;
  ~Drawing() { items_->close(); }

  /// The caller has taken the next step of this batcher, which is a drawn supply's.
  static void on_taken(const Batcher& batcher);

 private:
  void wait_for_first_item(const std::function<bool()>& interrupt);

  std::shared_ptr<ItemBuffer> items_;
  std::optional<DrawingThread> thread_;  ///< A binding has its own.
};

/// For the options that `Drawing::start` has completed.
std::unique_ptr<Supply> make_drawn_supply(const Supply::Context& context);

}  // namespace stoker
