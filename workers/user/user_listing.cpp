#include "workers/user/user_listing.hpp"

#include <fmt/core.h>

#include <utility>

#include "stoker/errors.hpp"
#include "workers/user/user_calls.hpp"

namespace stoker {
namespace {

constexpr std::int64_t kMostSamples = std::int64_t{1} << 48;
constexpr std::int64_t kMostClasses = std::int64_t{1} << 24;

class Listing {
 public:
  Listing(UserSource& source, const std::string& where, const std::function<void()>& alive)
      : source_(source),
        where_(where),
        alive_(alive),
        size_(ask(where, [&] { return source.size(); })) {
    require_range("size()", size_, 1, kMostSamples);
  }

  std::vector<std::uint8_t> finish(const std::string& name, const Schema& schema) {
    const Catalog catalog{schema, ask(where_, [&] { return source_.classes(); }), name + " ", {}};
    index_.fingerprint().add(name);
    add_samples();
    add_labels(catalog.classes.empty() ? kMostClasses : std::ssize(catalog.classes));
    for (std::size_t number = 0; number < schema.size(); ++number) {
      const Column& column = schema[number];
      if (column.varies()) add_lengths(number, column.name);
      if (column.kind == Column::Kind::tensor && column.shape.rank == 0) {
        add_numbers(number, column.name);
      }
    }
    return index_.finish(catalog);
  }

 private:
  void require_range(std::string_view what, std::int64_t value, std::int64_t least,
                     std::int64_t most) const {
    if (value >= least && value <= most) return;
    throw PipelineError(
        fmt::format("{}: {} is {}, and must be from {} to {}", where_, what, value, least, most));
  }

  /// Calls `take(question(sample))` for every sample. Returns false if sample 0 has no answer.
  template <class Question, class Take>
  bool survey(std::string_view what, const Question& question, const Take& take) {
    for (std::int64_t sample = 0; sample < size_; ++sample) {
      alive_();
      try {
        const auto answer = question(sample);
        if (!answer && sample == 0) return false;
        if (!answer) throw Error("there is none, though sample 0 has one");
        take(*answer);
      } catch (...) {
        rethrow_as_refusal(fmt::format("{}: the {} of sample {}", where_, what, sample));
      }
    }
    return true;
  }

  static std::int32_t below(std::int64_t limit, std::int64_t value) {
    if (value >= 0 && value < limit) return static_cast<std::int32_t>(value);
    throw Error(fmt::format("expected a number from 0 to {}, found {}", limit - 1, value));
  }

  void add_samples() {
    bool begun = false;
    const auto add = [&](const std::string& key) {
      if (!std::exchange(begun, true)) index_.begin_group("");
      index_.add(key, Index::kNoLabel);
    };
    if (survey("key", [&](std::int64_t sample) { return source_.key(sample); }, add)) return;
    index_.begin_group("sample ");
    index_.add_numbered(to_size(size_));
  }

  void add_labels(std::int64_t classes) {
    std::vector<std::int32_t> labels;
    survey(
        "label", [&](std::int64_t sample) { return source_.label(sample); },
        [&](std::int64_t label) { labels.push_back(below(classes, label)); });
    index_.set_labels(std::move(labels));
  }

  void add_lengths(std::size_t column, std::string_view name) {
    std::vector<std::int32_t> lengths;
    survey(
        "length", [&](std::int64_t sample) { return source_.length(sample, name); },
        [&](std::int64_t length) { lengths.push_back(below(INT32_MAX, length)); });
    index_.set_lengths(column, std::move(lengths));
  }

  void add_numbers(std::size_t column, std::string_view name) {
    std::vector<double> numbers;
    survey(
        "number", [&](std::int64_t sample) { return source_.number(sample, name); },
        [&](double number) { numbers.push_back(number); });
    index_.set_values(column, std::move(numbers));
  }

  UserSource& source_;
  const std::string& where_;
  const std::function<void()>& alive_;
  std::int64_t size_;
  IndexBuilder index_;
};

}  // namespace

std::vector<std::uint8_t> list_user_source(UserSource& source, const std::string& name,
                                           const Schema& schema, const std::string& where,
                                           const std::function<void()>& alive) {
  return Listing(source, where, alive).finish(name, schema);
}

}  // namespace stoker
