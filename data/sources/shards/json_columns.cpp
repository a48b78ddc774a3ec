#include "data/sources/shards/json_columns.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/system/faults.hpp"
#include "base/text/characters.hpp"
#include "base/text/encoding.hpp"
#include "base/text/json_path.hpp"
#include "base/text/text.hpp"
#include "data/sources/manifest/manifest_columns.hpp"
#include "data/sources/shards/sample_members.hpp"

namespace stoker {
namespace {

using CellMark = Cells::Mark;

constexpr std::uint64_t kLargestJsonMember = std::uint64_t{256} << 20;

/// Where the member's suffix ends in the name of such a column, or kNotFound.
std::size_t end_of_json_suffix(std::string_view name) {
  const std::size_t at = ("." + lower_case(name)).find(".json.");
  if (at == kNotFound) return kNotFound;
  const std::string_view key = name.substr(at + 5);
  return key.empty() || key == kGzipSuffix.substr(1) ? kNotFound : at + 4;
}

/// One sample's JSON member, parsed once for all the columns that lie in it.
class JsonMemberReader {
 public:
  JsonMemberReader(const DataFile& file, const Advance& advance)
      : reader_(file, [&advance](std::uint64_t /*bytes*/) { advance(0); }) {}

  void add_cell(const Member& member, bool is_packed, std::string_view path, Cells& cells) {
    if (parsed_ != &member) parse(member, is_packed);
    if (!problem_.empty()) {
      cells.add(problem_, CellMark::broken);
      return;
    }
    const std::optional<JsonText> value = value_at(object_, path);
    if (!value || value->kind == JsonText::Kind::null) {
      cells.add("", CellMark::missing);
      return;
    }
    const CellMark mark =
        value->kind == JsonText::Kind::string ? CellMark::string : CellMark::plain;
    const std::string_view cell = value->decoded(room_);
    if (CellReference::in(cell)) {
      cells.add("its JSON is not UTF-8", CellMark::broken);
    } else if (is_packed || !CellReference::suits(cell)) {
      cells.add(cell, mark);
    } else {
      using Form = CellReference::Form;
      cells.add({0, member.offset + to_size(value->written.begin() - text_.begin()),
                 static_cast<std::uint32_t>(value->written.size()),
                 value->has_escapes ? Form::json_escapes : Form::verbatim},
                mark);
    }
  }

 private:
  static void require_small(std::uint64_t size) {
    if (size <= kLargestJsonMember) return;
    throw BadData(fmt::format("it has more than {}", format_bytes(kLargestJsonMember)));
  }

  void parse(const Member& member, bool is_packed) {
    parsed_ = &member;
    problem_.clear();
    try {
      require_small(member.size);
      const Bytes bytes = reader_.at(member.offset, member.size);
      if (is_packed) inflate_member(bytes, inflated_, require_small);
      text_ = text_of(is_packed ? inflated_ : bytes);
      const std::string_view json = trimmed(text_);
      if (!object_.read(json) || object_.size < json.size()) {
        throw BadData(fmt::format("expected {}, found {}",
                                  object_.expected.empty() ? "its end" : object_.expected,
                                  shown(json.substr(object_.size))));
      }
    } catch (const BadData& fault) {
      problem_ = fmt::format("its JSON cannot be read: {}", fault.what());
    }
  }

