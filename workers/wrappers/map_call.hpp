#pragma once

#include <string>

#include "workers/wrappers/sample_reader.hpp"

namespace stoker {

/// Calls a map's function on the samples of one source, and checks what it returns.
class MapCall {
 public:
  /// What all calls of one map share.
  struct Function {
    UserMap& code;
    std::string name;
    std::string where;                 ///< The map's place in the pipeline.
    std::vector<std::string> columns;  ///< Those to read.
    Hash key;                          ///< Of its random numbers.
  };

  /// All three must outlive it. Throws PipelineError.
  MapCall(const Function& function, Source& source, const Index& index);

  /// Asks the function for its columns, and shows it samples if it wants any. Throws PipelineError.
  UserMap::Output learn(const std::function<void()>& alive);

  /// Call it before `apply`, with what some worker has learned.
  void expect(Schema schema, std::string_view memo);

  /// A value for each column, or none where the function left it out. Throws BadData, IoFault or
  /// UserFault.
  std::vector<std::optional<Datum>> apply(std::int64_t sample, Place place);

  /// As `UserMap::identity`. Throws PipelineError.
  [[nodiscard]] std::string identity() const;

  [[nodiscard]] SampleReader& reader() { return reader_; }

 private:
  const Function& function_;
  const Index& index_;
  SampleReader reader_;
  Schema schema_;
};

}  // namespace stoker
