#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/tensor/buffer.hpp"
#include "pipeline/plan/plan.hpp"
#include "workers/program/meter.hpp"

namespace stoker {

class UserOp;

/// What the values of one worker share.
struct WorkerContext {
  const Limits& limits;
  Meter& meter;
  std::span<const std::unique_ptr<UserOp>> user_ops{};  ///< By `UserStep::number`.

  // These two belong to one field.
  Leader* leader = nullptr;     ///< What the field that it follows has published.
  Leader* published = nullptr;  ///< Null if no field follows this one.

  /// The shape of the current sample's group, if a field is resized to that.
  const Extent* batch_shape = nullptr;
};

/// A column, or what a step makes of the value before it, for one sample after another. Its size is
/// known before its bytes are made, so that the last of a chain is made in the slot that carries
/// it. Throws BadData or IoFault.
class LazyValue {
 public:
  explicit LazyValue(WorkerContext context) : context_(context) {}
  LazyValue(const LazyValue&) = delete;
  LazyValue& operator=(const LazyValue&) = delete;
  virtual ~LazyValue() = default;

  /// Starts on a new sample, which the value before it must have opened already.
  void open(Place place) {
    made_.reset();
    begin(place);
  }

  /// The default type stands for raw bytes.
  [[nodiscard]] const TensorType& type() const { return type_; }
  [[nodiscard]] std::size_t size() const { return size_; }

  /// Fills `out`, which has `size()` bytes and is aligned to 16. Only a column may be asked for its
  /// bytes again after this.
  void write(MutableBytes out) {
    if (made_) {
      copy_bytes(*made_, out.data());
    } else {
      make(out);
    }
  }

  /// Valid until the next `open`.
  Bytes bytes() {
    if (!made_) {
      // The kernel copies a file fastest to the start of a cache line.
      constexpr std::size_t kLine = 64;
      const MutableBytes room = buffer_.take(size_ + kLine);
      const auto address = reinterpret_cast<std::uintptr_t>(room.data());
      const MutableBytes out = room.subspan(round_up(address, kLine) - address, size_);
      make(out);
      made_ = out;
    }
    return *made_;
  }

  /// Decodes the parts that `write` may skip, and describes any damage. Empty if there is none.
  virtual std::string inspect() { return {}; }

 protected:
  /// Calls `set_type`, `set_size` or `set_bytes`.
  virtual void begin(Place place) = 0;
  virtual void make(MutableBytes out) = 0;

  void set_size(std::size_t size) { size_ = size; }

  /// In place of `set_size` and `make`, for bytes that stay where they are until the next `open`.
  void set_bytes(Bytes bytes) {
    size_ = bytes.size();
    made_ = bytes;
  }

  void set_type(const TensorType& type) {
    type_ = type;
    size_ = type.bytes();
  }

  /// The same, but throws BadData past `limits.sample_bytes`.
  void set_limited_type(const TensorType& type);

  [[nodiscard]] const Limits& limits() const { return context_.limits; }
  [[nodiscard]] const Extent* batch_shape() const { return context_.batch_shape; }
  [[nodiscard]] Meter& meter() const { return context_.meter; }

 private:
  WorkerContext context_;
  TensorType type_;
  std::size_t size_ = 0;
  Buffer buffer_;
  std::optional<Bytes> made_;
};

/// An extent that a file or a source gave. Throws BadData if a Shape cannot hold it.
std::int32_t checked_extent(std::uint64_t extent);

using OwnedValue = std::unique_ptr<LazyValue>;

// One for each kind of step. The step and `input` must outlive the value.
OwnedValue make_value(const AudioStep& step, LazyValue& input, WorkerContext context);
OwnedValue make_value(const DecodeNpy& step, LazyValue& input, WorkerContext context);
OwnedValue make_value(const ParseInt& step, LazyValue& input, WorkerContext context);
OwnedValue make_value(const ParseFloat& step, LazyValue& input, WorkerContext context);
OwnedValue make_value(const Cast& step, LazyValue& input, WorkerContext context);
OwnedValue make_value(const ImageSteps& step, LazyValue& input, WorkerContext context);
OwnedValue make_value(const UserStep& step, LazyValue& input, WorkerContext context);
OwnedValue make_value(const SoftLabel& step, LazyValue& input, WorkerContext context);
OwnedValue make_value(const BoxStep& step, LazyValue& input, WorkerContext context);
OwnedValue make_value(const KeypointStep& step, LazyValue& input, WorkerContext context);
OwnedValue make_value(const MaskStep& step, LazyValue& input, WorkerContext context);
OwnedValue make_value(const RowStep& step, LazyValue& input, WorkerContext context);
OwnedValue make_value(const WarpStep& step, LazyValue& input, WorkerContext context);
OwnedValue make_value(const SizeAndCrop& step, LazyValue& input, WorkerContext context);
OwnedValue make_value(const NarrowRow& step, LazyValue& input, WorkerContext context);
OwnedValue make_value(const DocumentLengths& step, LazyValue& input, WorkerContext context);
OwnedValue make_value(const Sequence& step, LazyValue& input, WorkerContext context);

}  // namespace stoker
