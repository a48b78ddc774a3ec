#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/device.hpp"
#include "stoker/export.hpp"
#include "stoker/state.hpp"
#include "stoker/tensor.hpp"

namespace stoker {

/// A sample that `on_error` replaced or masked.
struct BadSample {
  std::int64_t row = 0;    ///< The row that it was meant for.
  std::int64_t index = 0;  ///< Its index in the whole source.
  std::string message{};   ///< Its file, and what is wrong with it.
};

/// The tensors of one step. They are on loan: destroying the batch lets the loader reuse them.
///
/// On a GPU, the tensors are ready for work queued on the stream given to `Loader::epoch`, and
/// their memory is not reused until the work queued there before the drop has finished. That
/// stream must outlive the batch. A batch may outlive its loader, and be dropped on any thread
/// unless the stream is `cudaStreamPerThread`.
///
/// A padding row has index -1, and zeros in its tensors, with three exceptions. A mask holds its
/// `fill`. A field of one number holds -100, or the greatest number if its type is unsigned. In a
/// field with `Pad` or `Concat`, the row has length 0.
class STOKER_API Batch {
 public:
  /// An empty batch, like one that was moved from. Its other members throw `Error`.
  Batch();
  Batch(Batch&& other) noexcept;
  Batch& operator=(Batch&& other) noexcept;
  ~Batch();

  /// False if empty.
  explicit operator bool() const { return lease_ != nullptr; }

  /// Returns another handle to the same tensors. Their memory is reused only when all are dropped.
  [[nodiscard]] Batch share() const;

  /// Makes the tensors safe to use on another stream of the same GPU. That stream waits until the
  /// batch is ready, and must outlive the batch. This does nothing on the CPU.
  void record_stream(Stream stream) const;

  /// Throws `Error`, listing the fields, if there is no tensor of that name.
  const Tensor& operator[](std::string_view field) const;

  /// The raw bytes of each row, in host memory, for a field that has no decoder.
  [[nodiscard]] const std::vector<std::string>& bytes(std::string_view field) const;

  /// A whole number on the host, such as the `max_length_q` of packed rows.
  [[nodiscard]] std::int64_t number(std::string_view field) const;

  /// The names of all fields, in the pipeline's order. `NAME_length` or `NAME_offsets` follows a
  /// field with `Pad` or `Concat`, and `NAME_size` one that `PadImage` pads.
  [[nodiscard]] std::vector<std::string> fields() const;

  /// Whether `operator[]` or `number` has this field. Any other field is in `bytes`.
  [[nodiscard]] bool has_tensor(std::string_view field) const;
  [[nodiscard]] bool has_number(std::string_view field) const;

  /// Copies a tensor to the host, in the row-major order of its shape. Waits for the stream.
  [[nodiscard]] std::vector<std::byte> to_host(std::string_view field) const;

  /// The shape that each row of a tensor had before it was padded or joined: row after row, with
  /// the axes in the tensor's order. A padding row has zeros, and a batch of only those has
  /// no numbers. This does not wait for the GPU.
  [[nodiscard]] std::vector<std::int64_t> row_shapes(std::string_view field) const;

  /// `size` counts all the rows, and `valid` those that are not padding.
  [[nodiscard]] std::int64_t size() const;
  [[nodiscard]] std::int64_t valid() const;

  /// Each row's index in the whole source.
  [[nodiscard]] const std::vector<std::int64_t>& index() const;

  [[nodiscard]] const std::vector<BadSample>& errors() const;

  [[nodiscard]] std::int64_t epoch() const;
  [[nodiscard]] std::int64_t step() const;

  /// The state that resumes after this batch. After an epoch's last batch, it starts the next
  /// epoch.
  [[nodiscard]] State state() const;

  /// The same, for a loop that keeps it at every step, and has a mixture of very many parts.
  [[nodiscard]] DeferredState deferred_state() const;

  /// For the library's own use.
  class Lease;
  explicit Batch(std::shared_ptr<Lease> lease);

 private:
  [[nodiscard]] Lease& lease() const;

  std::shared_ptr<Lease> lease_;
};

}  // namespace stoker
