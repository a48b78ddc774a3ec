#include "pipeline/order/token_window.hpp"

#include <algorithm>
#include <numeric>

#include "base/math/permutation.hpp"

namespace stoker {
namespace {

/// Samples are sorted by these three, in this order.
struct Key {
  std::int32_t longest = 0;     ///< The greatest length among the padded fields.
  std::int32_t difference = 0;  ///< The first padded field's length minus the second's.
  std::uint32_t offset = 0;
};

/// A stable radix sort. Every rank sorts the samples of all ranks, so this decides the time that a
/// step takes to plan. Lengths that span up to 4,096 values take one pass.
void sort_by(std::int32_t Key::* member, std::vector<Key>& keys) {
  constexpr unsigned kDigitBits = 12;
  constexpr std::uint64_t kDigits = std::uint64_t{1} << kDigitBits;
  std::int64_t least = INT32_MAX;
  std::int64_t greatest = INT32_MIN;
  for (const Key& key : keys) {
    least = std::min<std::int64_t>(least, key.*member);
    greatest = std::max<std::int64_t>(greatest, key.*member);
  }
  std::vector<Key> sorted(keys.size());
  for (unsigned shift = 0; to_size(greatest - least) >> shift > 0; shift += kDigitBits) {
    const auto digit = [&](const Key& key) {
      return (to_size(key.*member - least) >> shift) % kDigits;
    };
    std::vector<std::uint32_t> starts(std::min(kDigits, (to_size(greatest - least) >> shift) + 1));
    for (const Key& key : keys) ++starts[digit(key)];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0U);
    for (const Key& key : keys) sorted[starts[digit(key)]++] = key;
    keys.swap(sorted);
  }
}

// With two padded fields, samples of equal `longest` are sorted by `difference`, and every other
// such group is reversed. That keeps neighbours close in both lengths, and on sentence pairs needs
// half the padding of sorting by one length and then the other.
std::vector<Key> sort_by_length(const TokenCount& count, std::span<const std::int32_t> widths) {
  const auto& fields = count.fields();
  std::vector<std::size_t> padded;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (!fields[i].joined && fields[i].fixed == 0) padded.push_back(i);
  }
  std::vector<Key> keys(widths.size() / fields.size());
  for (std::uint32_t offset = 0; offset < keys.size(); ++offset) {
    const auto row = widths.subspan(offset * fields.size());
    Key& key = keys[offset];
    key.offset = offset;
    for (const std::size_t i : padded) key.longest = std::max(key.longest, row[i]);
    if (padded.size() > 1) key.difference = row[padded[0]] - row[padded[1]];
  }
  if (padded.size() > 1) sort_by(&Key::difference, keys);
  sort_by(&Key::longest, keys);
  bool backwards = false;
  for (auto begin = keys.begin(); padded.size() > 1 && begin != keys.end();) {
    const auto end = std::ranges::upper_bound(begin, keys.end(), begin->longest, {}, &Key::longest);
    if (backwards) std::reverse(begin, end);
    backwards = !backwards;
    begin = end;
  }
  return keys;
}

/// Adds a row to a batch that then has `rows`, and returns whether it is still within the budget.
/// For each field, `tokens` has the batch's sum if the field is joined, and else its maximum.
bool add_row(const TokenCount& count, std::span<const std::int32_t> row, std::int64_t rows,
             std::span<std::int64_t> tokens) {
  std::int64_t total = 0;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const bool joined = count.fields()[i].joined;
    tokens[i] = joined ? tokens[i] + row[i] : std::max<std::int64_t>(tokens[i], row[i]);
    total += joined ? tokens[i] : rows * tokens[i];
  }
  return total <= count.max();
}

}  // namespace

TokenWindow TokenWindow::plan(const TokenCount& count, std::span<const std::int64_t> samples) {
  const std::vector<std::int32_t> widths = count.widths(samples);
  TokenWindow window;
  window.offsets.reserve(samples.size());
  std::vector<std::int64_t> tokens(count.fields().size());
  std::int64_t rows = 0;
  for (const Key& key : sort_by_length(count, widths)) {
    const auto row = std::span(widths).subspan(key.offset * count.fields().size());
    if (!add_row(count, row, ++rows, tokens)) {
      window.ends.push_back(static_cast<std::uint32_t>(window.offsets.size()));
      std::ranges::copy(row.first(tokens.size()), tokens.begin());
      rows = 1;
    }
    window.offsets.push_back(key.offset);
  }
  window.ends.push_back(static_cast<std::uint32_t>(window.offsets.size()));
  return window;
}

TokenWindow TokenWindow::outline(const TokenCount& count, std::span<const std::int64_t> samples) {
  const TokenCount::Counted& field = count.fields().front();
  if (count.fields().size() > 1 || field.joined || count.max() > 4 * std::ssize(samples)) {
    return {{}, plan(count, samples).ends};
  }
  std::vector<std::uint32_t> of_width(to_size(count.max()) + 1);
  for (const std::int32_t width : count.widths(samples)) ++of_width[to_size(width)];
  TokenWindow window;
  std::int64_t taken = 0;
  std::int64_t rows = 0;  // Of the batch that is being filled.
  for (std::int64_t width = 1; width <= count.max(); ++width) {
    for (std::int64_t left = of_width[to_size(width)]; left > 0;) {
      if (rows >= count.max() / width) {
        window.ends.push_back(static_cast<std::uint32_t>(taken));
        rows = 0;
      }
      const std::int64_t added = std::min(left, (count.max() / width) - rows);
      rows += added;
      taken += added;
      left -= added;
    }
  }
  window.ends.push_back(static_cast<std::uint32_t>(taken));
  return window;
}

TokenWindow TokenWindow::shuffled(std::uint64_t key) const {
  TokenWindow window;
  window.offsets.reserve(offsets.size());
  std::uint32_t end = 0;
  for (std::int64_t place = 0; place < std::ssize(ends); ++place) {
    const std::size_t number = to_size(permute(key, std::ssize(ends), place));
    window.ends.push_back(end += rows(number));
    if (offsets.empty()) continue;
    window.offsets.insert(window.offsets.end(), batch(number).begin(), batch(number).end());
  }
  return window;
}

}  // namespace stoker
