// `stoker preview`

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <nlohmann/json.hpp>

#include "cli/commands/commands.hpp"
#include "cli/input.hpp"
#include "cli/output/annotations.hpp"
#include "cli/output/dump.hpp"
#include "cli/output/output.hpp"
#include "cli/output/picture.hpp"
#include "cli/output/report.hpp"
#include "stoker/catalog.hpp"
#include "stoker/ops.hpp"

namespace stoker::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t kMostTiles = 64;
constexpr std::size_t kMostAnnotatedTiles = 16;

/// How to get a field's pixels back: `(value * std + mean) * scale`.
struct ImageField {
  std::string name{};
  std::vector<double> mean = {0};
  std::vector<double> std = {1};
  double scale = 1;
  bool channels_first = false;

  /// Its values have no agreed range, as with a mask's classes or with depths.
  bool stretched = false;

  /// It follows an image and is never blended, so it may well hold classes.
  bool may_be_mask = false;
};

std::vector<double> one_or_more(const Json& json) {
  return json.is_array() ? json.get<std::vector<double>>() : std::vector{json.get<double>()};
}

/// Whether a tensor that no op has made an image looks like rows of pixels.
bool looks_like_pixels(const Tensor& tensor) {
  const std::vector<std::int64_t>& shape = tensor.shape();
  return tensor.dtype() == DType::uint8 && tensor.size() > 0 &&
         (shape.size() == 3 || (shape.size() == 4 && shape[3] <= 4));
}

bool gives_pixels(std::string_view op) {
  return op == Normalize::name || std::ranges::any_of(built_ins(), [&](const BuiltIn& known) {
           return known.name == op &&
                  (known.traits.decodes_image || known.traits.moves != OpTraits::Moves::nothing);
         });
}

std::vector<ImageField> image_fields(const Json& specs, const Batch& batch) {
  std::vector<ImageField> fields;
  for (const auto& [name, field] : specs.items()) {
    if (!batch.has_tensor(name) || holds_objects(specs, name)) continue;
    ImageField image{.name = name, .stretched = batch[name].dtype() != DType::uint8};
    image.may_be_mask = field.contains("follow") && field.at("interpolation") == "nearest";
    bool is_image = looks_like_pixels(batch[name]) ||
                    (field.contains("follow") && batch[name].shape().size() > 2);
    for (const Json& op : field.at("ops")) {
      const auto kind = op.at("op").get<std::string>();
      is_image = kind != Concat::name && (is_image || gives_pixels(kind));
      if (kind == DecodeImage::name && op.at("mode") == "unchanged") image.stretched = true;
      if (kind != Normalize::name) continue;
      image = {name, one_or_more(op.at("mean")), one_or_more(op.at("std")), 255,
               op.at("layout") != "nhwc"};
    }
    if (is_image && fields.size() < kMostTiles) fields.push_back(std::move(image));
  }
  if (fields.empty()) {
    throw PipelineError("there is nothing to draw: no field has decode_image, or holds pixels");
  }
  return fields;
}

/// Maps the least and the greatest of the finite values to black and white.
void stretch(std::vector<float>& values) {
  double least = std::numeric_limits<double>::infinity();
  double greatest = -least;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    least = std::min(least, value);
    greatest = std::max(greatest, value);
  }
  for (float& value : values) {
    const bool has_level = std::isfinite(value) && least < greatest;
    value = has_level ? static_cast<float>(255 * (value - least) / (greatest - least)) : 0;
  }
}

bool is_class_number(float value) {
  return value >= 0 && value <= 255 && value == std::floor(value);
}

/// A channel of PASCAL VOC's colour for a class: its bits are dealt to the channels, highest first.
std::uint8_t level_of_class(float value, std::size_t channel) {
  const unsigned bits = static_cast<unsigned>(value) >> channel;
  return static_cast<std::uint8_t>((bits & 1U) << 7U | (bits >> 3U & 1U) << 6U |
                                   (bits >> 6U & 1U) << 5U);
}

