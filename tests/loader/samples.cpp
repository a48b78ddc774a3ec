#include "tests/loader/samples.hpp"

#include <random>

#include "tests/data/codecs/pictures.hpp"

namespace test {
namespace {

/// Columns: `path`, an image, and `ids`. One row is larger than a small slot, and one is bad.
st::Pipeline sentences(const Samples& samples) {
  std::string lines;
  for (const int length : {3, 0, 17, 40'001, 1, -1, 64, 5, 0}) {
    lines += R"({"path": "class0/1000.jpg", "ids": [)";
    for (int i = 0; i < length; ++i)
      lines += (i > 0 ? "," : "") + std::to_string((i + length) % 97);
    lines += length < 0 ? "999]}\n" : "]}\n";
  }
  return st::Pipeline(st::Manifest{.path = samples.write(".sentences/rows.jsonl", lines),
                                   .files = {"path"},
                                   .root = samples.path()});
}

/// Tokens of every width, in documents that are empty, short or longer than a row. One is bad.
st::Pipeline packed_rows(const Samples& samples, st::Packed::Method method) {
  std::string lines = "{\"other\": 1}\n";
  for (const int length : {5, 0, 1, 37, 9, 2, 1, 700, 13, 74, 3, 3, 21}) {
    const std::int64_t first = length == 9 ? -9 : std::int64_t{1} << (length % 40);
    std::string ids;
    std::string small;
    for (int i = 0; i < length; ++i) {
      ids += (i > 0 ? "," : "") + std::to_string(first + i);
      small += (i > 0 ? "," : "") + std::to_string(i * length % 1000);
    }
    lines += R"({"ids": [)" + ids + R"(], "small": [)" + small + "]}\n";
  }
  const st::Manifest documents{.path = samples.write(".documents/rows.jsonl", lines)};
  const st::Cast narrow{st::DType::int32};
  return st::Pipeline(st::Packed{.source = documents, .length = 37, .method = method})
      .field("ids")
      .field("small", narrow)
      .field({"labels", "ids"})
      .field({"floats", "small", {st::Cast{st::DType::float32}}})
      .field("position_ids")
      .field({"places", "position_ids", {narrow}})
      .field("segment_ids");
}

st::Field view(std::string name, std::vector<st::Description> ops) {
  return {std::move(name), "image", std::move(ops)};
}

/// Colours come before the crop, and the canvas before the resize, so the GPU stages both.
st::Pipeline ssd_recipe(const Samples& samples) {
  std::string lines;
  for (int i = 0; i < 12; ++i) {
    lines += R"({"image": "class)" + std::to_string(i % 4 % 3) + "/100" + std::to_string(i % 4) +
             R"(.jpg", "boxes": [2, 3, 30, 21, 20, 24, 39, 38], "labels": [7, 8]})" + "\n";
  }
  const st::DecodeImage rgb;
  const st::RandomPhotometricDistort distort;
  const st::RandomZoomOut zoom{.fill = {123, 117, 104}, .side_range = {1, 2}};
  return st::Pipeline(st::Manifest{.path = samples.write(".objects/rows.jsonl", lines),
                                   .files = {"image"},
                                   .root = samples.path()})
      .field("image", rgb, distort, zoom, st::RandomIoUCrop{}, st::RandomFlip{},
             st::RandomVerticalFlip{}, st::Resize{{23, 19}}, st::RandomInvert{}, st::Normalize{})
      .field({"boxes", "", {st::AsBoxes{}, st::Pad{}}, "image"})
      .field({"labels", "", {st::Concat{}}, "boxes"})
      .field({"mask", "image", {st::DecodeImage{.mode = st::ImageMode::gray}}, "image", 255})
      .field(view("padded", {rgb, distort, zoom, st::RandomFlip{}, st::PadImage{}}))
      .field(
          view("jittered", {rgb, st::RandomFlip{}, st::ScaleJitter{32}, st::FixedSizeCrop{32, 9}}));
}

}  // namespace

Samples::Samples(int count, int least, bool same_size) {
  for (int i = 0; i < count; ++i) {
    const int more = same_size ? 0 : i;
    const JpegRecipe recipe{.extent = {least + (more * 37 % 101), least + (more * 53 % 89)},
                            .sampling = {1 + (i % 2), 1 + (i / 2 % 2)}};
    write("class" + std::to_string(i % 3) + "/" + std::to_string(1000 + i) + ".jpg",
          encode_jpeg(recipe));
  }
}

