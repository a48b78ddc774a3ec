#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "data/sources/source.hpp"
#include "stoker/extension.hpp"
#include "workers/wrappers/opener.hpp"

namespace stoker {

/// Opens and owns a pipeline's source and the user's own ops in it.
class Toolkit {
 public:
  /// Throws PipelineError. `advice` ends the message about an unknown name. The spec must outlive
  /// the toolkit.
  Toolkit(const PipelineSpec& spec, std::span<const Extension> extensions, std::string_view advice);

  [[nodiscard]] Source& source() const { return *source_; }
  [[nodiscard]] Opener& opener() { return opener_; }

  /// The user's own ops. A `UserStep` of the plan holds its op's index in this list.
  [[nodiscard]] std::span<const std::unique_ptr<UserOp>> ops() const { return ops_; }

  /// As `Source::list`, and adds the excerpts and the types of the user's ops. A transient storage
  /// fault is retried for `timeout` seconds. Throws SurveyNeeded too.
  [[nodiscard]] std::vector<std::uint8_t> list(double timeout, const std::function<void()>& alive);

 private:
  [[nodiscard]] std::shared_ptr<Source> open();
  [[nodiscard]] std::vector<std::uint8_t> list_once(const std::function<void()>& alive);
  [[nodiscard]] std::vector<std::uint8_t> user_op_types_for(const Index& index,
                                                            const std::function<void()>& alive);

  const PipelineSpec& spec_;
  Opener opener_;
  std::shared_ptr<Source> source_;
  std::vector<std::unique_ptr<UserOp>> ops_;
  std::vector<std::string> places_;  ///< Where each op is in the pipeline, for messages.
};

}  // namespace stoker
