#include "tests/loader/samples.hpp"

#include "tests/codecs/pictures.hpp"

namespace test {

Samples::Samples(int count, int least, bool same_size) {
  for (int i = 0; i < count; ++i) {
    const int more = same_size ? 0 : i;
    const JpegRecipe recipe{.extent = {least + (more * 37 % 101), least + (more * 53 % 89)},
                            .sampling = {1 + (i % 2), 1 + (i / 2 % 2)}};
    write("class" + std::to_string(i % 3) + "/" + std::to_string(1000 + i) + ".jpg",
          encode_jpeg(recipe));
  }
}

st::Pipeline Samples::recipe(int size) const {
  return source()
      .field("image", st::DecodeImage{}, st::RandomResizedCrop{.size = size}, st::RandomFlip{},
             st::Normalize{.dtype = st::DType::bfloat16})
      .field("label")
      .shuffle()
      .seed(7);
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
  const auto view = [](std::string name, std::vector<st::Description> ops) {
    return st::Field{std::move(name), "image", std::move(ops)};
  };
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
  return {
      {"many fields and padding rows", many.batch(5, st::LastBatch::pad)},
      {"sizes that differ by batch", samples.source().field("image", rgb, st::Resize{30})},
      {"samples larger than a slot",
       samples.source().field("image", rgb, st::Resize{60}, st::Resize{{301, 303}}).batch(3)},
  };
}

}  // namespace test
