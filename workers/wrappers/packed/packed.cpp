// A packed source's samples are rows. Listing it plans which documents each row has, from their
// lengths, and a row's documents are read when it is loaded.

#include <algorithm>
#include <cstring>
#include <iterator>

#include "base/system/faults.hpp"
#include "base/text/json.hpp"
#include "data/listings/open_index.hpp"
#include "pipeline/packing/row_builder.hpp"
#include "workers/wrappers/column_use.hpp"
#include "workers/wrappers/opener.hpp"
#include "workers/wrappers/packed/packed_index.hpp"
#include "workers/wrappers/packed/packed_stream.hpp"

namespace stoker {
namespace {

/// A document of up to this many rows is prefetched whole for any of them.
constexpr std::int64_t kRowsPrefetchedWhole = 4;

class PackedSource final : public Wrapper {
 public:
  PackedSource(Opener& opener, const Packed& spec, const std::string& where)
      : Wrapper(opener, source_of(spec.source), member_path(where, "source")),
        spec_(spec),
        where_(where),
        is_stored_(!has_own_code(source_of(spec.source))) {
    check_packed(spec, where);
  }

  std::vector<std::uint8_t> list(const std::function<void()>& alive) override {
    const std::vector<std::uint8_t> bytes = list_inner(alive);
    const Index documents = open_index(bytes, alive);
    const ColumnUse use = use_inside(spec_, column_use());
    const std::vector<PackedColumn> columns =
        packed_columns(spec_, documents.catalog().schema, use.named, where_);
    if (has_lengths_to_pack(documents, columns)) {
      return list_rows({spec_, where_, documents, columns, is_stored_}, {}, alive);
    }
    if (!documents.catalog().refusals.empty()) admit(documents.catalog());
    Catalog catalog = documents.catalog();
    catalog.schema = schema_of_rows(columns);
    IndexBuilder draft;
    draft.wrap(documents);
    SurveyNeeded survey;
    survey.where = where_;
    survey.activity = "finding the lengths of the documents";
    survey.draft = finish_around(draft, catalog, documents);
    survey.answer_bytes = sizeof(std::int32_t);
    throw std::move(survey);
  }

  void answer(const Index& draft, std::int64_t sample, MutableBytes out) override {
    const PackedColumn& first = row_for(draft).columns().front();
    std::int32_t length = 0;
    try {
      inner().turn_to(draft.inner(), sample, {0, sample});
      const std::size_t bytes = inner().locate_for_slice(draft.inner(), sample, first.from).size();
      length =
          static_cast<std::int32_t>(std::min<std::size_t>(bytes / first.stored_step(), INT32_MAX));
    } catch (const BadData&) {  // NOLINT(bugprone-empty-catch): loading its row reports it
    }
    std::memcpy(out.data(), &length, sizeof length);
  }

  void announce(const Index& draft, std::int64_t sample) override {
    inner().prefetch(draft.inner(), sample, row_for(draft).columns().front().from);
  }

  std::vector<std::uint8_t> conclude(const Index& draft, Bytes answers) override {
    return list_rows({spec_, where_, draft.inner(), row_for(draft).columns(), is_stored_},
                     items_of<std::int32_t>(answers), [this] { show_life(); });
  }

  std::string file_of(const Index& /*index*/, std::int64_t /*sample*/) override {
    throw UserFault(kNoFileOfItsOwn);
  }

 private:
  RowBuilder& row_for(const Index& index) {
    if (row_) return *row_;
    Packed chosen = spec_;
    const Schema& schema = index.catalog().schema;
    chosen.columns.clear();
    for (const Column& column : std::span(schema).first(schema.size() - 2)) {
      chosen.columns.push_back(column.name);
    }
    return row_.emplace(packed_columns(chosen, index.inner().catalog().schema, {}, where_));
  }

  const RowPlan& plan_for(const Index& index) {
    if (!plan_) {
      plan_.emplace(spec_, index, row_for(index).columns(), [this] { show_life(); });
    }
    return plan_->plan();
  }

  void turn_to(const Index& index, std::int64_t sample, Place place) override {
    plan_for(index).find(sample, parts_);
    row_for(index).clear();
    written_ = 0;
    const Index& documents = index.inner();
    std::vector<std::string> bad;
    bool has_tokens = false;
    for (const DocumentPart& part : parts_) {
      const auto about = [&](const std::exception& fault) {
        return fmt::format("its document {}: {}", documents.location(part.document), fault.what());
      };
      try {
        read(documents, part, place);
        has_tokens = has_tokens || part.length > 0;
      } catch (const BadData& fault) {
        bad.push_back(about(fault));
      } catch (const UserFault& fault) {
        throw UserFault(about(fault));
      }
      if (!is_stored_ || part.length == 0) show_life();
    }
    if (!has_tokens) throw BadData(as_one_message(bad));
    std::ranges::move(bad, std::back_inserter(opener().left_out()));
  }

  void read(const Index& documents, const DocumentPart& part, Place place) {
    inner().turn_to(documents, part.document, place);
    RowBuilder& row = row_.value();
    row.add(part.length, [&](std::size_t column, MutableBytes out) {
      const Value value = locate_whole(documents, part, row.columns()[column]);
      written_ = std::max(written_, value.written(documents.digests().listed));
      if (out.empty()) return;
      value.slice(to_size(part.begin) * row.columns()[column].stored_step(), out.size()).read(out);
    });
  }

  Value locate_whole(const Index& documents, const DocumentPart& part, const PackedColumn& packed) {
    Value value = inner().locate_for_slice(documents, part.document, packed.from);
    if (value.size() == to_size(part.whole) * packed.stored_step()) return value;
    throw BadData(fmt::format(R"(the length of "{}" is {}, and the rows were planned with {})",
                              packed.column.name, value.size() / packed.stored_step(), part.whole));
  }

  [[nodiscard]] const SampleType* sample_type(std::size_t /*column*/) const override {
    return nullptr;
  }

  bool has(const Index& /*index*/, std::int64_t /*sample*/, std::size_t /*column*/) override {
    return true;
  }

  Value open(const Index& /*index*/, std::int64_t /*sample*/, std::size_t column) override {
    return Value(row_.value().finish(column), written_);
  }

  void hint(const Index& index, std::int64_t sample, std::size_t /*column*/) override {
    if (std::exchange(hinted_, sample) == sample) return;
    plan_for(index).find(sample, parts_);
    for (const DocumentPart& part : parts_) {
      for (const PackedColumn& packed : row_for(index).columns()) {
        if (!is_stored_ || part.whole <= kRowsPrefetchedWhole * spec_.length) {
          inner().prefetch(index.inner(), part.document, packed.from);
          continue;
        }
        const std::size_t step = packed.stored_step();
        inner().turn_to(index.inner(), part.document, {});
        locate_whole(index.inner(), part, packed)
            .slice(to_size(part.begin) * step, to_size(part.length) * step)
            .prefetch();
      }
    }
  }

  Packed spec_;
  std::string where_;
  bool is_stored_;  ///< None of the user's code makes the documents.
  std::optional<RowBuilder> row_;
  std::optional<OpenRowPlan> plan_;
  std::vector<DocumentPart> parts_;
  std::int64_t written_ = 0;
  std::int64_t hinted_ = -1;
};

std::unique_ptr<Wrapper> open_packed(Opener& opener, const Packed& spec, const std::string& where) {
  if (is_around_drawn(spec)) return open_drawn_rows(opener, spec, where);
  return std::make_unique<PackedSource>(opener, spec, where);
}

}  // namespace

const WrapperKind<Packed> kinds::kPacked{open_packed};

}  // namespace stoker