st::Pipeline Samples::array(const std::string& shape, std::size_t bytes) const {
  std::string header = "{'descr': '|u1', 'fortran_order': False, 'shape': (" + shape + ",)}";
  header.resize(118, ' ');
  std::string file = std::string("\x93NUMPY\x01\x00\x76\x00", 10) + header;
  std::mt19937 random(static_cast<unsigned>(bytes));
  while (bytes-- > 0) file += static_cast<char>(random());
  return st::Pipeline(st::Npy{{{"x", std::vector{write(".arrays/" + shape + ".npy", file)}}}});
}

st::Pipeline Samples::recipe(int size) const {
  return source()
      .field("image", st::DecodeImage{}, st::RandomResizedCrop{.size = size}, st::RandomFlip{},
             st::Normalize{.dtype = st::DType::bfloat16})
      .field("label")
      .shuffle()
      .seed(7);
}

st::Pipeline Samples::modern_recipe(int size) const {
  return source()
      .field("image", st::DecodeImage{}, st::RandomResizedCrop{size}, st::RandomFlip{},
             st::TrivialAugment{}, st::Normalize{.dtype = st::DType::bfloat16}, st::RandomErasing{})
      .field("label")
      .batch_ops(st::OneOf{{st::MixUp{.alpha = 9}, st::CutMix{.alpha = 9}}});
}

Seen look_at(const st::Batch& batch) {
  Seen seen{batch.index(), {}};
  for (const std::string& field : batch.fields()) {
    if (batch.has_tensor(field)) seen.tensors.push_back(batch.to_host(field));
  }
  return seen;
}

std::vector<Seen> load(st::Loader& loader, int begin, int end, st::Stream stream) {
  std::vector<Seen> all;
  for (int epoch = begin; epoch < end; ++epoch) {
    for (const st::Batch& batch : loader.epoch(epoch, stream)) all.push_back(look_at(batch));
  }
  return all;
}

std::vector<Seen> load_on_cpu(const st::Pipeline& pipeline, int epochs, st::Shard shard) {
  st::Loader loader(pipeline, {.workers = 0, .device = "cpu", .shard = shard});
  return load(loader, 0, epochs);
}

std::vector<std::pair<std::string, st::Pipeline>> every_path(const Samples& samples) {
  using st::Interpolation;
  const st::DecodeImage rgb;
  const st::DecodeImage gray{.mode = st::ImageMode::gray};
  const st::Pipeline many =
      samples.recipe(45)
          .field(
              view("cubic", {rgb, st::Resize{50, Interpolation::bicubic}, st::CenterCrop{{70, 33}},
                             st::Normalize{.layout = st::Layout::channels_last}}))
          .field(view("nearest",
                      {gray, st::Resize{{131, 67}, Interpolation::nearest}, st::RandomFlip{}}))
          .field(view("tiny", {gray, st::Resize{{1, 2}}, st::Normalize{0.5, 0.25}}))
          .field(view("gray", {gray, st::CenterCrop{31}, st::Normalize{0, 1, st::DType::float16}}))
          .field(
              view("padded", {rgb, st::RandomCrop{64, 30, true, {9, 99, 199}}, st::RandomFlip{}}))
          .field(view("twice", {rgb, st::Resize{48}, st::RandomResizedCrop{20}}));
  const st::RandomCrop shift{.size = 32, .padding = 4};
  const st::Pipeline pixels = samples.array("9, 32, 32, 3", std::size_t{9} * 3072)
                                  .field("x", shift, st::RandomFlip{}, st::Normalize{})
                                  .field({"window", "x", {st::RandomCrop{9}, st::Resize{20}}})
                                  .field({"wide", "x", {shift, st::Cast{st::DType::int16}}})
                                  .field({"raw", "x"});
  const st::Pipeline sequences =
      sentences(samples)
          .field("ids", st::Pad{.value = -100, .multiple_of = 8})
          .field({"odd", "ids", {st::Cast{st::DType::int8}, st::Pad{.value = 3}}})
          .field({"joined", "ids", {st::Cast{st::DType::float16}, st::Concat{}}})
          .field({"cut", "ids", {st::Cast{st::DType::float32}, st::Pad{0.1, 1, 7, true}}})
          .field({"image", "path", {rgb, st::RandomResizedCrop{16}}})
          .field({"lines", "path", {gray, st::Concat{}}});
  const st::DecodeImage unchanged{.mode = st::ImageMode::unchanged, .exif = true};
  return {
      {"rows of pixels", pixels.batch(4, st::LastBatch::pad)},
      {"sequences, masked", sequences.batch(4, st::LastBatch::pad).on_error(st::OnError::mask)},
      {"sequences, replaced", sequences.batch(2).on_error(st::OnError::replace)},
      {"packed rows, masked", packed_rows(samples, st::Packed::Method::best_fit)
                                  .batch(7, st::LastBatch::pad)
                                  .on_error(st::OnError::mask)},
      {"packed rows, replaced",
       packed_rows(samples, st::Packed::Method::split).batch(5).on_error(st::OnError::replace)},
      {"unchanged pixels", samples.source().field("image", unchanged, shift).batch(4)},
      {"many fields and padding rows", many.batch(5, st::LastBatch::pad)},
      {"sizes that differ by batch", samples.source().field("image", rgb, st::Resize{30})},
      {"samples larger than a slot",
       samples.source().field("image", rgb, st::Resize{60}, st::Resize{{301, 303}}).batch(3)},
  };
}

