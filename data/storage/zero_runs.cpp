#include "data/storage/zero_runs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace stoker {
namespace {

constexpr std::uint64_t kPage = 4096;

/// If real data has this many zeros in a row, a whole page of zeros may be real data too.
constexpr std::size_t kLongZeros = kPage / 4;

/// An interrupted parallel download leaves a few holes. More runs of zeros than this are data.
constexpr std::size_t kMostHoles = 16;

thread_local std::size_t sources_sharing_checks = 1;

struct Page {
  std::uint64_t offset = 0;
  std::size_t longest_zeros = 0;

  /// Nearly every row equals the one before it, as in sorted labels.
  bool is_grouped = false;

  [[nodiscard]] bool has_long_zeros() const { return longest_zeros >= kLongZeros; }
  [[nodiscard]] bool is_blank() const { return longest_zeros == kPage; }
};

/// Offsets are counted from the first row.
struct ZeroRun {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

/// What the pages of one file show.
struct ZeroSurvey {
  std::vector<ZeroRun> runs;
  std::size_t data_pages = 0;  ///< Pages that are not all zeros.

  // An edge is a page of data beside a run, so that its zeros may belong to the run.
  std::size_t edges = 0;            ///< Edges that have long zeros.
  std::size_t with_long_zeros = 0;  ///< Other pages of data that do.
  std::size_t not_grouped = 0;      ///< Other pages of data that are not `is_grouped`.
};

/// Reads up to `most` evenly spaced pages, or none if the rows take less than a page.
std::vector<Page> read_pages(const StoredRows& stored, std::uint64_t most, const Advance& advance) {
  const std::uint64_t bytes = stored.rows * stored.row_bytes;
  if (bytes < kPage) return {};
  const auto file = open_data(stored.file);
  std::vector<Page> pages(std::clamp<std::uint64_t>((bytes + kPage - 1) / kPage, 2, most));
  std::array<std::uint8_t, kPage> content{};
  for (std::size_t i = 0; i < pages.size(); ++i) {
    pages[i].offset =
        i + 1 == pages.size() ? bytes - kPage : (bytes - kPage) / (pages.size() - 1) * i;
    if (is_url(file->path())) file->prefetch(stored.offset + pages[i].offset, kPage);
  }
  for (Page& page : pages) {
    file->read(stored.offset + page.offset, content);
    advance(0);
    std::size_t zeros = 0;
    std::size_t changes = 0;
    for (std::size_t at = 0; at < kPage; ++at) {
      zeros = content[at] == 0 ? zeros + 1 : 0;
      page.longest_zeros = std::max(page.longest_zeros, zeros);
      changes += at >= stored.row_bytes && content[at] != content[at - stored.row_bytes] ? 1U : 0U;
    }
    page.is_grouped = 4 * changes * stored.row_bytes < kPage;
  }
  return pages;
}

ZeroSurvey survey_pages(const std::vector<Page>& pages) {
  ZeroSurvey survey;
  // The pages may overlap, so the end of a run can reach two pages into the data.
  const auto is_near_blank = [&](std::size_t i, int step) {
    const auto is_blank = [&](std::size_t at) { return at < pages.size() && pages[at].is_blank(); };
    return step < 0 ? is_blank(i - 1) || is_blank(i - 2) : is_blank(i + 1) || is_blank(i + 2);
  };
  for (std::size_t i = 0; i < pages.size(); ++i) {
    const Page& page = pages[i];
    if (page.is_blank()) {
      if (i == 0 || !pages[i - 1].is_blank()) survey.runs.push_back({page.offset});
      survey.runs.back().end = page.offset + kPage;
      continue;
    }
    ++survey.data_pages;
    const bool is_edge = is_near_blank(i, -1) != is_near_blank(i, 1);
    if (page.has_long_zeros()) ++(is_edge ? survey.edges : survey.with_long_zeros);
    if (!page.is_grouped && !is_edge) ++survey.not_grouped;
  }
  return survey;
}

/// Whether the file shows that long runs of zeros are normal in its column.
bool has_natural_zeros(const ZeroSurvey& survey, RowKind kind) {
  if (kind == RowKind::token) return survey.with_long_zeros + survey.edges > 2 * kMostHoles;
  return survey.with_long_zeros > 0 || survey.runs.size() > kMostHoles;
}

}  // namespace

SharedZeroChecks::SharedZeroChecks(std::size_t sources) { sources_sharing_checks = sources; }
SharedZeroChecks::~SharedZeroChecks() { sources_sharing_checks = 1; }

void look_for_zero_runs(std::string_view key, const std::vector<StoredRows>& column, RowKind kind,
                        const Advance& advance, Omissions& omissions) {
  if (omissions.accepts(suspicion::kZeros)) return;
  const std::uint64_t pages =
      std::clamp<std::uint64_t>(4096 / (column.size() * sources_sharing_checks), 4, 256);
  std::vector<ZeroSurvey> surveys(column.size());
  in_parallel(column.size(), advance, [&](std::size_t i, const Advance& working) {
    blaming(key, column[i].file.path,
            [&] { surveys[i] = survey_pages(read_pages(column[i], pages, working)); });
  });

  const auto any = [&](auto test) { return std::ranges::any_of(surveys, test); };
  if (kind != RowKind::token && !any(&ZeroSurvey::data_pages)) return;
  if (any([&](const ZeroSurvey& survey) { return has_natural_zeros(survey, kind); })) return;
  // Sorted labels have a run of zeros, for class 0. Another at the end of the file is a hole.
  const bool are_sorted_labels = kind == RowKind::label && !any(&ZeroSurvey::not_grouped);
  for (std::size_t i = 0; i < column.size(); ++i) {
    const StoredRows& stored = column[i];
    std::vector<ZeroRun>& runs = surveys[i].runs;
    std::erase_if(runs, [&](ZeroRun run) { return run.end - run.begin < 2 * stored.row_bytes; });
    if (runs.empty()) continue;
    const bool ends_file = runs.back().end == stored.rows * stored.row_bytes;
    if (are_sorted_labels && (runs.size() == 1 || !ends_file)) continue;
    omissions.suspect(
        suspicion::kZeros,
        fmt::format("{} has only zeros from about byte {} to {}, as if it was not written whole",
                    stored.file.path, stored.offset + runs.back().begin,
                    stored.offset + runs.back().end));
  }
}

}  // namespace stoker
