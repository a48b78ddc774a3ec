#pragma once

// Deals an endless run of draws to parts, in fixed proportions.
//
// The parts are the leaves of a Huffman tree. Each node divides its draws between its two children:
// it cuts them into equal intervals, one for each draw of the lighter child, and a hash picks that
// draw within its interval. So a node is never a whole draw away from its proportion, and the order
// has no period that could fall in step with the ranks. A node's error reaches a leaf scaled by the
// leaf's share of that node, and the weights grow at least like the Fibonacci numbers on the way
// up. Hence no part is ever 3.4 draws from its share, however many there are.
//
// The bytes of batches depend on all of this, so it must never change.

#include <cstdint>
#include <span>
#include <vector>

namespace stoker {

class Blend {
 public:
  struct Share {
    double weight = 0;
    std::uint64_t key = 0;  ///< Seeds the hashes, and orders parts of equal weight.
  };

  struct Draw {
    std::size_t part = 0;
    std::int64_t earlier = 0;  ///< How many draws that part has had before.
  };

  /// No function takes a greater number.
  static constexpr std::int64_t kMostDraws = std::int64_t{1} << 61;

  /// Some weight must be positive. The order in which the parts are listed changes no draw.
  explicit Blend(std::span<const Share> shares);

  /// On average, this visits as many nodes as the weights have bits of entropy.
  [[nodiscard]] Draw at(std::int64_t number) const;

  /// Adds to each part's count how many of the first `draws` it gets.
  void count(std::int64_t draws, std::span<std::int64_t> counts) const;

 private:
  struct Node {
    std::int64_t weight = 0;
    std::uint64_t key = 0;
    std::size_t lighter = 0;  ///< In a leaf, the part.
    std::size_t heavier = 0;
  };

  /// The lighter child's draws before some draw of a node, and whether it gets that one too.
  struct Division {
    std::int64_t lighter_before = 0;
    bool is_lighter = false;
  };

  [[nodiscard]] Division divide(const Node& node, std::int64_t number) const;

  std::vector<Node> nodes_;  ///< The leaves first, and each other node after its children.
  std::size_t leaves_ = 0;
};

}  // namespace stoker
