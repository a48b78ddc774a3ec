#include "data/sources/manifest/rows/cells.hpp"

#include <fmt/core.h>

#include <array>

#include "base/tensor/packing.hpp"
#include "base/text/characters.hpp"
#include "base/text/json_object.hpp"
#include "base/text/text.hpp"

namespace stoker {
namespace {

/// Text up to this size stays in the index, since a reference would save little.
constexpr std::size_t kLongestKeptCell = 32;

// A stored reference is two numbers. From its lowest bits up, the first has 0xff, two bits for the
// form, 22 for the file and 32 for the size. The second is the offset.
constexpr unsigned kFormShift = 8;
constexpr unsigned kFileShift = 10;
constexpr unsigned kSizeShift = 32;

void respell(const Cells& cells, std::size_t row, const Cells::Spelling& spelling, Cells& out) {
  using Mark = Cells::Mark;
  const Mark mark = cells.marks[row];
  std::optional<CellReference> reference = CellReference::in(cells.stored(row));
  if (mark == Mark::quoted && spelling.keeps_quotes) {
    if (reference) {
      out.add({reference->file, reference->offset - 1, reference->size + 2}, Mark::plain);
    } else {
      out.add(fmt::format("\"{}\"", cells[row]));
    }
    return;
  }
  const std::string_view cell = mark == Mark::plain ? cells[row] : "";
  const std::uint32_t before = spelling.blank_before && cell.starts_with(' ') ? 1 : 0;
  const std::uint32_t after = spelling.blank_after && cell.substr(before).ends_with(' ') ? 1 : 0;
  if (reference) {
    reference->offset += before;
    reference->size -= before + after;
    out.add(*reference, mark);
  } else {
    out.add(cells.stored(row).substr(before, cells.stored(row).size() - before - after), mark);
  }
}

}  // namespace

bool CellReference::suits(std::string_view cell) {
  if (cell.size() <= kLongestKeptCell || cell.size() > INT32_MAX / 4) return false;
  cell = trimmed(cell);
  // A leading zero tells a column of codes, such as "007", from one of numbers.
  if (cell.size() <= kLongestKeptCell || cell.front() == '0') return false;
  if (cell.front() == '[') {
    const std::size_t first = cell.find_first_not_of("[ \t\r\n");
    return first != kNotFound && (cell[first] == '{' || cell[first] == '"' || cell[first] == '\'');
  }
  // The first bytes may be a typographic minus.
  return cell.substr(3, kLongestKeptCell).find_first_not_of("0123456789+-.,eE") != kNotFound;
}

CellReference CellReference::unpack(std::string_view stored) {
  const auto first = load<std::uint64_t>(bytes_of(stored));
  return {static_cast<std::uint32_t>(first) >> kFileShift, load<std::uint64_t>(bytes_of(stored), 8),
          static_cast<std::uint32_t>(first >> kSizeShift),
          static_cast<Form>((first >> kFormShift) & 3U)};
}

std::string_view CellReference::decode(std::string_view written, std::string& room) const {
  if (form != Form::doubled_quotes) {
    return JsonText{written, JsonText::Kind::string, form == Form::json_escapes}.decoded(room);
  }
  room.clear();
  while (!written.empty()) {
    const std::string_view part =
        written.substr(0, std::min(written.find('"'), written.size()) + 1);
    room += part;
    written.remove_prefix(std::min(written.size(), part.size() + 1));
  }
  return room;
}

std::string_view CellFiles::read(const CellReference& reference) {
  if (!reader_ || file_ != reference.file) {
    file_ = reference.file;
    reader_.emplace(files_.at(file_), [this](std::uint64_t /*bytes*/) { advance_(0); });
  }
  return reference.decode(text_of(reader_->at(reference.offset, reference.size)), room_);
}

void Cells::add(const CellReference& reference, Mark mark) {
  const std::array<std::uint64_t, 2> packed = {
      0xffU | static_cast<std::uint64_t>(reference.form) << kFormShift |
          reference.file << kFileShift | std::uint64_t{reference.size} << kSizeShift,
      reference.offset};
  add(text_of(bytes_of(packed)), mark);
  has_references = true;
}

void Cells::finish_as_text() {
  std::erase_if(spellings, [](const Spelling& spelling) {
    return !spelling.blank_before && !spelling.blank_after && !spelling.keeps_quotes;
  });
  if (spellings.empty()) return;
  Cells finished{name, files, has_references};
  const auto copy_until = [&](std::size_t end) {
    for (std::size_t row = finished.size(); row < end; ++row) finished.add(stored(row), marks[row]);
  };
  for (const Spelling& spelling : spellings) {
    copy_until(spelling.first_row);
    while (finished.size() < spelling.end_row) respell(*this, finished.size(), spelling, finished);
  }
  copy_until(size());
  *this = std::move(finished);
}

void Cells::drop(const RowMask& rows) {
  drop_rows(text, ends, rows);
  drop_rows(marks, rows);
}

}  // namespace stoker
