// Batches whose shape varies, on the fake device and on a real one, against the CPU back end.

#include "base/text/text.hpp"
#include "gpu_collate/collate/memory_plan.hpp"
#include "loader/assembly/picture_room.hpp"
#include "tests/gpu_collate/either_decoder.hpp"
#include "tests/gpu_collate/jpeg_fixtures.hpp"
#include "tests/support/gpu.hpp"

namespace test {
namespace {

class ShapedPhotos : public ScratchFolder {
 public:
  /// `count` JPEGs whose sides are from `least` to `most`.
  ShapedPhotos(int count, int least, int most, Content content = Content::noise) {
    for (int i = 0; i < count; ++i) {
      const stoker::Extent size{most - (i * 7919 % (most - least)),
                                least + (i * 104729 % (most - least))};
      write(fmt::format("a/{:03}.jpg", i), encode({size, {2, 2}, 90, content}));
    }
  }

  [[nodiscard]] st::Pipeline source() const {
    return st::Pipeline(st::ImageFolder{.path = path()}).shuffle();
  }
};

st::Pipeline aspect_recipe(const ShapedPhotos& photos, int resolution, int multiple) {
  return photos.source()
      .field("image", st::DecodeImage{},
             st::ResizeToBatchShape{st::Interpolation::lanczos, st::CropPosition::random},
             st::RandomFlip{}, st::Normalize{.dtype = st::DType::bfloat16})
      .field({.name = "crop", .ops = {st::SizeAndCrop{}}, .follow = "image"})
      .batch_shapes({.resolution = resolution, .multiple_of = multiple});
}

std::vector<std::pair<std::string, st::Pipeline>> every_shaping(const ShapedPhotos& photos) {
  const st::DecodeImage decode;
  const st::Field mask{.name = "mask",
                       .from = "image",
                       .ops = {st::DecodeImage{st::ImageMode::gray}},
                       .follow = "image",
                       .fill = 255};
  const st::Pipeline source = photos.source().batch(3, st::LastBatch::pad);
  return {
      {"bytes", source.field("image", decode, st::PadImage{.value = 114}).field(mask)},
      {"planes", source
                     .field("image", decode, st::Resize{33}, st::RandomFlip{}, st::Normalize{},
                            st::PadImage{.multiple_of = 32})
                     .batch_shapes()},
      {"effects",
       source.field("image", decode, st::TrivialAugment{}, st::RandomFlip{},
                    st::Normalize{.dtype = st::DType::float16, .layout = st::Layout::channels_last},
                    st::RandomErasing{}, st::PadImage{.value = -1})},
      {"groups", aspect_recipe(photos, 48, 8).field(mask).batch(3, st::LastBatch::pad)},
  };
}

void shapes_give_the_cpus_bytes(On device) {
  const ShapedPhotos photos(7, 30, 90);
  for (const auto& [name, pipeline] : every_shaping(photos)) {
    INFO(name);
    const st::Stats stats =
        compare(device, pipeline, {.workers = 2, .memory = 2 << 20, .gpu_memory = 64 << 20});
    CHECK(stats.gpu_images == stats.images);
  }
}

TEST_CASE("batches of varying shape have the CPU's bytes on the fake device") {
  shapes_give_the_cpus_bytes(On::fake);
}

TEST_CASE("batches of varying shape have the CPU's bytes on the GPU", "[gpu]") {
  STOKER_REQUIRE_GPU();
  shapes_give_the_cpus_bytes(On::cuda);
}

TEST_CASE("no shape makes a running loader allocate") {
  const ShapedPhotos photos(11, 16, 70);
  for (const auto& [name, pipeline] : every_shaping(photos)) {
    INFO(name);
    FakeRig rig(pipeline, {.workers = 1, .memory = 1 << 20, .gpu_memory = 64 << 20});
    const int allocations = rig.device->allocations();
    CHECK(load(*rig.loader, 0, 3, rig.stream.get()) == load_on_cpu(pipeline, 3));
    CHECK(rig.device->allocations() == allocations);
    rig.finish();
    CHECK(rig.device->faults() == 0);
  }
}

// Each sample's masks take several slots, and the GPU hands the damaged photos back to a worker.
void masks_leave_their_picture_to_the_gpu(On device) {
  constexpr int kPhotos = 8;
  const ScratchFolder folder;
  std::string images;
  std::string objects;
  for (int i = 0; i < kPhotos; ++i) {
    std::vector<std::uint8_t> file = encode({{100, 80}});
    if (i % 4 == 1) file.erase(file.end() - 500, file.end() - 2);
    folder.write(fmt::format("{}.jpg", i), file);
    images += fmt::format(R"({}{{"id": {}, "file_name": "{}.jpg"}})", i > 0 ? "," : "", i, i);
    for (int at = 0; at < 25 + i; ++at) {
      objects += fmt::format(R"({}{{"image_id": {}, "category_id": {}, "bbox": [5, 5, 60, 60], )"
                             R"("segmentation": [[5, 5, 65, {}, 30, 65]]}})",
                             objects.empty() ? "" : ",", i, at, 5 + at);
    }
  }
  const std::string whole = R"({"images": [)" + images + R"(], "annotations": [)" + objects + "]}";
  const st::Pipeline pipeline =
      st::Pipeline(st::Coco{.path = folder.write("coco.json", whole)})
          .field({"masks", "", {st::AsMasks{}, st::Concat{}}, "boxes"})
          .field("image", st::DecodeImage{}, st::Resize{200}, st::RandomFlip{}, st::PadImage{})
          .field({"boxes", "", {st::AsBoxes{}, st::Pad{}}, "image"})
          .batch(4);
  const st::Stats stats = compare(device, pipeline, {.workers = 2, .memory = 2 << 20});
  CHECK(stats.gpu_images == kPhotos - 2);
  CHECK(stats.doubted_images == 2);
}

TEST_CASE("masks that are larger than a slot leave their picture to the fake device") {
  masks_leave_their_picture_to_the_gpu(On::fake);
}

TEST_CASE("masks that are larger than a slot leave their picture to the GPU", "[gpu]") {
  STOKER_REQUIRE_GPU();
  masks_leave_their_picture_to_the_gpu(On::cuda);
}

// With the default options, which must have room for such batches.
void large_photos_stay_on_the_gpu(On device, int count, int rows) {
  const ShapedPhotos photos(count, 1400, 2040, Content::smooth);
  const st::Pipeline padded =
      photos.source().field("image", st::DecodeImage{}, st::Resize{.size = 800, .max_size = 1333},
                            st::Normalize{}, st::PadImage{.multiple_of = 32});
  for (const st::Pipeline& pipeline : {aspect_recipe(photos, 1024, 64), padded}) {
    const st::Stats stats = compare(device, pipeline.batch(rows, st::LastBatch::wrap));
    CHECK(stats.gpu_images == stats.images);
    CHECK(stats.doubted_images == 0);
  }
}

TEST_CASE("photos of four megapixels stay on the fake device", "[.][by_hand]") {
  large_photos_stay_on_the_gpu(On::fake, 1, 1);
}

TEST_CASE("photos of four megapixels stay on the GPU", "[gpu][long][unsanitized]") {
  STOKER_REQUIRE_GPU();
  large_photos_stay_on_the_gpu(On::cuda, 6, 16);
}

TEST_CASE("the default GPU memory holds a batch of the largest shapes") {
  const ShapedPhotos photos(1, 16, 70);
  const auto plan_for = [](const st::Pipeline& pipeline) {
    const stoker::PipelineSpec& spec = spec_of(pipeline);
    const stoker::Plan plan = compile(spec, stoker::Schema{{"image"}});
    const stoker::PictureRoom room = estimate_picture_room(spec, plan, 32);
    return stoker::gpu::plan_memory({.buffers = 5,
                                     .batches_vary = true,
                                     .slot_bytes = 8 << 20,
                                     .budget = {},
                                     .decoding = st::DecodeMode::automatic,
                                     .rows = 32,
                                     .picture_bytes = room.bytes,
                                     .picture_pixels = room.pixels},
                                    plan);
  };
  constexpr std::size_t rows = 32;
  const stoker::gpu::MemoryPlan grouped = plan_for(aspect_recipe(photos, 1024, 64));
  CHECK(grouped.buffer >= rows * 1024 * 1024 * 3 * 2);
  CHECK(grouped.buffer < rows * 1024 * 1024 * 3 * 2 * 3);
  // Two batches of four megapixels, each as samples in 4:2:0 and as RGB.
  CHECK(grouped.workspace >= 2 * rows * 4'000'000 * 9 / 2);

  const stoker::gpu::MemoryPlan padded = plan_for(photos.source().field(
      "image", st::DecodeImage{}, st::RandomShortestSize{.min_size = {480, 800}, .max_size = 1333},
      st::Normalize{}, st::PadImage{.multiple_of = 32}));
  CHECK(padded.buffer >= rows * ((1344 * 1344) + (800 * 1333)) * 3 * 4);
}

}  // namespace
}  // namespace test
