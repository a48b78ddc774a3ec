#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "datasets/source.hpp"
#include "stoker/extension.hpp"

namespace stoker {

/// The source that a pipeline names, and its ops that are not built in, made and opened.
class Toolkit {
 public:
  /// Throws PipelineError. `advice` ends the message about an unknown name. The spec must outlive
  /// the toolkit.
  Toolkit(const PipelineSpec& spec, std::span<const Extension> extensions, std::string_view advice);

  [[nodiscard]] Source& source() const { return *source_; }

  /// By `UserStep::number`.
  [[nodiscard]] std::span<const std::unique_ptr<UserOp>> ops() const { return ops_; }

  /// As `Source::list`, with the types of the ops' results for the index's annex.
  [[nodiscard]] std::vector<std::uint8_t> list(const std::function<void()>& alive) const;

 private:
  const PipelineSpec& spec_;
  std::unique_ptr<Source> source_;
  std::vector<std::unique_ptr<UserOp>> ops_;
  std::vector<std::string> places_;  ///< Of the ops, for messages.
};

}  // namespace stoker
