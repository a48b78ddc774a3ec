#include "data/codecs/jpeg/packing/ac_skimmer.hpp"

#include <cstring>
#include <functional>
#include <utility>

#include "base/tensor/shape.hpp"

namespace stoker {
namespace {

using Walks = std::span<AcWalk* const>;

struct SelectByLoop {
  static std::uint64_t bit(std::uint64_t mask, unsigned below) {
    if (below == CodeLookup::kNoValue) return 0;
    for (; below > 0; --below) mask &= mask - 1;
    return mask & (0 - mask);
  }
};

template <class Walker>
void walk_alone(AcWalk& walk) {
  Walker walker(walk);
  if (!walker.begin()) return;
  while (walker.step()) {
  }
}

/// Goes on until either walk stops, and then takes the other to the end of its block.
template <class Walker>
void walk_together(AcWalk& one, AcWalk& other) {
  Walker first(one);
  if (!first.begin()) return;
  Walker second(other);
  bool first_goes_on = true;
  if (second.begin()) {
    while ((first_goes_on = first.step()) && second.step()) {
    }
  }
  AcWalk& unfinished = first_goes_on ? one : other;
  Walker last = first_goes_on ? first : second;
  unfinished.stop = unfinished.block + 1;
  while (last.step()) {
  }
}

/// Takes walks that do not depend on each other to their goals, two at a time.
template <class Walker>
void walk_all(Walks walks) {
  AcWalk* held = nullptr;
  for (AcWalk* const walk : walks) {
    while (held != nullptr && held->goes_on() && walk->goes_on())
      walk_together<Walker>(*held, *walk);
    if (held == nullptr || !held->goes_on()) held = walk;
  }
  while (held != nullptr && held->goes_on()) walk_alone<Walker>(*held);
}

struct Walkers {
  void (*first)(Walks);
  void (*refining)(Walks);
};

[[gnu::flatten]] void walk_first_portably(Walks walks) { walk_all<FirstWalker>(walks); }
[[gnu::flatten]] void walk_refining_portably(Walks walks) {
  walk_all<RefiningWalker<SelectByLoop>>(walks);
}

#ifdef __x86_64__
struct SelectByDeposit {
  static std::uint64_t bit(std::uint64_t mask, unsigned below) {
    // The intrinsic could not be inlined into the walker, which is compiled for any processor.
    std::uint64_t found = 0;
    asm("pdep %2, %1, %0" : "=r"(found) : "r"(std::uint64_t{1} << below), "r"(mask));
    return found;
  }
};

[[gnu::target("bmi,bmi2,popcnt"), gnu::flatten]] void walk_first_with_bmi(Walks walks) {
  walk_all<FirstWalker>(walks);
}

template <class Select>
[[gnu::target("bmi,bmi2,popcnt"), gnu::flatten]] void walk_refining_with_bmi(Walks walks) {
  walk_all<RefiningWalker<Select>>(walks);
}
#endif

Walkers choose_walkers([[maybe_unused]] Instructions instructions) {
#ifdef __x86_64__
  if (instructions != Instructions::portable && __builtin_cpu_supports("bmi") &&
      __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt")) {
    // Before Zen 3, AMD's processors take hundreds of cycles over pdep.
    const bool deposits_slowly = __builtin_cpu_is("amdfam15h") || __builtin_cpu_is("amdfam17h");
    return {walk_first_with_bmi, deposits_slowly ? walk_refining_with_bmi<SelectByLoop>
                                                 : walk_refining_with_bmi<SelectByDeposit>};
  }
#endif
  return {walk_first_portably, walk_refining_portably};
}

/// A scan may refine a block only after the scans before it have. So each component is cut into
/// slices, and in each turn a scan walks the slice that the scans one level down have just left.
void refine_in_slices(Walks walks, void (*walk_to_goals)(Walks)) {
  constexpr std::size_t kSliceBlocks = 128;
  std::size_t slices = 1;
  std::size_t levels = 0;
  for (const AcWalk* walk : walks) {
    slices = std::max(slices, walk->blocks / kSliceBlocks);
    levels = std::max(levels, walk->level);
  }
  for (std::size_t turn = 1; turn < slices + levels; ++turn) {
    for (AcWalk* walk : walks) {
      const std::size_t done = std::min(std::max(turn + 1, walk->level) - walk->level, slices);
      walk->goal = walk->blocks * done / slices;
    }
    walk_to_goals(walks);
  }
}

template <class T>
T* zeroed(Buffer& buffer, std::size_t count) {
  return static_cast<T*>(std::memset(buffer.take(count * sizeof(T)).data(), 0, count * sizeof(T)));
}

}  // namespace

void AcSkimmer::prepare(std::span<const CodedScan> scans) {
  const auto component_of = [](const CodedScan& scan) { return scan.header->parts[0].component; };
  std::array<std::size_t, 3> blocks{};
  std::array<std::uint64_t*, 3> nonzero{};
  for (int c = 0; c < picture_.components; ++c) {
    const Extent all = picture_.blocks(c);
    const int rows = scans.front().strict ? all.height : picture_.needed_blocks(c).y.end;
    blocks.at(to_size(c)) = to_size(all.width) * to_size(rows);
    nonzero.at(to_size(c)) = zeroed<std::uint64_t>(nonzero_.at(to_size(c)), blocks.at(to_size(c)));
  }
  std::size_t all_marks = 0;
  for (const CodedScan& scan : scans) all_marks += blocks.at(to_size(component_of(scan)));
  auto* marks = zeroed<BlockMark>(marks_, all_marks);

  walks_.clear();
  codes_.resize(std::max(codes_.size(), scans.size()));
  for (const CodedScan& scan : scans) {
    const ScanHeader& header = *scan.header;
    CodeLookup& codes = codes_[walks_.size()];
    // A larger value might not fit in 16 bits, and libjpeg could then take it for a zero.
    codes.set(header.parts[0].table, header.refines ? 1 : 15 - header.shift);
    AcWalk walk{
        .scan = scan,
        .codes = &codes,
        .nonzero = nonzero.at(to_size(component_of(scan))),
        .marks = marks,
        .band = (~std::uint64_t{0} << header.first) & (~std::uint64_t{0} >> (63 - header.last)),
        .first = header.first,
        .last = header.last,
        .blocks = blocks.at(to_size(component_of(scan)))};
    for (const AcWalk& earlier : walks_) {
      if (earlier.nonzero != walk.nonzero || (earlier.band & walk.band) == 0) continue;
      walk.level = std::max(walk.level, earlier.level + 1);
    }
    walk.goal = walk.blocks;
    walk.enter_interval(0);
    marks += walk.blocks;
    walks_.push_back(walk);
  }
}

bool AcSkimmer::skim(const JpegPicture& picture, std::span<const CodedScan> scans,
                     Instructions instructions) {
  picture_ = picture;
  prepare(scans);

  // With the longest first, the two at a time end at about the same moment.
  std::vector<AcWalk*> order;
  order.reserve(walks_.size());
  for (AcWalk& walk : walks_) order.push_back(&walk);
  std::ranges::sort(order, std::greater{}, [](const AcWalk* walk) {
    return std::pair(walk->level == 0, walk->scan.bytes());
  });
  const auto refining = std::ranges::find_if(order, &AcWalk::level);

  const Walkers walkers = choose_walkers(instructions);
  walkers.first({order.begin(), refining});
  refine_in_slices({refining, order.end()}, walkers.refining);
  return std::ranges::all_of(walks_, [](const AcWalk& walk) {
    return !walk.damaged && walk.scan.may_end(walk.interval, walk.bit);
  });
}

void AcSkimmer::copy_needed(std::size_t scan, std::uint8_t* out) const {
  const AcWalk& walk = walks_[scan];
  const int component = walk.scan.header->parts[0].component;
  const Rect needed = picture_.needed_blocks(component);
  const std::ptrdiff_t pitch = picture_.blocks(component).width;
  const std::size_t row_bytes = to_size(needed.x.size()) * sizeof(BlockMark);
  for (int y = needed.y.begin; y < needed.y.end; ++y, out += row_bytes) {
    std::memcpy(out, walk.marks + (y * pitch) + needed.x.begin, row_bytes);
  }
}

}  // namespace stoker
