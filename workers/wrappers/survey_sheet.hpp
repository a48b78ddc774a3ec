#pragma once

#include <optional>
#include <string>

#include "shm/segment.hpp"
#include "workers/wrappers/wrapper.hpp"

namespace stoker {

/// A survey in shared memory: what a wrapper asked, and room for each sample's answer. Workers
/// write the answers of different samples, and one that is written again comes out the same.
class SurveySheet {
 public:
  /// A sheet with no answers yet. Throws PipelineError if there are too many samples.
  static SurveySheet blank(const SurveyNeeded& survey);

  explicit SurveySheet(Segment segment, std::function<void()> alive = [] {});

  [[nodiscard]] int fd() const { return segment_.fd(); }
  [[nodiscard]] const std::string& where() const { return where_; }
  [[nodiscard]] const Index& draft() const { return *draft_; }
  [[nodiscard]] Bytes answers() const { return answers_; }

  [[nodiscard]] MutableBytes answer_of(std::int64_t sample) const {
    return answers_.subspan(to_size(sample) * answer_bytes_, answer_bytes_);
  }

 private:
  Segment segment_;
  std::string where_;
  std::size_t answer_bytes_ = 0;
  std::optional<Index> draft_;
  MutableBytes answers_;
};

}  // namespace stoker
