#include "workers/wrappers/packed/packed_index.hpp"

#include <algorithm>

#include "base/system/faults.hpp"
#include "base/system/log.hpp"
#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "workers/wrappers/wrapper.hpp"

namespace stoker {
namespace {

enum PackedTable : std::uint8_t { kPlanTable, kSurveyedLengthsTable };

/// Fewer documents are planned in about the time that it takes to open a file.
constexpr std::int64_t kLeastCachedDocuments = 1 << 14;

constexpr double kSecondsBetweenPlanReports = 5;

/// The column whose lengths the plan is made from. Null if the index has none.
const PackedColumn* leading_column(const Index& documents, std::span<const PackedColumn> columns) {
  const auto found = std::ranges::find_if(
      columns, [&](const PackedColumn& packed) { return documents.has_lengths(packed.from); });
  return found == columns.end() ? nullptr : &*found;
}

/// Set if every document has the same length by its type, which needs no stored plan.
std::optional<std::int32_t> common_length(const Index& documents, const PackedColumn* leader) {
  if (leader == nullptr || documents.catalog().schema[leader->from].varies()) return std::nullopt;
  return documents.length(0, leader->from);
}

// A length of 0 may stand for a bad document, which is reported when its row is loaded.
void require_equal_lengths(const DocumentsToPack& input, const PackedColumn& leader) {
  const Index& documents = input.documents;
  for (const PackedColumn& other : input.columns) {
    if (&other == &leader || !documents.has_lengths(other.from)) continue;
    const auto both = std::pair(documents.lengths(leader.from), documents.lengths(other.from));
    const auto lengths_of = [&](std::int64_t at) {
      return std::pair(
          both.first.empty() ? documents.length(0, leader.from) : both.first[to_size(at)],
          both.second.empty() ? documents.length(0, other.from) : both.second[to_size(at)]);
    };
    std::int64_t count = 0;
    std::int64_t first = 0;
    for (std::int64_t at = documents.size(); at-- > 0;) {
      const auto [one, another] = lengths_of(at);
      if (one == another || one == 0 || another == 0) continue;
      ++count;
      first = at;
    }
    if (count == 0) continue;
    refuse(
        input.where,
        fmt::format(R"("{}" and "{}" differ in length in {} of {} documents, so they cannot be )"
                    R"(packed together; the first is {}, with {} and {} ("columns" says which )"
                    "to pack)",
                    leader.column.name, other.column.name, count, documents.size(),
                    documents.location(first), lengths_of(first).first, lengths_of(first).second));
  }
}

std::uint64_t hash_of_lengths(std::span<const std::int32_t> lengths) {
  return Hash().add(text_of(bytes_of(lengths))).value();
}

DerivedArrays::Key key_of_plan(const DocumentsToPack& input, std::uint64_t lengths_hash) {
  PipelineSpec described;
  described.source = source_of(input.spec.source);
  Hash subject = Hash().add("row plan 1").add(hash_of_packing(input.spec));
  subject.add(text_of(pack(described))).add(input.documents.fingerprint());
  for (const PackedColumn& packed : input.columns) subject.add(packed.column.name);
  const Index::Digests& digests = input.documents.digests();
  return {subject.value(),
          Hash().add(digests.content).add(digests.versions).add(lengths_hash).value()};
}

std::vector<IndexPart> plan_with_reports(const Packed& spec, std::span<const std::int32_t> lengths,
                                         const Advance& advance) {
  const Stopwatch clock;
  double next_report = kSecondsBetweenPlanReports;
  std::uint64_t done = 0;
  return plan_rows(spec, lengths, [&](std::uint64_t documents) {
    advance(0);
    done += documents;
    if (clock.seconds() < next_report) return;
    next_report += kSecondsBetweenPlanReports;
    log::info(fmt::format("packing: {} of {} documents in {:.0f} s", done, lengths.size(),
                          clock.seconds()));
  });
}

RowPlan::Arrays arrays_of(const DerivedArrays& kept, IndexArray<std::int32_t> lengths) {
  return {lengths, IndexArray<std::uint32_t>(kept[0]), IndexArray<std::uint32_t>(kept[1]),
          IndexArray<std::uint64_t>(kept[2])};
}

/// Adds the plan to the index, and returns the number of its rows.
std::int64_t add_plan(const DocumentsToPack& input, const PackedColumn* leader,
                      std::span<const std::int32_t> surveyed, const std::function<void()>& alive,
                      IndexBuilder& index) {
  const Index& documents = input.documents;
  if (documents.size() > kMostPlannedDocuments) {
    refuse(input.where, fmt::format("{} documents are more than the limit of {}; pack them in "
                                    "parts, and make a mixture of those",
                                    documents.size(), kMostPlannedDocuments));
  }
  const IndexBytes surveyed_bytes(bytes_of(surveyed));
  const IndexArray<std::int32_t> lengths = leader == nullptr
                                               ? IndexArray<std::int32_t>(surveyed_bytes)
                                               : documents.lengths_in(leader->from);
  const DerivedArrays::Make make = [&](const Advance& advance) {
    if (leader != nullptr) require_equal_lengths(input, *leader);
    return plan_with_reports(input.spec, lengths.all(), advance);
  };
  const bool is_vouched = input.is_stored && documents.digests().versions != Hash().value();
  const std::uint64_t lengths_hash = is_vouched ? 0 : hash_of_lengths(lengths.all());
  if (!input.is_stored) index.content().add(lengths_hash);

  std::optional<DerivedArrays::Key> key;
  if (documents.size() >= kLeastCachedDocuments) key = key_of_plan(input, lengths_hash);
  std::vector<std::uint8_t> kept =
      DerivedArrays::keep(key, [&](std::uint64_t /*bytes*/) { alive(); }, make);
  const std::int64_t rows =
      RowPlan(input.spec, arrays_of(DerivedArrays(kept, make, alive), lengths)).rows();
  index.set_table(kPlanTable, std::move(kept));
  index.set_table(kSurveyedLengthsTable, Spill<std::int32_t>(surveyed));
  return rows;
}

}  // namespace

bool has_lengths_to_pack(const Index& documents, std::span<const PackedColumn> columns) {
  return leading_column(documents, columns) != nullptr;
}

std::vector<std::uint8_t> list_rows(const DocumentsToPack& input,
                                    std::span<const std::int32_t> surveyed,
                                    const std::function<void()>& alive) try {
  const Index& documents = input.documents;
  const PackedColumn* const leader = leading_column(documents, input.columns);
  IndexBuilder index;
  std::int64_t rows = 0;
  if (const auto length = common_length(documents, leader)) {
    if (input.columns.size() > 1) require_equal_lengths(input, *leader);
    rows = RowPlan(input.spec, documents.size(), *length).rows();
  } else {
    rows = add_plan(input, leader, surveyed, alive, index);
  }
  if (rows == 0) {
    refuse(input.where, fmt::format("all {} documents are empty or bad", documents.size()));
  }
  index.hold(documents);
  index.begin_group("packed row ");
  index.add_numbered(to_size(rows));

  Catalog catalog = documents.catalog();
  catalog.schema = schema_of_rows(input.columns);
  catalog.classes.clear();
  std::vector<std::uint8_t> bytes = index.finish(catalog);
  Index::Digests digests = documents.digests();
  digests.fingerprint =
      index.fingerprint().add(hash_of_packing(input.spec)).add(digests.fingerprint).value();
  digests.content = index.content().add(digests.content).value();
  set_digests(bytes, digests);
  return bytes;
} catch (const LastingFault& fault) {
  refuse(input.where, fault.what());
} catch (const IoFault& fault) {
  throw ListingFault(fmt::format("{}: {}", input.where, fault.what()));
}

OpenRowPlan::OpenRowPlan(const Packed& spec, const Index& index,
                         std::span<const PackedColumn> columns,
                         const std::function<void()>& alive) {
  const Index& documents = index.inner();
  const PackedColumn* const leader = leading_column(documents, columns);
  if (const auto length = common_length(documents, leader)) {
    plan_.emplace(spec, documents.size(), *length);
    return;
  }
  const IndexArray<std::int32_t> lengths = leader == nullptr
                                               ? index.items<std::int32_t>(kSurveyedLengthsTable)
                                               : documents.lengths_in(leader->from);
  const auto make = [&spec, lengths](const Advance& advance) {
    return plan_with_reports(spec, lengths.all(), advance);
  };
  arrays_.emplace(index.table<std::uint8_t>(kPlanTable), make, alive);
  plan_.emplace(spec, arrays_of(*arrays_, lengths));
}

}  // namespace stoker
