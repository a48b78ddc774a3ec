#pragma once

// The form that batches of packed rows take, which is the one that Hugging Face's models and
// FlashAttention expect.
//
// A worker sends each column of integers once, in the narrowest type that holds the row, and the
// lengths of the row's documents. The back end makes the batch's tensors from those.

#include <cstdint>
#include <vector>

#include "pipeline/plan/plan.hpp"

namespace stoker {

struct PackedForm {
  /// A column as workers send it: a field of raw bytes that ends with `NarrowRow`.
  struct Sent {
    std::size_t field = 0;
    std::size_t elements = 0;  ///< In a row.
    std::size_t widest = 0;    ///< The most bytes that an element is sent in.
  };

  /// An entry of the batch.
  struct Made {
    enum class Kind : std::uint8_t {
      values,
      labels,  ///< The values, with -100 at the start of each document and in the padding.
      positions,
      segments,

      /// Where each document starts in the flattened batch, and where the last one ends. A row's
      /// padding counts as one more document, since attention must write every position.
      cumulative_lengths,

      // These are numbers on the host.
      longest,
      zero,
    };

    Kind kind = Kind::values;
    DType dtype = DType::int64;
    Shape row{};
    std::size_t sent = 0;  ///< For values and labels.

    /// What padding rows hold, and unless the kind is `values`, the padding of other rows.
    int padding = 0;

    [[nodiscard]] bool is_tensor() const { return kind < Kind::longest; }
  };

  std::int32_t length = 0;

  /// The field that ends with `DocumentLengths`. Its bytes stay on the host.
  std::size_t documents = 0;

  std::vector<Sent> sent{};
  std::vector<Made> made{};
};

/// Whether the samples are a `Packed` source's rows, as it made them.
bool gives_packed_rows(const SourceSpec& spec);

/// If the pipeline's samples are packed rows, replaces the fields that the back end can make by
/// those that it makes them from. Throws PipelineError.
void add_packed_form(const PipelineSpec& spec, const Schema& schema, Plan& plan);

}  // namespace stoker