  ByteReader reader_;
  const Member* parsed_ = nullptr;
  std::vector<std::uint8_t> inflated_;
  std::string_view text_;
  JsonObject object_;
  std::string problem_;
  std::string room_;
};

/// A column whose values are mostly strings is text, even if they look like numbers.
std::optional<CellNumbers> json_numbers_in(const Cells& cells, const Advance& advance) {
  if (std::ranges::count(cells.marks, CellMark::string) >
      std::ranges::count(cells.marks, CellMark::plain)) {
    return std::nullopt;
  }
  return CellNumbers::read(cells, '.', advance);
}

}  // namespace

std::vector<std::string> json_columns_among(std::span<const std::string> names) {
  std::vector<std::string> found;
  for (std::string_view rest : names) {
    while (!rest.empty()) {
      const std::string_view name = rest.substr(0, rest.find(';'));
      if (end_of_json_suffix(name) != kNotFound) found.emplace_back(name);
      rest.remove_prefix(std::min(rest.size(), name.size() + 1));
    }
  }
  std::ranges::sort(found);
  found.erase(std::ranges::unique(found).begin(), found.end());
  return found;
}

Spill<std::uint8_t> scan_json_columns(const DataFile& file, const ShardListing& shard,
                                      std::span<const std::string> names, const Advance& advance) {
  struct Wanted {
    std::size_t plain;  ///< The members' tags.
    std::size_t packed;
    std::string_view path;
    Cells cells{};
  };
  const auto tag_of = [&](const std::string& suffix) {
    return to_size(std::ranges::find(shard.columns, suffix, &ShardColumn::name) -
                   shard.columns.begin());
  };
  std::vector<Wanted> columns;
  for (const std::string_view name : names) {
    const std::string suffix = lower_case(name.substr(0, end_of_json_suffix(name)));
    columns.push_back({tag_of(suffix), tag_of(suffix + std::string(kGzipSuffix)),
                       name.substr(suffix.size() + 1)});
  }
  JsonMemberReader reader(file, advance);
  for (std::size_t sample = 0; sample < shard.samples(); ++sample) {
    const std::span<const Member> members = shard.members_of(sample);
    for (Wanted& column : columns) {
      auto member = std::ranges::find(members, column.plain, &Member::tag);
      if (member == members.end()) member = std::ranges::find(members, column.packed, &Member::tag);
      if (member == members.end()) {
        column.cells.add("", CellMark::missing);
      } else {
        reader.add_cell(*member, member->tag != column.plain, column.path, column.cells);
      }
    }
  }
  Spill<std::uint8_t> packed;
  for (const Wanted& column : columns) {
    const Cells& cells = column.cells;
    pack_arrays({bytes_of(cells.text), bytes_of(cells.ends), bytes_of(cells.marks)}, packed);
  }
  return packed;
}

JsonColumns::JsonColumns(std::span<const std::string> names, CellFiles& files) {
  for (const std::string& name : names) columns_.push_back({name, &files});
}

void JsonColumns::add(std::size_t file, std::size_t samples, Bytes packed) try {
  Unpacker in(packed);
  for (Cells& cells : columns_) {
    const std::string_view text = in.text();
    const auto ends = in.array<std::uint64_t>();
    const auto marks = in.array<CellMark>();
    if (ends.size() != samples || marks.size() != samples) refuse_shard_listing();
    for (std::size_t row = 0; row < samples; ++row) {
      const std::size_t begin = row == 0 ? 0 : ends[row - 1];
      const std::string_view cell = text.substr(begin, ends[row] - begin);
      if (ends[row] < begin) refuse_shard_listing();
      if (auto reference = CellReference::in(cell)) {
        reference->file = file;
        cells.add(*reference, marks[row]);
      } else {
        cells.add(cell, marks[row]);
      }
    }
  }
} catch (const std::out_of_range&) {
  refuse_shard_listing();
}

void JsonColumns::finish(IndexBuilder& index, Catalog& catalog, const Advance& advance) {
  for (Cells& cells : columns_) {
    const bool is_absent =
        std::ranges::all_of(cells.marks, [](CellMark mark) { return mark == CellMark::missing; });
    if (is_absent || std::ranges::count(catalog.schema, cells.name, &Column::name) > 0) continue;
    catalog.schema.push_back({cells.name});
    manifest_index::ColumnWriter writer(index, nullptr, catalog, catalog.schema.size() - 1,
                                        /*is_label=*/false, advance);
    if (auto numbers = json_numbers_in(cells, advance)) {
      writer.write_numbers(std::move(*numbers));
    } else {
      writer.write_text(std::move(cells));
    }
  }
}

}  // namespace stoker
