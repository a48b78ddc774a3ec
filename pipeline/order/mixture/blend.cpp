#include "pipeline/order/mixture/blend.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "base/math/random.hpp"

namespace stoker {
namespace {

__extension__ using BlendProduct = __int128;

/// The power of two that brings the sum of the weights just below 2^60. Scaling by it is exact, so
/// weights of 3 and 1 give exactly 300 and 100 of the first 400 draws.
int scale_for(std::span<const Blend::Share> shares) {
  std::vector<double> weights;
  weights.reserve(shares.size());
  for (const Blend::Share& share : shares) weights.push_back(share.weight);
  std::ranges::sort(weights);
  return 59 - std::ilogb(std::accumulate(weights.begin(), weights.end(), 0.0));
}

}  // namespace

Blend::Blend(std::span<const Share> shares) {
  const int scale = scale_for(shares);
  for (std::size_t part = 0; part < shares.size(); ++part) {
    const auto weight = static_cast<std::int64_t>(std::ldexp(shares[part].weight, scale));
    if (weight > 0) nodes_.push_back({weight, shares[part].key, part});
  }
  std::ranges::sort(nodes_, {}, [](const Node& leaf) { return std::tie(leaf.weight, leaf.key); });
  leaves_ = nodes_.size();

  // The joined nodes are made in order of weight too, so the lightest is at the head of two queues.
  std::size_t leaf = 0;
  std::size_t joined = leaves_;
  const auto take_lightest = [&] {
    const bool is_leaf =
        leaf < leaves_ && (joined == nodes_.size() || nodes_[leaf].weight <= nodes_[joined].weight);
    return is_leaf ? leaf++ : joined++;
  };
  while (nodes_.size() + 1 < 2 * leaves_) {
    const std::size_t lighter = take_lightest();
    const std::size_t heavier = take_lightest();
    nodes_.push_back({nodes_[lighter].weight + nodes_[heavier].weight,
                      Hash().add(nodes_[lighter].key).add(nodes_[heavier].key).value(), lighter,
                      heavier});
  }
}

Blend::Division Blend::divide(const Node& node, std::int64_t number) const {
  const BlendProduct all = node.weight;
  const BlendProduct light = nodes_[node.lighter].weight;
  // Interval i starts at i * all / light, rounded to the nearest.
  const auto start_of = [&](BlendProduct interval) {
    return static_cast<std::int64_t>(((2 * interval * all) + light) / (2 * light));
  };
  const auto interval =
      static_cast<std::int64_t>(((light * ((2 * BlendProduct{number}) + 1)) - 1) / (2 * all));
  const std::int64_t start = start_of(interval);
  const auto size = static_cast<std::uint64_t>(start_of(interval + 1) - start);
  const std::uint64_t hash = Hash().add(node.key).add(static_cast<std::uint64_t>(interval)).value();
  const std::int64_t picked = start + static_cast<std::int64_t>(hash % size);
  return {interval + (picked < number ? 1 : 0), picked == number};
}

Blend::Draw Blend::at(std::int64_t number) const {
  std::size_t at = nodes_.size() - 1;
  while (at >= leaves_) {
    const Node& node = nodes_[at];
    const auto [lighter_before, is_lighter] = divide(node, number);
    number = is_lighter ? lighter_before : number - lighter_before;
    at = is_lighter ? node.lighter : node.heavier;
  }
  return {nodes_[at].lighter, number};
}

void Blend::count(std::int64_t draws, std::span<std::int64_t> counts) const {
  std::vector<std::int64_t> dealt(nodes_.size());
  dealt.back() = draws;
  for (std::size_t at = nodes_.size(); at-- > leaves_;) {
    const Node& node = nodes_[at];
    dealt[node.lighter] = divide(node, dealt[at]).lighter_before;
    dealt[node.heavier] = dealt[at] - dealt[node.lighter];
  }
  for (std::size_t at = 0; at < leaves_; ++at) counts[nodes_[at].lighter] += dealt[at];
}

}  // namespace stoker