std::vector<std::pair<std::string, st::Pipeline>> every_augmentation(const Samples& samples) {
  using st::Interpolation;
  const st::DecodeImage rgb;
  const st::DecodeImage gray{.mode = st::ImageMode::gray};
  const st::ColorJitter jitter{0.8, 0.8, 0.8, 0.5, 0.8};
  const st::RandomResizedCrop crop{.size = {19, 37}};
  const st::Pipeline augmented =
      samples.source()
          .field("image", rgb, crop, st::RandomVerticalFlip{},
                 st::RandAugment{.num_ops = 12, .interpolation = Interpolation::bilinear},
                 st::Normalize{.dtype = st::DType::bfloat16}, st::RandomErasing{.value = "random"})
          .field(view("view", {rgb, crop, jitter, st::RandomGrayscale{0.3}, st::RandomFlip{},
                               st::GaussianBlur{{23, 5}, {0.1, 4}, 0.7}, st::RandomSolarize{},
                               st::Normalize{0.5, 0.2, st::DType::float16, st::Layout::nhwc},
                               st::RandomErasing{.value = {1, 2, 3}}}))
          .field(view("gray", {gray, crop, jitter, st::RandAugment{6, 20}, st::GaussianBlur{3},
                               st::RandomPosterize{5}, st::RandomErasing{.value = 9}}))
          .field(view("late", {rgb, jitter, crop, st::TrivialAugment{9, Interpolation::bicubic},
                               st::Normalize{}}))
          .field({"mask", "image", {gray}, "view", 255})
          .field("label")
          .batch_ops(st::MixUp{.alpha = 9, .images = {"image", "late"}}, st::CutMix{.alpha = 9});
  using st::PaddingMode;
  std::vector<double> table(256);
  for (std::size_t level = 0; level < table.size(); ++level)
    table[level] = 1.0 / static_cast<double>(level + 1);
  const st::Pipeline warped =
      samples.source()
          .field(
              "image", rgb, crop, st::RandomRotation{180}, st::AutoAugment{},
              st::RandomAffine{30, {0.2, 0.2}, {0.5, 2}, {-9, 9, -20, 20}, Interpolation::bilinear},
              st::MapLevels{table})
          .field(
              view("timm",
                   {rgb, st::RandomResizedCrop{.size = 21, .interpolation = Interpolation::random},
                    st::TimmRandAugment{.num_ops = 14, .magnitude_std = 3, .op_p = 1}}))
          .field(view("zoomed", {gray, crop, st::RandomAffine{.degrees = 0, .scale = {1.5, 1.5}},
                                 st::RandomInvert{}, st::RandomEqualize{}, st::RandomAutocontrast{},
                                 st::RandomAdjustSharpness{2}}))
          .field(view("reflected", {rgb, st::RandomCrop{48, 40, true, 0, PaddingMode::reflect},
                                    st::RandomFlip{}}))
          .field(
              view("edges", {gray, st::CenterCrop{3}, st::PadEdges{{9, 40}, 0, PaddingMode::edge}}))
          .field(view("tiled", {rgb, st::CenterCrop{{3, 5}}, st::RandomVerticalFlip{},
                                st::PadEdges{35, 0, PaddingMode::symmetric}, st::PadEdges{1, 7}}));
  return {
      {"SSD's recipe, with boxes", ssd_recipe(samples).batch(5, st::LastBatch::pad)},
      {"warped and padded", warped.batch(7)},
      {"augmented, with padding rows", augmented.batch(5, st::LastBatch::pad)},
      {"effects on sizes that differ",
       samples.source().field("image", rgb, st::Resize{9}, jitter, st::GaussianBlur{5})},
      {"mixed float16", samples.source()
                            .field("image", gray, crop, st::Normalize{0, 1, st::DType::float16})
                            .field("label")
                            .batch_ops(st::MixUp{.label_smoothing = 0.1})
                            .batch(40)},
  };
}

st::Pipeline more_images_than_canvases(const Samples& samples) {
  return samples.array("600, 5, 4, 3", 36000)
      .field("x", st::RandAugment{}, st::GaussianBlur{9})
      .batch(600);
}

}  // namespace test
