#include "gpu_collate/collate/staging.hpp"

namespace stoker::gpu {
namespace {

/// What a pass that does not resample needs: its output, and three numbers for each row and column.
std::size_t staged_bytes(std::size_t pixels, std::size_t rows_and_columns, int channels) {
  return round_up(pixels * to_size(channels), kScratchAlignment) +
         round_up(3 * rows_and_columns * sizeof(int), kScratchAlignment);
}

std::size_t staged_bytes(Rect rect, int channels) {
  return staged_bytes(to_size(rect.x.size()) * to_size(rect.y.size()),
                      to_size(rect.x.size() + rect.y.size()), channels);
}

/// Adds a pass to `items`, and returns its output, which has the coordinates `rect`.
ImageView stage_pass(const Pass& pass, ImageView in, Rect rect, std::vector<ImageItem>& items,
                     MutableBytes staging, std::size_t& used) {
  const ImageView out{&staging[used], rect, in.channels};
  int* const tables = reinterpret_cast<int*>(out.data + round_up(out.bytes(), kScratchAlignment));
  items.push_back({pass, in, tables, tables + table_entries(pass.x, pass.filter), out.data});
  used += staged_bytes(rect, in.channels);
  return out;
}

/// Copies the part `held` of an image, which starts with the same row.
ImageView trim(ImageView in, Rect held, MutableBytes staging, Round& round) {
  const auto axis = [](int length) { return Axis{length, length, length, 0, 1, {0, length}}; };
  in.rect = {{in.rect.x.begin - held.x.begin, in.rect.x.end - held.x.begin}, {0, in.rect.y.size()}};
  return stage_pass({axis(held.x.size()), axis(held.y.size())}, in, held, round.trims, staging,
                    round.used);
}

}  // namespace

std::size_t EffectJobs::add(std::span<const EffectStep> steps, Extent size, Place place,
                            std::uint8_t* pixels) {  // NOLINT(readability-non-const-parameter)
  const std::size_t before = effects.size();
  draw_effects(steps, size, place, effects);
  items.push_back({size, nullptr, static_cast<int>(effects.size() - before), pixels, pixels});
  return effects.size() - before;
}

std::size_t most_staging_bytes(const FieldPlan& field) {
  if (!field.image) return 0;
  const auto bytes = [&](std::int64_t pixels) -> std::size_t {
    if (pixels == 0) return 0;
    const std::int64_t sides = std::min<std::int64_t>(pixels + 1, 2 * kLongestSideLeft);
    return staged_bytes(to_size(pixels), to_size(sides), field.format.channels);
  };
  const ImageSteps& steps = *field.image;
  return (steps.decode ? bytes(steps.most_early_pixels) : 0) + bytes(steps.most_frame_pixels);
}

std::size_t stage_image(const ImageSteps& steps, const Piece& piece, ImageItem image,
                        MutableBytes staging, std::vector<Round>& rounds) {
  const auto& [last, held, frame, has_early_effects] = *piece.steps;
  const bool trims = has_early_effects != 0 && image.in.rect.x.size() != held.x.size();
  const Rect framed = frame.is_used() ? input_of(last, output_of(last)) : Rect{};
  const int channels = image.in.channels;
  const std::size_t bytes =
      (trims ? staged_bytes(held, channels) : 0) + staged_bytes(framed, channels);
  if (rounds.empty() || rounds.back().used + bytes > staging.size()) rounds.emplace_back();
  Round& round = rounds.back();

  std::size_t effects = 0;
  if (trims) image.in = trim(image.in, held, staging, round);
  if (has_early_effects != 0) {
    effects = round.early.add(steps.early_effects, {held.x.size(), held.y.size()}, piece.place,
                              image.in.data);
  }
  if (frame.is_used()) {
    image.in =
        stage_pass(frame.pass_for(framed), image.in, framed, round.frames, staging, round.used);
  }
  round.images.push_back(image);
  return effects;
}

}  // namespace stoker::gpu
