#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "data/sources/arrays/token_files.hpp"
#include "data/sources/documents/separated.hpp"
#include "data/sources/source_kind.hpp"
#include "stoker/dtype.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

class TokenWindows final : public RowSource {
 public:
  TokenWindows(Tokens spec, const Limits& limits)
      : RowSource(first_of(spec.path), spec, limits), spec_(std::move(spec)) {}

 protected:
  Rows find_rows(Progress& progress, Omissions& omissions) override {
    if (spec_.length == 0) {
      throw PipelineError(
          "source.length: expected the number of tokens in a window, or else source.separator to "
          "read whole documents");
    }
    const auto item = static_cast<std::int64_t>(size_of(spec_.dtype));
    require_range("length", spec_.length,
                  std::min<std::int64_t>(limits().sample_bytes / item, INT32_MAX));
    require_range("stride", spec_.stride.value_or(1), INT32_MAX);

    std::vector<RowBlock> blocks;
    for (const RowBlock& tokens : find_token_files(spec_, limits(), progress, omissions)) {
      if (blocks.emplace_back(windows_over(tokens)).rows > 0) continue;
      omissions.note(omission::kEmpty, fmt::format("{} has fewer tokens than source.length ({})",
                                                   tokens.file.path, spec_.length));
    }
    if (rows_in(blocks) == 0) throw PipelineError("source.path: " + omissions.first_example());
    Rows rows;
    rows.catalog.schema = {{"tokens", Column::Kind::tensor, spec_.dtype,
                            Shape::of({static_cast<std::int32_t>(spec_.length)})}};
    rows.blocks.push_back(std::move(blocks));
    return rows;
  }

 private:
  static void require_range(std::string_view key, std::int64_t value, std::int64_t greatest) {
    if (value >= 1 && value <= greatest) return;
    throw PipelineError(
        fmt::format("source.{}: expected a number from 1 to {}, found {}", key, greatest, value));
  }

  [[nodiscard]] RowBlock windows_over(RowBlock block) const {
    const std::uint64_t length = to_size(spec_.length);
    const std::uint64_t stride = to_size(spec_.stride.value_or(spec_.length));
    block.rows = block.rows < length ? 0 : ((block.rows - length) / stride) + 1;
    block.stride *= stride;
    block.part = ", window ";
    return block;
  }

  Tokens spec_;
};

std::unique_ptr<Source> open_tokens(const Tokens& spec, const Limits& limits) {
  return spec.separator ? open_separated(spec, limits) : open_as<TokenWindows>(spec, limits);
}

}  // namespace

const SourceKind<Tokens> kinds::kTokens{
    .summary = "Windows over flat files of tokens, or the documents in them.",
    .open = open_tokens,
};

}  // namespace stoker
