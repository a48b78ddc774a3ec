#include "workers/wrappers/map_call.hpp"

#include <algorithm>

#include "base/system/faults.hpp"
#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "workers/user/user_calls.hpp"

namespace stoker {
namespace {

constexpr std::int64_t kMostExamples = 128;
constexpr std::int64_t kFirstExamples = 4;

/// The first few samples, and then some from all over, since bad ones are often adjacent.
std::int64_t example_at(std::int64_t number, std::int64_t size) {
  if (number < kFirstExamples || size <= kMostExamples) return number;
  return static_cast<std::int64_t>(mix(to_size(number)) % to_size(size));
}

}  // namespace

MapCall::MapCall(const Function& function, Source& source, const Index& index)
    : function_(function),
      index_(index),
      reader_(source, index, function.columns, function.where) {}

UserMap::Output MapCall::learn(const std::function<void()>& alive) {
  std::int64_t tried = 0;
  std::string unreadable;
  bool any_read = false;
  std::optional<std::string> outage;
  const UserMap::Examples examples = [&]() -> std::optional<UserMap::Example> {
    while (!outage && tried < std::min(kMostExamples, index_.size())) {
      alive();
      const std::int64_t sample = example_at(tried++, index_.size());
      const auto told = [&](const std::exception& fault) {
        return fmt::format("{}: {}", index_.location(sample), fault.what());
      };
      try {
        UserMap::Example example{index_.location(sample), reader_.read(sample, {0, sample})};
        any_read = true;
        return example;
      } catch (const LastingFault& fault) {
        if (unreadable.empty()) unreadable = told(fault);
      } catch (const IoFault& fault) {
        outage = told(fault);
      } catch (const std::runtime_error& fault) {
        if (unreadable.empty()) unreadable = told(fault);
      }
    }
    return std::nullopt;
  };
  try {
    function_.code.prepare(reader_.input());
    return function_.code.output(reader_.input().columns, examples);
  } catch (...) {
    if (outage) throw ListingFault(fmt::format("{}: {}", function_.where, *outage));
    if (any_read || unreadable.empty()) {
      rethrow_as_refusal(fmt::format("{} ({})", function_.where, function_.name));
    }
    refuse(function_.where, fmt::format("none of the {} samples that were tried can be read; {}",
                                        tried, unreadable));
  }
}

void MapCall::expect(Schema schema, std::string_view memo) {
  schema_ = std::move(schema);
  try {
    function_.code.prepare(reader_.input());
    function_.code.recall(memo);
  } catch (...) {
    rethrow_as_fault(function_.name);
  }
}

std::string MapCall::identity() const {
  try {
    return function_.code.identity();
  } catch (...) {
    rethrow_as_refusal(fmt::format("{} ({})", function_.where, function_.name));
  }
}

// With the index in the key, a sample that replaces a bad one does not repeat its draws.
std::vector<std::optional<Datum>> MapCall::apply(std::int64_t sample, Place place) {
  NamedSample named = reader_.read(sample, place);
  Random random(Hash(function_.key).add(to_size(sample)).value(), place.epoch, place.position);
  try {
    named = function_.code.apply(std::move(named), random);
  } catch (...) {
    rethrow_as_fault(function_.name);
  }
  std::vector<std::optional<Datum>> values(schema_.size());
  for (auto& [name, value] : named) {
    const auto column = std::ranges::find(schema_, name, &Column::name);
    if (column == schema_.end()) {
      throw UserFault(fmt::format("{}: it returned \"{}\", which is not among its columns(); {}",
                                  function_.name, name, suggestion(name, names_in(schema_))));
    }
    returned_type(value, ValueType::of(*column), function_.name,
                  fmt::format("its columns(), for \"{}\",", name));
    values[to_size(column - schema_.begin())] = std::move(value);
  }
  return values;
}

}  // namespace stoker
