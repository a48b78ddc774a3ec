// The module's entry point. data/sources/tables/arrow_module.cpp looks it up.

#include <array>

#include "data/arrow/formats.hpp"

namespace stoker {
namespace {

bool has_footer(const TableFile::Input& input) {
  constexpr std::string_view kMagic = "ARROW1";
  std::array<std::uint8_t, kMagic.size()> head{};
  if (input.size >= head.size()) input.read(0, head);
  return text_of(head) == kMagic;
}

std::unique_ptr<TableFile> open_any_table(TableFormat format, TableFile::Input given) {
  const auto open = format == TableFormat::parquet ? open_parquet
                    : has_footer(given)            ? open_ipc_file
                                                   : open_ipc_stream;
  const auto input = std::make_shared<ArrowInput>(std::move(given));
  std::unique_ptr<TableFile> file;
  input->guard([&] { file = open(input); });
  return file;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const OpenTable STOKER_OPEN_TABLE = open_any_table;

}  // namespace stoker
