#include <cmath>

#include "pipeline/spec/pipeline_spec.hpp"
#include "stoker/errors.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch.hpp"

namespace stoker {
namespace {

namespace fs = std::filesystem;

const ImageFolder& folder_of(const Pipeline& pipeline) {
  return std::get<ImageFolder>(spec_of(pipeline).source);
}

template <class Call>
std::string refusal(Call call) {
  return test::message_of<PipelineError>(call);
}

TEST_CASE("a pipeline file means the same as the builders") {
  const auto read = Pipeline::from_json(R"({
    // A comment.
    "source": {"type": "image_folder", "path": "train"},
    "fields": {
      "image": {"ops": [{"op": "decode_image"}, {"op": "random_resized_crop", "size": 224},
                        {"op": "random_flip"}, {"op": "normalize", "dtype": "bfloat16"}]},
      "label": {}
    },
    "batch_size": 256.0, "shuffle": true, "seed": 42, "last_batch": "discard"})",
                                        "/data");
  const auto built = Pipeline(ImageFolder{.path = "/data/train"})
                         .field("image", DecodeImage{}, RandomResizedCrop{.size = 224},
                                RandomFlip{}, Normalize{.dtype = DType::bfloat16})
                         .field("label")
                         .shuffle()
                         .seed(42)
                         .batch(256, LastBatch::discard);
  CHECK(read == built);
  CHECK(read != built.seed(43));
  CHECK(read != built.field("other"));
}

TEST_CASE("every argument survives JSON and packing") {
  const auto pipeline =
      Pipeline(ImageFolder{"/données", {"z", "a"}})
          .field({"view",
                  "jpg;png",
                  {DecodeImage{ImageMode::gray}, Resize{256, Interpolation::bicubic, 300},
                   CenterCrop{{200, 100}}, RandomCrop{32, {1, 2, 3, 4}, true, 7},
                   RandomResizedCrop{9, {0.1, 0.7}, {1.0 / 3, 3}, Interpolation::nearest},
                   RandomFlip{0.1}, Normalize{0.5, 1.0 / 7, DType::float16, Layout::nhwc}}})
          .field("colours", ColorJitter{0.1, {0.2, 3}}, GaussianBlur{{3, 5}}, Normalize{},
                 RandomErasing{.value = "random"}, RandomErasing{.value = {1, 2, 3}})
          .field({.name = "mask", .follow = "view", .fill = 255})
          .field("label")
          .batch_ops(MixUp{.num_classes = 7}, OneOf{{CutMix{.images = {"view"}}, MixUp{}}, {1, 2}})
          .seed(~std::uint64_t{0})
          .batch(3, LastBatch::rollover)
          .on_error(OnError::mask, 0.25)
          .limits({1000, 20, 3000});
  const auto again = Pipeline::from_json(pipeline.to_json(), "/elsewhere");
  CHECK(again == pipeline);

  for (const PipelineSpec& spec : {spec_of(again), unpack_pipeline(pack(spec_of(pipeline)))}) {
    const FieldSpec& view = spec.fields.at(0);
    CHECK(std::get<ImageFolder>(spec.source).classes == std::vector<std::string>{"z", "a"});
    CHECK(view.from == "jpg;png");
    CHECK(std::get<Resize>(view.ops.at(1)).max_size == 300);
    CHECK(std::get<CenterCrop>(view.ops.at(2)).size.values == std::vector{200, 100});
    CHECK(std::get<RandomResizedCrop>(view.ops.at(4)).ratio[0] == 1.0 / 3);
    CHECK(std::get<Normalize>(view.ops.at(6)).layout == Layout::nhwc);
    CHECK(std::get<RandomErasing>(spec.fields.at(1).ops.at(3)).value.word == "random");
    CHECK(spec.fields.at(2).fill.values == std::vector{255});
    CHECK(std::get<CutMix>(std::get<OneOf>(spec.batch_ops.at(1)).ops.at(0)).images.size() == 1);
    CHECK(spec.seed == ~std::uint64_t{0});
    CHECK(spec.max_error_rate == 0.25);
    CHECK(spec.limits.jpeg_scans == 20);
  }
}

TEST_CASE("a builder leaves its pipeline as it was") {
  const Pipeline first(ImageFolder{.path = "/data"});
  const Pipeline second = first.field("label").batch(8);
  CHECK(spec_of(first).fields.empty());
  CHECK(spec_of(first).batch_size == 1);
  CHECK(spec_of(second).batch_size == 8);
}

TEST_CASE("a builder keeps the settings that it is not given") {
  const auto plain = Pipeline(ImageFolder{.path = "/train"}).field("label");
  const auto chosen = plain.batch(4, LastBatch::discard).on_error(OnError::mask, 0.5);
  CHECK(chosen.batch(8).on_error(OnError::replace) ==
        plain.batch(8, LastBatch::discard).on_error(OnError::replace, 0.5));
  CHECK(spec_of(chosen.batch_tokens({.max = 64})).last_batch == LastBatch::discard);
  CHECK(spec_of(chosen.batch(8, LastBatch::keep)).last_batch == LastBatch::keep);
}

