// A map has its source's samples, with the columns that a user's function makes of each.

#include <algorithm>
#include <bit>

#include "base/system/faults.hpp"
#include "base/text/json.hpp"
#include "data/listings/open_index.hpp"
#include "workers/user/user_source.hpp"
#include "workers/wrappers/map_survey.hpp"
#include "workers/wrappers/opener.hpp"
#include "workers/wrappers/survey_cache.hpp"

namespace stoker {
namespace {

template <class T>
std::vector<T> tabulate(std::size_t size, const std::function<double(std::int64_t)>& number_of) {
  std::vector<T> numbers(size);
  for (std::int64_t sample = 0; T& number : numbers) number = static_cast<T>(number_of(sample++));
  return numbers;
}

void set_fact(IndexBuilder& index, const MapFact& fact,
              const std::function<double(std::int64_t)>& number_of) {
  if (fact.kind == MapFact::Kind::value) {
    index.set_values(fact.column, tabulate<double>(index.size(), number_of));
  } else if (fact.kind == MapFact::Kind::length) {
    index.set_lengths(fact.column, tabulate<std::int32_t>(index.size(), number_of));
  } else {
    index.set_labels(tabulate<std::int32_t>(index.size(), number_of));
  }
}

class MappedSource final : public Wrapper {
 public:
  MappedSource(Opener& opener, const Map& spec, const std::string& where)
      : Wrapper(opener, source_of(spec.source), member_path(where, "source")),
        spec_(spec),
        function_{opener.map(spec.function, where), function_of(spec.function).name, where,
                  spec.columns, Hash().add(opener.pipeline().seed).add(where)} {}

  std::vector<std::uint8_t> list(const std::function<void()>& alive) override {
    const std::vector<std::uint8_t> bytes = list_inner(alive);
    const Index listed = open_index(bytes, alive);
    const std::shared_ptr<Source> spare = open_spare(alive);
    MapCall call(function_, *spare, listed);
    const UserMap::Output output = call.learn(alive);

    Catalog catalog = listed.catalog();
    catalog.schema = schema_of(output.columns, named());
    for (const std::string& name : spec_.changes) {
      if (column_named(catalog.schema, name) < catalog.schema.size()) continue;
      refuse(member_path(function_.where, "changes"),
             fmt::format("the function makes no column \"{}\"; {}", name,
                         suggestion(name, names_in(catalog.schema))));
    }
    ask(named(), [&] { call.expect(catalog.schema, output.memo); });
    const MapFacts found = find_facts(column_use(), spec_, listed, call, catalog.schema, alive);
    if (!found.keeps_classes || !spec_.classes.empty()) catalog.classes = spec_.classes;

    Findings findings{output.memo, output.columns.size(), found.facts, found.keeps_classes};
    const std::size_t surveyed = surveyed_among(found.facts);
    if (surveyed == 0) return index_of(listed, catalog, findings, std::nullopt);
    if (!catalog.refusals.empty()) admit(catalog);
    findings.survey_key =
        survey_key(opener().pipeline(), spec_, listed, call, catalog.schema, found.facts);
    if (const auto kept = recall_survey(findings.survey_key, listed, call, found.facts, alive)) {
      findings.was_cached = true;
      return index_of(listed, catalog, findings, std::span<const double>(*kept));
    }
    SurveyNeeded survey;
    survey.where = function_.where;
    survey.activity = "finding the mapped lengths, labels or weights";
    survey.draft = index_of(listed, catalog, findings, std::nullopt);
    survey.answer_bytes = surveyed * sizeof(double);
    throw std::move(survey);
  }

  void answer(const Index& draft, std::int64_t sample, MutableBytes out) override {
    answer_survey(call_for(draft), draft.table<MapFact>(kFacts), sample, out);
  }

  void announce(const Index& index, std::int64_t sample) override {
    if (call_ && std::exchange(announced_, sample) != sample) {
      call_for(index).reader().prefetch(sample);
    }
  }

  std::vector<std::uint8_t> conclude(const Index& draft, Bytes answers) override {
    const Findings findings = findings_in(draft);
    if (findings.survey_key != 0) {
      keep_survey(findings.survey_key, answers, [&](std::uint64_t /*bytes*/) { show_life(); });
    }
    return index_of(draft.inner(), draft.catalog(), findings, items_of<double>(answers));
  }

 private:
  enum Table : std::uint8_t { kMemo, kCounts, kFacts };

  /// What the worker that listed the source found out, for the others.
  struct Findings {
    std::string_view memo;
    std::size_t own_columns = 0;  ///< Any later columns of the schema serve only the order.
    std::span<const MapFact> facts;
    bool keeps_labels = false;
    std::uint64_t survey_key = 0;  ///< 0 unless the survey's answers go into the cache.
    bool was_cached = false;       ///< Whether they came from there.
  };

  static Findings findings_in(const Index& index) {
    const auto counts = index.table<std::uint64_t>(kCounts);
    return {text_of(index.table<std::uint8_t>(kMemo)),
            counts[0],
            index.table<MapFact>(kFacts),
            counts[1] != 0,
            counts[2],
            counts[3] != 0};
  }

