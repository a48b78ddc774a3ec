// Draws mixes, and runs them on the CPU.

#include <algorithm>
#include <array>
#include <cmath>

#include "pipeline/pixels/elements.hpp"
#include "pipeline/plan/batch_ops.hpp"

namespace stoker {
namespace {

const MixChoice& choose(const std::vector<MixChoice>& choices, Random& random) {
  double rest = random.uniform();
  for (const MixChoice& choice : choices) {
    rest -= choice.share;
    if (rest < 0) return choice;
  }
  return *std::ranges::max_element(choices, {}, &MixChoice::share);
}

Mix blend_of(const PlacedRows& tensor, double own_share) {
  const std::size_t elements = tensor.row.shape.elements();
  return {.offset = tensor.offset,
          .encoding = encoding_of(tensor.row.dtype),
          .own_weight = static_cast<float>(own_share),
          .other_weight = static_cast<float>(1 - own_share),
          .row_stride = elements,
          .run = elements};
}

Mix paste_of(const PlacedRows& tensor, bool planar, Rect box) {
  const Shape& shape = tensor.row.shape;
  const std::size_t channels = shape.rank == 2 ? 1 : to_size(shape.extents[2]);
  const std::size_t pixel = size_of(tensor.row.dtype) * (planar ? 1 : channels);
  const std::size_t line = pixel * to_size(shape.extents[1]);
  return {.offset = tensor.offset,
          .row_stride = tensor.row.bytes(),
          .first = (to_size(box.y.begin) * line) + (to_size(box.x.begin) * pixel),
          .run = to_size(box.x.size()) * pixel,
          .lines = to_size(box.y.size()),
          .line_stride = line,
          .planes = planar ? channels : 1,
          .plane_stride = line * to_size(shape.extents[0])};
}

/// Draws one side of cutmix's box, around a uniform centre and clipped to the image.
Interval draw_span(int side, double own_share, Random& random) {
  if (side == 0) return {};
  const std::int64_t centre = random.below(side);
  const auto half = static_cast<std::int64_t>(0.5 * std::sqrt(1 - own_share) * side);
  return {static_cast<int>(std::max<std::int64_t>(centre - half, 0)),
          static_cast<int>(std::min<std::int64_t>(centre + half, side))};
}

/// Mixes the same few elements of every row. `carried` holds the previous row's original values.
template <Encoding Of>
void mix_columns(const Mix& mix, BitsOf<Of>* first_row, std::span<BitsOf<Of>> carried) {
  const auto row_at = [&](int row) { return first_row + (to_size(row) * mix.row_stride); };
  const float own_weight = mix.own_weight;
  const float other_weight = mix.other_weight;
  std::copy_n(row_at(mix.rows.end - 1), carried.size(), carried.data());
  for (int row = 0; row < mix.rows.end; ++row) {
    if (!mix.rows.contains(row)) continue;
    BitsOf<Of>* const elements = row_at(row);
    for (std::size_t i = 0; i < carried.size(); ++i) {
      const BitsOf<Of> own = elements[i];
      elements[i] = mixed<Of>(own, own_weight, carried[i], other_weight);
      carried[i] = own;
    }
  }
}

#ifdef __x86_64__
/// The same code, which the compiler vectorises more widely.
template <Encoding Of>
[[gnu::target("avx2"), gnu::flatten]] void mix_columns_avx2(const Mix& mix, BitsOf<Of>* first_row,
                                                            std::span<BitsOf<Of>> carried) {
  mix_columns<Of>(mix, first_row, carried);
}
#endif

template <Encoding Of>
auto column_mixer() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return &mix_columns_avx2<Of>;
#endif
  return &mix_columns<Of>;
}

}  // namespace

std::vector<Mix> draw_mixes(const Plan& plan, Place place, const RowSet& rows,
                            const std::function<PlacedRows(std::size_t field)>& find) {
  std::vector<Mix> mixes;
  for (const BatchStep& step : plan.batch_steps) {
    Random random(step.key, place.epoch, place.position);
    const MixChoice& choice = choose(step.choices, random);
    if (random.uniform() >= choice.p) continue;
    double own_share = static_cast<float>(symmetric_beta(choice.alpha, random));
    Rect box;
    if (choice.pastes) {
      const Shape shape = find(choice.images[0]).row.shape;
      box.x = draw_span(shape.extents[1], own_share, random);
      box.y = draw_span(shape.extents[0], own_share, random);
      if (box.empty()) continue;
      own_share = 1 - (static_cast<double>(box.x.size()) * box.y.size() /
                       (static_cast<double>(shape.extents[1]) * shape.extents[0]));
    }
    for (const std::size_t image : choice.images) {
      mixes.push_back(choice.pastes ? paste_of(find(image), plan.fields[image].format.planar, box)
                                    : blend_of(find(image), own_share));
    }
    mixes.push_back(blend_of(find(plan.soft_labels), own_share));
  }
  std::erase_if(mixes, [&](const Mix& mix) { return mix.run == 0 || rows.end == 0; });
  for (Mix& mix : mixes) mix.rows = rows;
  return mixes;
}

void run_mix(const Mix& mix, std::uint8_t* buffer) {
  with_encoding(mix.encoding, [&]<Encoding Of>(std::integral_constant<Encoding, Of>) {
    auto* const tensor = reinterpret_cast<BitsOf<Of>*>(buffer + mix.offset);
    std::array<BitsOf<Of>, 4096> carried{};
    for (std::size_t run = 0; run < mix.runs(); ++run) {
      for (std::size_t done = 0; done < mix.run; done += carried.size()) {
        column_mixer<Of>()(mix, tensor + mix.start_of(run) + done,
                           {carried.data(), std::min(carried.size(), mix.run - done)});
      }
    }
  });
}

}  // namespace stoker
