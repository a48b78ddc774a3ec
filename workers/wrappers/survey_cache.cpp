#include "workers/wrappers/survey_cache.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/system/faults.hpp"
#include "base/system/log.hpp"
#include "data/storage/cache/cache_files.hpp"
#include "data/storage/cache_file.hpp"

namespace stoker {
namespace {

constexpr std::size_t kAnswersAtOnce = 1 << 19;

std::string survey_folder(std::uint64_t key) { return fmt::format("survey-{:016x}", key); }

std::string survey_entry(const std::string& root, std::uint64_t key) {
  return fmt::format("{}/{}/answers1", root, survey_folder(key));
}

}  // namespace

std::optional<Spill<double>> find_survey(std::uint64_t key, std::size_t count,
                                         const Advance& advance) {
  for (const std::string& root : cache_roots()) {
    if (!is_trusted(root)) continue;
    try {
      const CacheFile entry(survey_entry(root, key));
      if (entry.content_size() != count * sizeof(double)) continue;
      Spill<double> answers;
      while (answers.size() < count) {
        const std::size_t first = answers.size();
        answers.resize(std::min(first + kAnswersAtOnce, count));
        entry.read(first * sizeof(double), {reinterpret_cast<std::uint8_t*>(&answers[first]),
                                            (answers.size() - first) * sizeof(double)});
        advance(0);
      }
      note_use(entry.path(), /*costly=*/true);
      return answers;
    } catch (const IoFault&) {
      continue;
    }
  }
  return std::nullopt;
}

void keep_survey(std::uint64_t key, Bytes answers, const Advance& advance) {
  std::string problem;
  for (const std::string& root : cache_roots()) {
    try {
      CacheLock lock(root, survey_folder(key), advance);
      const std::string entry = survey_entry(root, key);
      CacheDraft draft(fmt::format("{}/{}/", root, survey_folder(key)));
      CacheFileWriter writer(draft);
      for (Bytes rest = answers; !rest.empty();) {
        const Bytes piece = rest.first(std::min(rest.size(), kAnswersAtOnce * sizeof(double)));
        writer.write(piece);
        rest = rest.subspan(piece.size());
        lock.heartbeat();
        advance(0);
      }
      writer.finish();
      draft.publish(entry);
      note_use(entry, /*costly=*/true);
      return;
    } catch (const CacheFault& fault) {
      problem = fault.what();
    }
  }
  log::warn(fmt::format(
      "the map's function is called on every sample at every start, since the cache cannot be "
      "written ({}); set STOKER_CACHE_DIR to a folder with room",
      problem));
}

void forget_survey(std::uint64_t key) {
  for (const std::string& root : cache_roots()) {
    if (is_trusted(root)) ::unlink(survey_entry(root, key).c_str());
  }
}

}  // namespace stoker
