#include "data/storage/zero_runs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace stoker {
namespace {

constexpr std::uint64_t kPage = 4096;

/// Data that has this many zeros in a row by nature may well have a page of them.
constexpr std::size_t kTellingZeros = kPage / 4;

struct Page {
  std::uint64_t offset = 0;
  std::size_t longest_zeros = 0;
  bool has_zero_row = false;

  [[nodiscard]] bool is_blank() const { return longest_zeros == kPage; }
};

/// What the pages of one file show.
struct ZeroSurvey {
  /// The first run of blank pages, in bytes from the first row.
  std::uint64_t run_begin = 0;
  std::uint64_t run_end = 0;

  /// These are about the other pages.
  bool has_data = false;
  bool has_long_zeros = false;
  bool has_zero_row = false;
};

/// Spread from the first byte to the last. None if the rows take less than a page.
std::vector<Page> read_pages(const StoredRows& stored, std::uint64_t most, const Advance& advance) {
  const std::uint64_t bytes = stored.rows * stored.row_bytes;
  if (bytes < kPage) return {};
  const auto file = open_data(stored.file);
  std::vector<Page> pages(std::clamp<std::uint64_t>((bytes + kPage - 1) / kPage, 2, most));
  std::array<std::uint8_t, kPage> content{};
  for (std::size_t i = 0; i < pages.size(); ++i) {
    Page& page = pages[i];
    page.offset = i + 1 == pages.size() ? bytes - kPage : (bytes - kPage) / (pages.size() - 1) * i;
    file->read(stored.offset + page.offset, content);
    advance(0);
    std::size_t zeros = 0;
    for (std::size_t at = 0; at < kPage; ++at) {
      zeros = content[at] == 0 ? zeros + 1 : 0;
      page.longest_zeros = std::max(page.longest_zeros, zeros);
      if (zeros >= stored.row_bytes && (page.offset + at + 1) % stored.row_bytes == 0) {
        page.has_zero_row = true;
      }
    }
  }
  return pages;
}

ZeroSurvey survey_pages(const std::vector<Page>& pages) {
  const auto begin = std::ranges::find_if(pages, &Page::is_blank);
  const auto end = std::ranges::find_if_not(begin, pages.end(), &Page::is_blank);
  ZeroSurvey survey;
  if (begin != end) survey = {begin->offset, (end - 1)->offset + kPage};
  for (auto page = pages.begin(); page != pages.end(); ++page) {
    survey.has_data = survey.has_data || !page->is_blank();
    // The run may begin and end within the pages beside it, which may overlap each other.
    if (begin != end && begin - page <= 2 && page - end < 2) continue;
    survey.has_long_zeros = survey.has_long_zeros || page->longest_zeros >= kTellingZeros;
    survey.has_zero_row = survey.has_zero_row || page->has_zero_row;
  }
  return survey;
}

}  // namespace

void look_for_zero_runs(std::string_view key, const std::vector<StoredRows>& column, RowKind kind,
                        const Advance& advance, Omissions& omissions) {
  if (omissions.accepts(suspicion::kZeros)) return;
  const std::uint64_t pages = std::clamp<std::uint64_t>(4096 / column.size(), 4, 256);
  std::vector<ZeroSurvey> surveys(column.size());
  in_parallel(column.size(), advance, [&](std::size_t i, const Advance& working) {
    blaming(key, column[i].file.path,
            [&] { surveys[i] = survey_pages(read_pages(column[i], pages, working)); });
  });

  if (std::ranges::none_of(surveys, &ZeroSurvey::has_data)) return;
  if (kind != RowKind::token && std::ranges::any_of(surveys, &ZeroSurvey::has_long_zeros)) return;
  if (kind == RowKind::label && std::ranges::none_of(surveys, &ZeroSurvey::has_zero_row)) return;
  for (std::size_t i = 0; i < column.size(); ++i) {
    const ZeroSurvey& survey = surveys[i];
    const StoredRows& stored = column[i];
    const bool is_blank_row = survey.run_end - survey.run_begin < 2 * stored.row_bytes;
    const bool opens_file = survey.run_begin == 0 && survey.has_data && kind != RowKind::token;
    if (is_blank_row || opens_file) continue;
    omissions.suspect(
        suspicion::kZeros,
        fmt::format("{} has only zeros from about byte {} to {}, as if it was not written whole",
                    stored.file.path, stored.offset + survey.run_begin,
                    stored.offset + survey.run_end));
  }
}

}  // namespace stoker
