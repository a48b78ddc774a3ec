#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "core/buffer.hpp"
#include "core/index.hpp"
#include "core/pipeline_spec.hpp"

namespace stoker {

/// One format of dataset: lists the samples, and reads one.
class Source {
 public:
  virtual ~Source() = default;

  /// The bytes of an `Index` with at least one sample. Calls `alive` often, at least once a folder
  /// or a thousand samples, to show that it is not hung. Throws PipelineError.
  virtual std::vector<std::uint8_t> list(const std::function<void()>& alive) = 0;

  /// One column of one sample, placed in `buffer`. Throws BadData or IoFault, whose message does
  /// not name the sample.
  virtual Bytes read(const Index& index, std::int64_t sample, std::size_t column,
                     Buffer& buffer) = 0;
};

/// Touches no file.
std::unique_ptr<Source> open_source(const SourceSpec& spec, const Limits& limits);

}  // namespace stoker
