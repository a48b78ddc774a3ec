// A split shuffles the samples once, with its own seed, and takes a range of positions in that
// order. So the parts of one seed are disjoint, and together have every sample.
//
// The shuffle is never stored. A run of samples divides its positions between its two halves: in
// each pair, a coin toss decides which half gets which. In a run of odd size, one random position
// goes unpaired to the first half. Each half renumbers its positions from 0 and does the same. A
// range of positions is then a range in each half too, so a part is walked in the source's order.

#include "pipeline/order/subset.hpp"

#include <algorithm>
#include <array>

#include "base/math/random.hpp"
#include "base/tensor/shape.hpp"
#include "base/text/text.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

__extension__ using UnsignedWide = unsigned __int128;

/// Consecutive samples. Those whose shuffled positions are in [begin, end) belong to the part.
struct Run {
  std::int64_t first;
  std::int64_t size;
  std::int64_t begin;
  std::int64_t end;
  std::uint64_t key;

  [[nodiscard]] std::int64_t members() const { return end - begin; }

  /// How many of the positions below `count` go to the first half.
  [[nodiscard]] std::int64_t in_first_half(std::int64_t count) const {
    const auto unpaired = static_cast<std::int64_t>((UnsignedWide{key} * to_size(size)) >> 64U);
    const std::int64_t alone = size % 2 == 1 && unpaired < count ? 1 : 0;
    const std::uint64_t paired = to_size(count - alone);
    const std::uint64_t toss = mix(key + 3 + (paired / 2)) & paired & 1U;
    return alone + static_cast<std::int64_t>((paired / 2) + toss);
  }

  [[nodiscard]] std::array<Run, 2> halves() const {
    const std::int64_t half = (size + 1) / 2;
    const std::int64_t low = in_first_half(begin);
    const std::int64_t high = in_first_half(end);
    return {Run{first, half, low, high, mix(key + 1)},
            Run{first + half, size - half, begin - low, end - high, mix(key + 2)}};
  }

  void for_each(const Subset::Visitor& visit) const {
    if (members() == size) {
      for (std::int64_t sample = first; sample < first + size; ++sample) visit(sample);
    } else if (members() > 0) {
      for (const Run& half : halves()) half.for_each(visit);
    }
  }
};

std::string identify(const std::vector<std::int64_t>& listed, std::int64_t samples,
                     const std::string& key) {
  Hash hash;
  for (std::size_t i = 0; i < listed.size(); ++i) {
    if (listed[i] >= samples) {
      throw PipelineError(
          fmt::format("{}.indices[{}]: there is no sample {} among {}, which count from 0", key, i,
                      listed[i], samples));
    }
    hash.add(to_size(listed[i]));
  }
  return fmt::format("{} indices ({:016x})", listed.size(), hash.value());
}

}  // namespace

Subset::Subset(const SubsetSpec& spec, std::int64_t samples) : samples_(samples), end_(samples) {
  for (std::size_t number = 0; number < spec.size(); ++number) {
    if (number > 0) {
      Subset narrower({}, size());
      narrower.wider_ = std::make_shared<const Subset>(std::move(*this));
      *this = std::move(narrower);
    }
    narrow(spec[number], key_of_selection(number, spec.size()));
  }
}

void Subset::narrow(const Selection& selection, const std::string& key) {
  if (const auto* listed = std::get_if<std::vector<std::int64_t>>(&selection)) {
    listed_ = *listed;
    end_ = std::ssize(listed_);
    identity_ = identify(listed_, samples_, key);
  } else if (const auto* split = std::get_if<Split>(&selection)) {
    const auto position_at = [&](double share) {
      return std::min(samples_, round_half_even(share * static_cast<double>(samples_)));
    };
    begin_ = position_at(split->from);
    end_ = position_at(split->to);
    key_ = Hash().add(split->seed).add("split").value();
    identity_ = fmt::format("{} to {} with seed {}", split->from, split->to, split->seed);
    if (begin_ == end_) {
      throw PipelineError(fmt::format("{}: from {} to {} of {} samples, there is none; widen it",
                                      key, split->from, split->to, samples_));
    }
  }
  // A digest keeps this short, however many subsets there are.
  if (wider_)
    identity_ += fmt::format(" of subset {:016x}", Hash().add(wider_->identity()).value());
}

// NOLINTBEGIN(misc-no-recursion): a pipeline has only a few subsets.
bool Subset::has_list() const { return !listed_.empty() || (wider_ && wider_->has_list()); }

std::int64_t Subset::in_source(std::int64_t selected) const {
  return wider_ ? wider_->at(selected) : selected;
}

std::int64_t Subset::at(std::int64_t member) const {
  member += std::ranges::upper_bound(kept_before_, member) - kept_before_.begin();
  if (!listed_.empty()) return in_source(listed_[to_size(member)]);
  Run run{0, samples_, begin_, end_, key_};
  while (run.members() < run.size) {
    const auto halves = run.halves();
    const bool in_second = member >= halves[0].members();
    member -= in_second ? halves[0].members() : 0;
    run = halves[in_second ? 1 : 0];
  }
  return in_source(run.first + member);
}
// NOLINTEND(misc-no-recursion)

Subset Subset::each_once() const {
  if (!has_list()) return *this;
  std::vector<std::int64_t> samples;
  for_each([&](std::int64_t sample) { samples.push_back(sample); });
  std::ranges::sort(samples);
  samples.erase(std::ranges::unique(samples).begin(), samples.end());
  return {{samples}, samples.back() + 1};
}

void Subset::for_each(const Visitor& visit) const {
  auto gap = kept_before_.begin();
  std::int64_t kept = 0;
  const Visitor unless_left_out = [&](std::int64_t sample) {
    if (gap != kept_before_.end() && *gap == kept) {
      ++gap;
      return;
    }
    ++kept;
    visit(in_source(sample));
  };
  if (listed_.empty()) Run{0, samples_, begin_, end_, key_}.for_each(unless_left_out);
  for (const std::int64_t sample : listed_) unless_left_out(sample);
}

void Subset::leave_out(std::vector<std::int64_t> members) {
  kept_before_ = std::move(members);
  std::int64_t earlier = 0;
  for (std::int64_t& member : kept_before_) member -= earlier++;
}

}  // namespace stoker