  /// `answers` has, sample by sample, a number for each fact that was surveyed.
  static std::vector<std::uint8_t> index_of(const Index& inner, const Catalog& catalog,
                                            const Findings& findings,
                                            std::optional<std::span<const double>> answers) {
    IndexBuilder index;
    index.wrap(inner);
    index.set_table(kMemo, std::string(findings.memo));
    index.set_table(
        kCounts, std::vector<std::uint64_t>{findings.own_columns, findings.keeps_labels ? 1U : 0U,
                                            findings.survey_key, findings.was_cached ? 1U : 0U});
    index.set_table(kFacts, std::vector(findings.facts.begin(), findings.facts.end()));
    if (findings.keeps_labels) index.keep_labels();

    const std::size_t surveyed = surveyed_among(findings.facts);
    std::size_t column = 0;  // Among the answers.
    std::optional<Hash> own_labels;
    for (const MapFact& fact : findings.facts) {
      if (fact.from != MapFact::kSurveyed && fact.kind == MapFact::Kind::value) {
        index.keep_values(fact.column, fact.from);
      } else if (fact.from != MapFact::kSurveyed) {
        set_fact(index, fact, [&](std::int64_t at) { return fact.listed(inner, fact.from, at); });
      } else if (answers) {
        // The fingerprint of new labels begins with those that they replace.
        if (fact.kind == MapFact::Kind::label && findings.keeps_labels) {
          index.set_labels(Spill<std::int32_t>(inner.labels()));
        }
        set_fact(index, fact,
                 [&](std::int64_t at) { return (*answers)[(to_size(at) * surveyed) + column]; });
        if (fact.kind == MapFact::Kind::label) own_labels = index.fingerprint();
        ++column;
      }
    }
    std::vector<std::uint8_t> bytes = finish_around(index, catalog, inner, own_labels);
    add_lengths_to_digests(findings.facts, answers.value_or(std::span<const double>()), bytes);
    return bytes;
  }

  /// What is planned from the lengths, in the cache or in a saved state, must not outlive them.
  static void add_lengths_to_digests(std::span<const MapFact> facts,
                                     std::span<const double> answers,
                                     std::vector<std::uint8_t>& index) {
    if (std::ranges::count(facts, MapFact::Kind::length, &MapFact::kind) == 0) return;
    Index::Digests digests = Index(index).digests();
    Hash hash;
    for (const double answer : answers) hash.add(std::bit_cast<std::uint64_t>(answer));
    const std::uint64_t found = hash.value();
    if (!answers.empty()) digests.content = Hash().add(digests.content).add(found).value();
    digests.versions =
        Hash().add(digests.versions).add(text_of(bytes_of(facts))).add(found).value();
    set_digests(index, digests);
  }

  [[nodiscard]] std::string named() const {
    return fmt::format("{} ({})", function_.where, function_.name);
  }

  MapCall& call_for(const Index& index) {
    if (call_) return *call_;
    const Findings findings = findings_in(index);
    const auto own = std::span(index.catalog().schema).first(findings.own_columns);
    auto call = std::make_unique<MapCall>(function_, inner(), index.inner());
    call->expect({own.begin(), own.end()}, findings.memo);
    call_ = std::move(call);
    return *call_;
  }

  void turn_to(const Index& index, std::int64_t sample, Place place) override {
    values_.clear();
    values_ = call_for(index).apply(sample, place);
    for (const MapFact& fact : index.table<MapFact>(kFacts)) {
      if (!has(index, sample, fact.column)) continue;
      const double found = fact.in(values_);
      if (!fact.agrees(found, index, fact.column, sample)) refuse_change(index, fact, found);
    }
  }

  [[noreturn]] void refuse_change(const Index& index, const MapFact& fact, double found) const {
    const std::string& column = index.catalog().schema[fact.column].name;
    std::string advice =
        fmt::format(R"(the function changes it, so add "{}" to the map's `changes`)", column);
    if (fact.from == MapFact::kSurveyed) {
      const Findings findings = findings_in(index);
      if (findings.survey_key != 0) forget_survey(findings.survey_key);
      advice = findings.was_cached
                   ? "that came from the cache, so something that the function reads has changed "
                     "(the entry is removed now, so start again), or else it is random"
                   : "with weights, batch_tokens, batch_shapes or packing, it must not be random";
    }
    throw UserFault(
        fmt::format(R"({}: the {} of "{}" is {}, which is not what the order was planned with; {})",
                    function_.name, fact.kind == MapFact::Kind::length ? "length" : "value", column,
                    found, advice));
  }

  [[nodiscard]] const SampleType* sample_type(std::size_t column) const override {
    const Datum& value = *values_[column];
    type_ = {value.dtype()};
    for (const std::int64_t extent : value.shape()) {
      type_.shape.extents[type_.shape.rank++] = static_cast<std::int32_t>(extent);
    }
    return &type_;
  }

  bool has(const Index& /*index*/, std::int64_t /*sample*/, std::size_t column) override {
    return column < values_.size() && values_[column];
  }

  Value open(const Index& /*index*/, std::int64_t /*sample*/, std::size_t column) override {
    return Value(std::as_const(*values_[column]).bytes(), call_->reader().written());
  }

  void hint(const Index& index, std::int64_t sample, std::size_t /*column*/) override {
    announce(index, sample);
  }

  Map spec_;
  MapCall::Function function_;
  std::unique_ptr<MapCall> call_;
  std::vector<std::optional<Datum>> values_;  ///< Of the current sample.
  mutable SampleType type_;                   ///< The one last asked for.
  std::int64_t announced_ = -1;
};

}  // namespace

const WrapperKind<Map> kinds::kMap{wrap_as<MappedSource>};

}  // namespace stoker