/// The first `rows` rows of a field, without their padding, and each passed through `finish`.
template <class Finish>
std::vector<Picture> pictures_of(const Batch& batch, const ImageField& field, std::size_t rows,
                                 const Finish& finish) {
  const std::vector<std::int64_t>& shape = batch[field.name].shape();
  const auto extent = [&](std::size_t axis) {
    return axis < shape.size() ? static_cast<std::size_t>(shape[axis]) : 1;
  };
  const std::size_t channels = extent(field.channels_first ? 1 : 3);
  const std::size_t down = field.channels_first ? 2 : 1;
  const std::size_t pixels = extent(down) * extent(down + 1);
  const std::vector<std::int64_t> sizes = batch.row_shapes(field.name);
  const auto own_extent = [&](std::size_t row, std::size_t axis) {
    if (batch.index()[row] < 0 || axis >= shape.size()) return extent(axis);
    return static_cast<std::size_t>(sizes[(row * (shape.size() - 1)) + axis - 1]);
  };
  std::vector<float> values = floats_of(batch, field.name);
  const bool is_mask =
      field.may_be_mask && channels == 1 && std::ranges::all_of(values, is_class_number);
  if (field.stretched && !is_mask) stretch(values);

  std::vector<Picture> tiles;
  for (std::size_t row = 0; row < rows; ++row) {
    Picture picture(own_extent(row, down + 1), own_extent(row, down));
    for (std::size_t shown = 0; shown < Picture::kChannels; ++shown) {
      const std::size_t channel = channels < Picture::kChannels ? 0 : shown;
      const double mean = field.mean[channel % field.mean.size()];
      const double deviation = field.std[channel % field.std.size()];
      for (std::size_t own = 0; own < picture.width() * picture.height(); ++own) {
        const std::size_t x = own % picture.width();
        const std::size_t y = own / picture.width();
        const std::size_t pixel = (y * extent(down + 1)) + x;
        const std::size_t at =
            field.channels_first ? (channel * pixels) + pixel : (pixel * channels) + channel;
        const double value = values[(row * pixels * channels) + at];
        const double level = std::clamp(((value * deviation) + mean) * field.scale, 0.0, 255.0);
        picture.at(x, y)[shown] = is_mask ? level_of_class(static_cast<float>(value), shown)
                                          : static_cast<std::uint8_t>(std::lround(level));
      }
    }
    tiles.push_back(finish(std::move(picture)));
  }
  return tiles;
}

std::vector<Picture> tiles_of(const Batch& batch, const Json& specs, const ImageField& field,
                              std::size_t rows, const std::vector<std::string>& classes) {
  if (!is_annotated(specs, field.name)) {
    return pictures_of(batch, field, rows, [](const Picture& whole) { return as_tile(whole); });
  }
  return annotated_tiles(pictures_of(batch, field, rows, std::identity()), batch, specs, field.name,
                         classes);
}

/// Returns what it drew, in words. The fields of one row stand side by side.
std::string draw(const Batch& batch, const Json& specs, const std::vector<std::string>& classes,
                 const std::filesystem::path& file) {
  const std::vector<ImageField> fields = image_fields(specs, batch);
  const bool has_objects = std::ranges::any_of(
      fields, [&](const ImageField& field) { return is_annotated(specs, field.name); });
  const std::size_t rows =
      std::clamp<std::size_t>((has_objects ? kMostAnnotatedTiles : kMostTiles) / fields.size(), 1,
                              static_cast<std::size_t>(batch.size()));
  std::vector<Picture> tiles(rows * fields.size(), Picture(0, 0));
  for (std::size_t column = 0; column < fields.size(); ++column) {
    std::vector<Picture> made = tiles_of(batch, specs, fields[column], rows, classes);
    for (std::size_t row = 0; row < rows; ++row) {
      tiles[(row * fields.size()) + column] = std::move(made[row]);
    }
  }
  const Picture sheet = contact_sheet(tiles, fields.size());
  sheet.save_png(file);
  return fmt::format("Wrote {} ({} x {}): {} of the first batch's {}\n", file.string(),
                     sheet.width(), sheet.height(), rows, counted(batch.size(), "row", "rows"));
}

}  // namespace

int execute(const PreviewCommand& command) {
  const Pipeline pipeline = open_pipeline(command.input.pipeline);
  if (const auto suffix = command.output.extension(); suffix == ".jpg" || suffix == ".jpeg") {
    throw PipelineError("--output: the sheet is a PNG, so that no pixel changes; name it .png");
  }
  require_writable("--output", command.output);

  // The bytes are the same on every device, and one batch is not worth starting CUDA for.
  Options options = interruptible(command.input.options);
  if (options.device == Device()) options.device = Device::cpu();
  options.prefetch = options.prefetch.value_or(1);

  Loader loader(pipeline, options);
  take_batches(loader, [&](const Batch& batch) {
    const Json specs = Json::parse(pipeline.to_display_json()).at("fields");
    print(draw(batch, specs, loader.classes(), command.output));
    return false;
  });
  return kSuccess;
}

}  // namespace stoker::cli
