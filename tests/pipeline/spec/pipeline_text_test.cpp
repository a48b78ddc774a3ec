// What a pipeline file may be written in, and what is said about a wrong one.

#include <initializer_list>
#include <string>
#include <utility>

#include "pipeline/spec/pipeline_spec.hpp"
#include "stoker/errors.hpp"
#include "tests/support/catch.hpp"

namespace stoker {
namespace {

using Table = std::initializer_list<std::pair<std::string, std::string>>;

/// Each text, put between `before` and `after`, is refused with a message that has its part.
void check_refused(const std::string& before, Table table, const std::string& after) {
  for (const auto& row : table) {
    CAPTURE(row.first.substr(0, 200));
    const auto read = [&] { return Pipeline::from_json(before + row.first + after); };
    CHECK_THAT(test::message_of<PipelineError>(read), ContainsSubstring(row.second));
  }
}

const std::string kSource = R"({"source": {"type": "image_folder", "path": "/data"}, )";

std::string members(int count) {
  std::string text = R"("0": {})";
  for (int i = 1; i < count; ++i) text += ", \"" + std::to_string(i) + "\": {}";
  return text;
}

TEST_CASE("text that is no pipeline is refused") {
  check_refused("",
                {{"", "it is empty"},
                 {"{\n\"seed\": 1,\n}", "not valid JSON: line 3, column 1"},
                 {"{} {}", "not valid JSON"},
                 {R"({"seed": 1e999})", "not valid JSON"},
                 {"[]", "expected an object, found []"},
                 {"{}", R"(the key "source" is missing)"},
                 {kSource + R"("seed": 1})", R"(the key "fields" is missing)"},
                 {R"({"seed": 1, "a": {"seed": 1}, "seed": 2})", R"("seed" appears twice)"},
                 {R"({"version": 2, "new": 1})", "reads version 1, and the file has 2"}},
                "");
}

TEST_CASE("a wrong setting is named") {
  check_refused(
      kSource + R"("fields": {}, )",
      {{R"("batchsize": 8)", R"(unknown key "batchsize"; did you mean "batch_size"?)"},
       {R"("SEED": 8)", R"(did you mean "seed"?)"},
       {R"("xyzzy": 8)", R"(unknown key "xyzzy"; expected "version", "source", )"},
       {R"("batch_size": "8")", R"(batch_size: expected a whole number, found "8")"},
       {R"("batch_size": 1.5)", "batch_size: expected a whole number, found 1.5"},
       {R"("batch_size": 0)", "batch_size: expected a number from 1 to 16777216, found 0"},
       {R"("batch_size": 16777217)", "batch_size: expected a number from 1 to 16777216"},
       {R"("seed": -1)", "seed: expected a whole number from 0 to 18446744073709551615"},
       {R"("seed": 18446744073709551616)", "seed: expected a whole number from 0 to"},
       {R"("shuffle": 1)",
        R"(shuffle: expected true, false, {"block": N} or {"buffer": N}, found 1)"},
       {R"("last_batch": "discrad")", R"(unknown value "discrad"; did you mean "discard"?)"},
       {R"("on_error": true)",
        R"(on_error: expected "raise", "replace", "mask" or "defer", found true)"},
       {R"("max_error_rate": 2)", "max_error_rate: expected a fraction from 0 to 1"},
       {R"("limits": 5)", "limits: expected an object, found 5"},
       {R"("limits": {"jpeg_scan": 5})", R"(limits: unknown key "jpeg_scan"; did you mean)"},
       {R"("limits": {"jpeg_scans": 0})", "limits.jpeg_scans: expected a number from 1"},
       {R"("limits": {"image_pixels": -1})", "limits.image_pixels: expected a number from 1"},
       {R"("limits": {"sample_bytes": 1e15})", "limits.sample_bytes: expected a number from 1"}},
      "}");
}

TEST_CASE("a wrong source is named") {
  const std::string folder = R"({"type": "image_folder")";
  check_refused(
      R"({"fields": {}, "source": )",
      {{R"("train")", R"(source: expected {"type": ...}, found "train")"},
       {"{}", R"(source: the key "type" is missing)"},
       {R"({"type": 1})", "source.type: expected a string, found 1"},
       {folder + "}", R"(source: the key "path" is missing)"},
       {folder + R"(, "path": "a\u0000b"})", "source.path: expected a path"},
       {folder + R"(, "path": "ftp://a:b@c/train"})", R"("ftp://..." is a URL that cannot)"},
       {folder + R"(, "path": "a", "classes": "cat"})", "source.classes: expected a list"},
       {folder + R"(, "path": "a", "classes": ["a", 2]})", "source.classes[1]: expected a string"}},
      "}");
}

TEST_CASE("a wrong field is named") {
  check_refused(kSource + R"("fields": )",
                {{R"(["image"])", "fields: expected an object with a key for each field"},
                 {R"({"image": []})", "fields.image: expected an object"},
                 {R"({"image": {"op": []}})", R"(unknown key "op"; did you mean "ops"?)"},
                 {R"({"image": {"ops": {}}})", "fields.image.ops: expected a list"},
                 {R"({"": {}})", "fields: expected a name"},
                 {R"({"../x": {}})", "fields: expected a name"},
                 {R"({"a\nb": {}})", "fields: expected a name"},
                 {"{" + members(257) + "}", "fields: there are more than the limit of 256"}},
                "}");
}

TEST_CASE("a source or an op that is not built in keeps its arguments and its folder") {
  const Pipeline pipeline = Pipeline::from_json(
      R"({"source": {"type": "mine", "path": "a"}, "fields": {"x": {"ops": [{"op": "own"}]}}})",
      "/data");
  const std::string text = pipeline.to_json();
  CHECK(text.find(R"("path": "a")") != std::string::npos);
  CHECK(text.find(R"("relative_to": "/data")") != std::string::npos);
  CHECK(Pipeline::from_json(text, "/elsewhere") == pipeline);
}

TEST_CASE("a wrong op is named by its place") {
  check_refused(
      kSource + R"("fields": {"image": {"ops": [{"op": "decode_image"}, )",
      {{R"("resize")", R"(fields.image.ops[1]: expected {"op": ...}, found "resize")"},
       {R"({"op": "resize"})", R"(fields.image.ops[1]: the key "size" is missing)"},
       {R"({"op": "resize", "sise": 1})", R"(unknown key "sise"; did you mean "size"?)"},
       {R"({"op": "resize", "size": []})", "ops[1].size: expected a number or a list of numbers"},
       {R"({"op": "resize", "size": [1, null]})", "ops[1].size[1]: expected a whole number"},
       {R"({"op": "resize", "size": 4294967297})", "to 2147483647, found 4294967297"},
       {R"({"op": "random_resized_crop", "size": 1, "scale": [1]})", "a list of two numbers"},
       {R"({"op": "random_flip", "p": "half"})", "ops[1].p: expected a finite number"},
       {R"({"op": "random_flip", "p": ")" + std::string(999, 'x') + "\"}", "xxx..."}},
      "]}}}");
}

TEST_CASE("size, depth and width are limited") {
  const auto nested = [](std::size_t levels) {
    return std::string(levels, '[') + std::string(levels, ']');
  };
  std::string long_list = "[{}";
  for (int i = 0; i < 200'000; ++i) long_list += ",{}";
  check_refused("",
                {{nested(32), "expected an object"},
                 {nested(33), "nests deeper than 32 levels"},
                 {nested(1'000'000), "nests deeper than 32 levels"},
                 {"{" + members(1024) + "}", R"(unknown key "0")"},
                 {"{" + members(1025) + "}", "more than the limit of 1024 keys"},
                 {long_list + "]", "expected an object"},
                 {std::string(64 << 20, '?'), "not valid JSON"},
                 {std::string((64 << 20) + 1, '?'), "larger than the limit of 64 MiB"}},
                "");
}

TEST_CASE("a byte-order mark and UTF-16 are read") {
  const std::string utf8 = kSource + R"("fields": {"é猫🐈": {}}})";
  const std::u16string utf16 =
      u"\ufeff" + std::u16string(kSource.begin(), kSource.end()) + uR"("fields": {"é猫🐈": {}}})";
  std::string little;
  std::string big;
  for (const char16_t unit : utf16) {
    const auto low = static_cast<char>(unit % 256);
    const auto high = static_cast<char>(unit / 256);
    little += {low, high};
    big += {high, low};
  }
  for (const std::string& text : {utf8, "\xef\xbb\xbf" + utf8, little, big}) {
    CHECK(spec_of(Pipeline::from_json(text)).fields.at(0).name == "é猫🐈");
  }
  CHECK_THAT(test::message_of<PipelineError>([&] { return Pipeline::from_json(little + "x"); }),
             ContainsSubstring("line 1 is not UTF-16LE"));
  CHECK_NOTHROW(Pipeline::from_json("// caf\xe9\n" + utf8));
}

}  // namespace
}  // namespace stoker
