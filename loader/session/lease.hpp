#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "loader/session/mailbox.hpp"
#include "stoker/batch.hpp"

namespace stoker {

/// What a Batch and its shares own. The loader cannot reuse the buffer until this is destroyed.
class [[gnu::visibility("hidden")]] Batch::Lease : public std::enable_shared_from_this<Lease> {
 public:
  Lease(std::shared_ptr<Mailbox> mailbox, Assembled batch, Stream stream, DeferredState after);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

  /// Hands the buffer over on one more stream. Any thread may call this.
  void add_stream(Stream stream);

  /// The number of one of the plan's outputs. Throws Error.
  [[nodiscard]] std::size_t find(std::string_view field) const;

  [[nodiscard]] const Mailbox& mailbox() const { return *mailbox_; }
  [[nodiscard]] const Plan& plan() const { return *mailbox_->opened().plan; }
  [[nodiscard]] const Assembled& batch() const { return batch_; }
  [[nodiscard]] Stream stream() const { return stream_; }
  [[nodiscard]] const DeferredState& after() const { return after_; }

  /// None for a field without a decoder, whose bytes stay on the host.
  [[nodiscard]] const std::optional<Tensor>& tensor(std::size_t output) const {
    return tensors_[output];
  }

 private:
  std::shared_ptr<Mailbox> mailbox_;
  Assembled batch_;
  Stream stream_;
  DeferredState after_;
  std::vector<std::optional<Tensor>> tensors_;
  std::mutex mutex_;
  std::vector<Stream> streams_;  ///< `stream_`, and then the others.
};

}  // namespace stoker
