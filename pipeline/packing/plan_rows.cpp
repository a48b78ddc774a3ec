// Makes the plans that row_plan.hpp describes.

#include <algorithm>
#include <numeric>

#include "base/math/permutation.hpp"
#include "base/math/random.hpp"
#include "base/system/spill.hpp"
#include "pipeline/packing/best_fit.hpp"
#include "pipeline/packing/row_plan.hpp"

namespace stoker {
namespace {

constexpr std::int64_t kDocumentsInBlock = 4096;
constexpr std::int64_t kBlocksInWindow = 64;
constexpr std::size_t kDocumentsInSplitGroup = 16;

std::vector<std::int64_t> shuffled_numbers(Hash key, std::size_t count) {
  std::vector<std::int64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  if (count > 1) permute(key.value(), std::ssize(numbers), numbers);
  return numbers;
}

class Planner {
 public:
  Planner(const Packed& spec, std::span<const std::int32_t> lengths)
      : length_(static_cast<std::int32_t>(spec.length)),
        lengths_(lengths),
        key_(Hash().add(Packed::name).add(spec.seed)) {}

  [[nodiscard]] std::int64_t blocks() const {
    return (std::ssize(lengths_) + kDocumentsInBlock - 1) / kDocumentsInBlock;
  }

  /// Takes the documents of the window that starts at this block, shuffled. Returns their number.
  std::size_t take_window(std::int64_t first) {
    window_key_ = Hash(key_).add(to_size(first));
    std::vector<Entry> in_order;
    for (std::int64_t at = first; at < std::min(first + kBlocksInWindow, blocks()); ++at) {
      const std::int64_t begin = permute(key_.value(), blocks(), at) * kDocumentsInBlock;
      const std::int64_t end = std::min(begin + kDocumentsInBlock, std::ssize(lengths_));
      for (std::int64_t document = begin; document < end; ++document) {
        in_order.push_back(
            {static_cast<std::uint32_t>(document), std::max(lengths_[to_size(document)], 0)});
      }
    }
    window_.clear();
    for (const std::int64_t at : shuffled_numbers(window_key_, in_order.size())) {
      window_.push_back(in_order[to_size(at)]);
    }
    return window_.size();
  }

  void split_window() {
    for (const Entry& entry : window_) {
      documents_.push_back(entry.document);
      reached_ += to_size(entry.length);
      if (documents_.size() % kDocumentsInSplitGroup == 0) end_group(documents_.size());
    }
  }

  void fit_window() {
    std::vector<std::int32_t> rests;
    rests.reserve(window_.size());
    for (const Entry& entry : window_) rests.push_back(entry.length % length_);
    Fitted fitted = best_fit(rests, length_);
    std::vector<std::int32_t>& group_of = fitted.row_of;
    std::int32_t groups = fitted.rows;
    for (std::size_t at = 0; at < window_.size(); ++at) {
      if (rests[at] == 0 && window_[at].length > 0) group_of[at] = groups++;
    }
    if (groups == 0) {  // They are all empty, and join the next group.
      for (const Entry& entry : window_) documents_.push_back(entry.document);
      return;
    }

    // Rows were opened from the longest document down, which is no order to train in.
    const auto rank = shuffled_numbers(Hash(window_key_).add("rows"), to_size(groups));
    std::vector<std::uint32_t> places(rank.size());
    std::vector<std::uint64_t> rows(rank.size());
    for (std::size_t group = 0; group < to_size(fitted.rows); ++group)
      rows[to_size(rank[group])] = 1;
    for (std::size_t at = 0; at < window_.size(); ++at) {
      const bool is_empty = group_of[at] == Fitted::kNoRow;
      const std::size_t group = to_size(rank[is_empty ? at % rank.size() : to_size(group_of[at])]);
      group_of[at] = static_cast<std::int32_t>(group);
      ++places[group];
      if (window_[at].length >= length_) rows[group] += to_size(window_[at].length / length_);
    }
    auto end = static_cast<std::uint32_t>(documents_.size());
    for (std::size_t group = 0; group < places.size(); ++group) {
      end += std::exchange(places[group], end);
      reached_ += rows[group];
      end_group(end);
    }
    documents_.resize(end);
    for (std::size_t at = 0; at < window_.size(); ++at) {
      documents_[places[to_size(group_of[at])]++] = window_[at].document;
    }
  }

  /// Any documents after the last group join it.
  std::vector<IndexPart> finish() {
    if (group_ends_.empty()) end_group(0);
    group_ends_.back() = static_cast<std::uint32_t>(documents_.size());
    reach_.back() = reached_;
    return {IndexPart::of(std::move(documents_)), IndexPart::of(std::move(group_ends_)),
            IndexPart::of(std::move(reach_))};
  }

 private:
  struct Entry {
    std::uint32_t document = 0;
    std::int32_t length = 0;
  };

  void end_group(std::size_t end) {
    group_ends_.push_back(static_cast<std::uint32_t>(end));
    reach_.push_back(reached_);
  }

  std::int32_t length_;
  std::span<const std::int32_t> lengths_;
  Hash key_;
  Hash window_key_;
  std::vector<Entry> window_;

  Spill<std::uint32_t> documents_;
  Spill<std::uint32_t> group_ends_;
  Spill<std::uint64_t> reach_;
  std::uint64_t reached_ = 0;
};

}  // namespace

std::vector<IndexPart> plan_rows(const Packed& spec, std::span<const std::int32_t> lengths,
                                 const std::function<void(std::uint64_t)>& alive) {
  Planner planner(spec, lengths);
  for (std::int64_t first = 0; first < planner.blocks(); first += kBlocksInWindow) {
    const std::size_t documents = planner.take_window(first);
    if (spec.method == Packed::Method::split) {
      planner.split_window();
    } else {
      planner.fit_window();
    }
    release_spilled_pages();
    alive(documents);
  }
  return planner.finish();
}

}  // namespace stoker
