#include "workers/wrappers/filtered_stream.hpp"

#include <algorithm>
#include <utility>

#include "base/system/faults.hpp"
#include "base/text/json.hpp"
#include "base/text/parse.hpp"
#include "base/text/text.hpp"
#include "workers/user/user_calls.hpp"

namespace stoker {
namespace {

/// The columns among `all` that a step gets.
Columns input_of(const StreamStep& step, const Columns& all) {
  if (step.columns.empty()) return all;
  std::vector<std::string_view> known;
  for (const auto& [name, type] : all) known.emplace_back(name);
  Columns picked;
  for (const std::string& name : step.columns) {
    const auto found = std::ranges::find(known, name);
    if (found == known.end()) {
      refuse(member_path(step.where, "columns"),
             fmt::format("the stream has no column \"{}\"; {}", name, suggestion(name, known)));
    }
    picked.push_back(all[to_size(found - known.begin())]);
  }
  return picked;
}

NamedSample only(const NamedSample& sample, const std::vector<std::string>& columns) {
  NamedSample picked;
  for (const std::string& name : columns) {
    if (const auto found = sample.find(name); found != sample.end()) picked.insert(*found);
  }
  return picked;
}

/// Whether the sample goes on to the next step.
bool run_step(const StreamStep& step, NamedSample& sample, Random& random) try {
  const bool gets_all = step.columns.empty();
  if (step.filter != nullptr) {
    if (gets_all) return step.filter->passes(sample, random);
    return step.filter->passes(only(sample, step.columns), random);
  }
  sample = step.map->apply(gets_all ? std::move(sample) : only(sample, step.columns), random);
  return true;
} catch (...) {
  rethrow_as_fault(step.name);
}

/// What the lanes of a stream share.
struct Sieve {
  std::vector<StreamStep> steps;
  Columns before{};
  Columns after{};
};

class FilteredLane final : public UserLane {
 public:
  FilteredLane(std::unique_ptr<UserLane> lane, const Sieve& sieve, Hash key, std::int64_t epoch)
      : lane_(std::move(lane)), sieve_(sieve), key_(key), epoch_(epoch) {}

  std::optional<Sample> next(Random& /*random*/, std::int64_t more) override {
    for (;;) {
      const std::int64_t item = drawn_++;
      Random random(key_.value(), epoch_, item);
      std::optional<Sample> values = lane_->next(random, more);
      if (!values) return std::nullopt;
      NamedSample sample = named(std::move(*values));
      const bool passes = std::ranges::all_of(sieve_.steps, [&](const StreamStep& step) {
        Random own(Hash(key_).add(step.where).value(), epoch_, item);
        return run_step(step, sample, own);
      });
      if (passes) return in_order(std::move(sample));
    }
  }

  std::optional<std::string> save() override {
    const std::optional<std::string> saved = lane_->save();
    return saved ? std::optional(fmt::format("{} {}", drawn_, *saved)) : std::nullopt;
  }

  void load(std::string_view saved) override {
    const std::size_t blank = saved.find(' ');
    const auto drawn = parse_number<std::int64_t>(saved.substr(0, blank));
    if (!drawn || blank == std::string_view::npos) {
      throw UserFault("the state's snapshot of this lane was not made with a filter");
    }
    drawn_ = *drawn;
    lane_->load(saved.substr(blank + 1));
  }

 private:
  [[nodiscard]] NamedSample named(Sample values) const {
    if (values.size() != sieve_.before.size()) {
      throw UserFault(fmt::format("columns() has {} columns, and next() returned {}",
                                  sieve_.before.size(), values.size()));
    }
    NamedSample sample;
    for (std::size_t column = 0; column < values.size(); ++column) {
      sample.emplace(sieve_.before[column].first, std::move(values[column]));
    }
    return sample;
  }

  [[nodiscard]] Sample in_order(NamedSample sample) const {
    Sample values;
    for (const auto& [name, type] : sieve_.after) {
      auto column = sample.extract(name);
      if (!column) throw UserFault(fmt::format("a map returned no column \"{}\"", name));
      values.push_back(std::move(column.mapped()));
    }
    if (sample.empty()) return values;
    throw UserFault(fmt::format("a map returned \"{}\", which is not among its columns()",
                                sample.begin()->first));
  }

  std::unique_ptr<UserLane> lane_;
  const Sieve& sieve_;
  Hash key_;
  std::int64_t epoch_;
  std::int64_t drawn_ = 0;  ///< With the items that were dropped.
};

class FilteredStream final : public UserStream {
 public:
  FilteredStream(std::unique_ptr<UserStream> stream, Hash key, std::vector<StreamStep> steps)
      : stream_(std::move(stream)), key_(key), sieve_{std::move(steps)} {}

  void describe(Arguments& /*argument*/) override {}
  std::int64_t lanes() override { return stream_->lanes(); }

  Output output() override {
    Output output = stream_->output();
    sieve_.before = output.columns;
    for (const StreamStep& step : sieve_.steps) {
      const FunctionInput input{input_of(step, output.columns), {}};
      if (step.filter != nullptr) {
        step.filter->prepare(input);
        continue;
      }
      step.map->prepare(input);
      UserMap::Output mapped = step.map->output(input.columns, [] { return std::nullopt; });
      step.map->recall(mapped.memo);
      output.columns = std::move(mapped.columns);
      if (!step.classes.empty()) output.classes = step.classes;
    }
    sieve_.after = output.columns;
    return output;
  }

  void recall(std::string_view memo) override {
    if (sieve_.after.empty()) output();
    stream_->recall(memo);
  }

  std::unique_ptr<UserLane> begin(std::int64_t lane, std::int64_t epoch, Random& random) override {
    return std::make_unique<FilteredLane>(stream_->begin(lane, epoch, random), sieve_,
                                          Hash(key_).add(to_size(lane)), epoch);
  }

 private:
  std::unique_ptr<UserStream> stream_;
  Hash key_;
  Sieve sieve_;
};

}  // namespace

std::unique_ptr<UserStream> filter_stream(std::unique_ptr<UserStream> stream, Hash key,
                                          std::vector<StreamStep> steps) {
  return std::make_unique<FilteredStream>(std::move(stream), key, std::move(steps));
}

}  // namespace stoker
