#pragma once

// The bodies of the messages of a survey, in which all workers look at every sample before the data
// can be listed. The questions and the answers are in a sheet of shared memory, which only the
// workers understand.

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "shm/channel.hpp"
#include "stoker/errors.hpp"

namespace stoker {

/// Samples for one worker to answer for.
struct SurveyRange {
  std::uint64_t survey = 0;  ///< Counts a pool's surveys from 0.
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

/// Each of these messages holds a range, and then some text.
inline std::string survey_body(const SurveyRange& range, std::string_view text = {}) {
  return std::string(reinterpret_cast<const char*>(&range), sizeof range).append(text);
}

inline SurveyRange survey_range(const Message& message) {
  SurveyRange range;
  if (message.body.size() < sizeof range) throw WorkerError("a message of a survey is malformed");
  std::memcpy(&range, message.body.data(), sizeof range);
  return range;
}

inline std::string survey_text(const Message& message) {
  return std::string(message.text().substr(std::min(message.body.size(), sizeof(SurveyRange))));
}

}  // namespace stoker