TEST_CASE("tokens have no default type, in C++ as in a file") {
  CHECK_THAT(refusal([] { std::ignore = Pipeline(Tokens{.path = "/tokens", .length = 8}); }),
             ContainsSubstring("source.dtype: expected"));
}

TEST_CASE("relative paths start at the file's folder, or else the current one") {
  const test::ScratchFolder scratch;
  const auto read = [&](const std::string& path) {
    const auto text = R"({"fields": {}, "source": {"type": "image_folder", "path": ")" + path;
    return folder_of(Pipeline::from_file(scratch.write("a/p.json", text + "\"}}"))).path.string();
  };
  CHECK(read("./train/") == (scratch.path() / "a/train").string());
  CHECK(read("../train") == (scratch.path() / "a/../train").string());
  CHECK(read("/mnt/train") == "/mnt/train");
  CHECK(folder_of(Pipeline(ImageFolder{.path = "train"})).path == fs::current_path() / "train");
}

TEST_CASE("a path that is not UTF-8 reaches the workers, though JSON cannot hold it") {
  const Pipeline pipeline(ImageFolder{.path = "/caf\xe9"});
  const PipelineSpec spec = unpack_pipeline(pack(spec_of(pipeline)));
  CHECK(std::get<ImageFolder>(spec.source).path.string() == "/caf\xe9");
  CHECK_THAT(refusal([&] { return pipeline.to_json(); }), ContainsSubstring("not UTF-8"));
}

TEST_CASE("builders check their values as a file's are checked") {
  const auto pipeline = Pipeline(ImageFolder{.path = "/data"}).field("label");
  CHECK(refusal([] { return Pipeline(ImageFolder{}); }) ==
        R"(source.path: expected a path, found "")");
  CHECK(refusal([&] { return pipeline.field("label"); }) ==
        R"(fields: there are two fields named "label")");
  CHECK_THAT(refusal([&] { return pipeline.batch(0); }), ContainsSubstring("batch_size: "));
  CHECK_THAT(refusal([&] { return pipeline.field("image", Resize{}); }),
             ContainsSubstring("fields.image.ops[0].size: "));
  CHECK_THAT(refusal([&] { return pipeline.field("image", RandomFlip{std::nan("")}); }),
             ContainsSubstring("fields.image.ops[0].p: expected a finite number"));
  CHECK_THAT(refusal([&] { return pipeline.on_error(OnError::mask, std::nan("")); }),
             ContainsSubstring("max_error_rate: "));
}

TEST_CASE("ops that suit no data are refused as soon as their field is added") {
  const Pipeline none(ImageFolder{.path = "/absent"});
  const auto about = [&](auto... ops) { return refusal([&] { return none.field("x", ops...); }); };
  CHECK_THAT(about(DecodeImage{}, Normalize{}, ColorJitter{}),
             ContainsSubstring("fields.x.ops[2] (color_jitter): put it before normalize"));
  CHECK(about(CenterCrop{8}, DecodeImage{}) ==
        "fields.x.ops[0] (center_crop): it needs pixels: put decode_image before it");
  CHECK_THAT(about(Concat{}, Pad{}), ContainsSubstring("put it before concat"));

  const Field mask{.name = "mask", .follow = "x"};
  const Pipeline masked = none.field(mask).field("x", RandAugment{});
  CHECK_THAT(refusal([&] { return masked.field(Field{.name = "edges", .follow = "mask"}); }),
             ContainsSubstring(R"(fields.edges.follow: "mask" follows "x" itself)"));
}

TEST_CASE("ops that suit some data, or a limit that is set later, are left to the loader") {
  const Pipeline none(ImageFolder{.path = "/absent"});
  CHECK_NOTHROW(none.field("x", ParseInt{}, RandomFlip{}));
  CHECK_NOTHROW(none.field("x", Pad{.value = -0.5}));
  CHECK_NOTHROW(none.field("x", DecodeImage{}, Resize{{30'000, 30'000}}));
}

TEST_CASE("an error in a file begins with the file's name") {
  const test::ScratchFolder scratch;
  for (const auto& [file, problem] :
       {std::pair{scratch.path() / "absent.json", ": No such file or directory"},
        {scratch.path(), ": Is a directory"},
        {scratch.write("empty.json", " \n"), ": it is empty"},
        {"/dev/zero", ": it is larger than the limit of 64 MiB"}}) {
    const fs::path& path = file;
    CHECK(refusal([&] { return Pipeline::from_file(path); }) == path.string() + problem);
  }
}

}  // namespace
}  // namespace stoker
