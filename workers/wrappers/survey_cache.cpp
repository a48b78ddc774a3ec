#include "workers/wrappers/survey_cache.hpp"

#include <fmt/core.h>

#include "base/system/log.hpp"
#include "data/storage/keyed_entry.hpp"

namespace stoker {
namespace {

KeyedEntry survey_entry(std::uint64_t key) { return {"answers1", key}; }

}  // namespace

std::optional<Spill<double>> find_survey(std::uint64_t key, std::size_t count,
                                         const Advance& advance) {
  Spill<double> answers;
  const auto room = [&](std::size_t at, std::size_t bytes) {
    answers.resize((at + bytes + sizeof(double) - 1) / sizeof(double));
    return MutableBytes(reinterpret_cast<std::uint8_t*>(answers.data()) + at, bytes);
  };
  if (!survey_entry(key).read(count * sizeof(double), room, advance)) return std::nullopt;
  return answers;
}

void keep_survey(std::uint64_t key, Bytes answers, const Advance& advance) {
  const std::string problem = survey_entry(key).write(answers, advance);
  if (problem.empty()) return;
  log::warn(fmt::format(
      "the map's function is called on every sample at every start, since the cache cannot be "
      "written ({}); set STOKER_CACHE_DIR to a folder with room",
      problem));
}

void forget_survey(std::uint64_t key) { survey_entry(key).remove(); }

}  // namespace stoker
