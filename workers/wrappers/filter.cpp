// A filter asks all workers about every sample, and its index lists those that passed.
//
// A bad sample can be neither passed nor dropped in silence. It stays in the subset and is bad when
// it is loaded, so that `on_error` and its limit treat it like any other.

#include <algorithm>

#include "base/system/faults.hpp"
#include "base/text/json.hpp"
#include "data/listings/open_index.hpp"
#include "workers/wrappers/opener.hpp"
#include "workers/wrappers/sample_reader.hpp"

namespace stoker {
namespace {

constexpr const char* kNotOverDrawn =
    "the loader deals this stream's items to batches before a worker sees them, so a filter in the "
    "workers can't drop any; skip them in the stream itself (in Python, a pipe can be filtered if "
    "the webdataset package reads it)";

class FilteredSource final : public Wrapper {
 public:
  FilteredSource(Opener& opener, const Filter& spec, const std::string& where)
      : Wrapper(opener, source_of(spec.source), member_path(where, "source")),
        columns_(spec.columns),
        where_(where),
        name_(function_of(spec.function).name),
        function_(opener.filter(spec.function, where)) {}

  std::vector<std::uint8_t> list(const std::function<void()>& alive) override {
    const std::vector<std::uint8_t> bytes = list_inner(alive);
    const Index listed = open_index(bytes, alive);
    if (listed.catalog().is_stream) refuse(where_, kNotOverDrawn);
    const SampleReader checked(inner(), listed, columns_, where_);
    // The loader will be refused, which should not have to wait for a pass over the data.
    if (!listed.catalog().refusals.empty()) admit(listed.catalog());
    IndexBuilder draft;
    draft.wrap(listed);
    SurveyNeeded survey;
    survey.where = where_;
    survey.activity = "filtering";
    survey.draft = finish_around(draft, listed.catalog(), listed);
    throw std::move(survey);
  }

  void answer(const Index& draft, std::int64_t sample, MutableBytes out) override {
    try {
      out[0] = passes(draft.inner(), sample) ? kPassed : kDropped;
    } catch (const BadData&) {
      out[0] = kBad;
    }
  }

  void announce(const Index& draft, std::int64_t sample) override {
    reader(draft.inner()).prefetch(sample);
  }

  std::vector<std::uint8_t> conclude(const Index& draft, Bytes answers) override {
    std::vector<std::int64_t> members;
    members.reserve(answers.size() - to_size(std::ranges::count(answers, kDropped)));
    std::vector<std::int64_t> bad;
    Hash fingerprint;
    for (std::size_t sample = 0; sample < answers.size(); ++sample) {
      if (answers[sample] == kDropped) continue;
      if (answers[sample] == kBad) bad.push_back(std::ssize(members));
      members.push_back(static_cast<std::int64_t>(sample));
      fingerprint.add(sample);
    }
    if (members.empty()) {
      refuse(where_, fmt::format("none of the {} samples passes the filter", answers.size()));
    }
    IndexBuilder index = with_samples_of(draft.inner(), std::move(members));
    index.set_table(kBadSamples, std::move(bad));
    return finish_around(index, draft.catalog(), draft.inner(), fingerprint);
  }

 private:
  enum Verdict : std::uint8_t { kDropped, kPassed, kBad };
  static constexpr std::size_t kBadSamples = 0;

  void turn_to(const Index& index, std::int64_t sample, Place place) override {
    if (std::ranges::binary_search(index.table<std::int64_t>(kBadSamples), sample)) {
      passes(index.inner(), index.inner_sample(sample));  // This throws, and tells what is wrong.
      throw BadData("it was bad when the filter was applied to it");
    }
    Wrapper::turn_to(index, sample, place);
  }

  SampleReader& reader(const Index& index) {
    if (reader_) return *reader_;
    SampleReader made(inner(), index, columns_, where_);
    try {
      function_.prepare(made.input());
    } catch (...) {
      rethrow_as_fault(name_);
    }
    return reader_.emplace(std::move(made));
  }

  // The pipeline's seed is not in the key, so that splits of one filter never overlap.
  bool passes(const Index& index, std::int64_t sample) {
    const NamedSample values = reader(index).read(sample, {0, sample});
    Random random(Hash().add(name_).add(to_size(index.size())).value(), 0, sample);
    try {
      return function_.passes(values, random);
    } catch (...) {
      rethrow_as_fault(name_);
    }
  }

  std::vector<std::string> columns_;
  std::string where_;
  std::string name_;
  UserFilter& function_;
  std::optional<SampleReader> reader_;
};

}  // namespace

const WrapperKind<Filter> kinds::kFilter{wrap_as<FilteredSource>};

}  // namespace stoker
