// Tests `Source` and `Index` directly. The Python tests compare each format with its reference.

#include "data/sources/source.hpp"
#include "data/listings/open_index.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "base/system/faults.hpp"
#include "data/storage/progress.hpp"
#include "stoker/errors.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/scratch.hpp"

namespace stoker {
namespace {

namespace fs = std::filesystem;
using Integers = std::vector<std::int64_t>;

/// Reads with another source than the one that listed, as workers do.
struct Fixture {
  Fixture() { ::setenv("XDG_CACHE_HOME", (folder.path() / "cache").c_str(), 1); }

  void open(const SourceSpec& spec, const Limits& limits = {}) {
    listed = open_source(spec, limits)->list([] {});
    index.emplace(open_index(listed));
    source = open_source(spec, limits);
  }

  [[nodiscard]] std::size_t column(std::string_view name) const {
    return columns_named(index->catalog().schema, name).at(0);
  }
  [[nodiscard]] Shape shape(std::string_view name) const {
    return index->catalog().schema[column(name)].shape;
  }

  template <class T>
  std::vector<T> read(std::int64_t sample, std::string_view names) {
    const auto columns = columns_named(index->catalog().schema, names);
    const auto items = items_of<T>(source->locate(*index, sample, columns).value.read(buffer));
    return {items.begin(), items.end()};
  }

  test::ScratchFolder folder;
  std::vector<std::uint8_t> listed;
  std::optional<Index> index;
  std::unique_ptr<Source> source;
  Buffer buffer;
};

template <class T>
std::string raw(T value) {
  return std::string(text_of(bytes_of(std::span(&value, 1))));
}

TEST_CASE_METHOD(Fixture, "a manifest gives lengths, values, labels and lines from its index") {
  open(Manifest{.path = folder.write("m.jsonl", R"({"ids": [5, 6, 7], "box": [], "w": 0.5, "k": "b"}

{"ids": [8], "box": [[1, 2], [3, 4]], "k": "a", "other": [9]}
{"ids": [1, "x"], "box": [[1]], "w": 2, "k": null})"),
                .labels = {"k"}});
  CHECK(shape("ids") == Shape::of({Column::kVaries}));
  CHECK(shape("box") == Shape::of({Column::kVaries, 2}));
  CHECK(read<std::int64_t>(0, "ids") == Integers{5, 6, 7});
  CHECK(read<std::int64_t>(0, "box").empty());
  CHECK(read<std::int64_t>(1, "box") == Integers{1, 2, 3, 4});
  CHECK_THROWS_AS(read<std::int64_t>(2, "ids"), BadData);
  CHECK_THROWS_AS(read<std::int64_t>(2, "box"), BadData);
  CHECK(index->length(0, column("ids")) == 3);
  CHECK(index->length(1, column("box")) == 2);
  CHECK(index->values(column("w"))[0] == 0.5);
  CHECK(std::isnan(index->values(column("w"))[1]));
  CHECK(index->catalog().classes == std::vector<std::string>{"a", "b"});
  CHECK(Integers(index->labels().begin(), index->labels().end()) == Integers{1, 0, -1});
  CHECK(index->key(1) == "m.jsonl, line 3");

  CHECK(read<std::int64_t>(0, "other;ids") == Integers{5, 6, 7});
  CHECK(read<std::int64_t>(1, "other;ids") == Integers{9});
}

TEST_CASE_METHOD(Fixture, "a manifest's fingerprint follows its files and labels, not its form") {
  folder.write("a.jpg", "");
  folder.write("b.jpg", "");
  const auto fingerprint = [&](std::string_view text) {
    open(Manifest{.path = folder.write("m", text), .files = {"path"}});
    return index->fingerprint();
  };
  const auto clean = fingerprint("a.jpg 0\nb.jpg 1\n");
  CHECK(fingerprint("Pets\r\n\r\nPath;Label\r\na.jpg;0\r\nb.jpg;1") == clean);
  CHECK(fingerprint("b.jpg 0\na.jpg 1\n") != clean);
  CHECK(fingerprint("a.jpg 0\nb.jpg 0\n") != clean);
}

TEST_CASE_METHOD(Fixture, "a manifest's fingerprint is the one that saved states hold") {
  folder.write("a.jpg", "");
  folder.write("b.jpg", "");
  const auto fingerprint = [&](std::string_view text, Manifest spec = {}) {
    spec.path = folder.write("m", text);
    open(spec);
    return index->fingerprint();
  };
  CHECK(fingerprint("label,text\r\n 1,  indented \r\n0,\" two\r\nlines \"\r\n") ==
        0xdd05103af52505e3);
  CHECK(fingerprint("label\ttext\n1\t\"A quotation.\"\n0\t\"Yes,\" he said\n1\tplain\n") ==
        0xf9544d2d28bda09e);
  CHECK(fingerprint(R"({"label": 1.0, "text": " a\r\n", "x": NaN, "n": -0,
                        "more": {"a" : [1,  true]}}
                       {"label": 2, "ok": true})") == 0x4de81302a8ec881d);
  CHECK(fingerprint("path;label\n a.jpg ;dog\n.\\b.jpg;cat\n",
                    {.files = {"path"}, .labels = {"label"}}) == 0x9b7b4c23aa80f1b5);
}

TEST_CASE_METHOD(Fixture, "a manifest's content follows the values of every column, not its form") {
  folder.write("a.jpg", "");
  const auto content = [&](std::string_view text) {
    open(Manifest{.path = folder.write("m", text), .files = {"path"}, .labels = {"k", "tags"}});
    return index->content();
  };
  const std::string clean =
      "path,k,tags,w,n,ids,text\na.jpg,cat,\"[x, y]\",0.5,7,[1 "
      "2],\"a\nb\"\na.jpg,dog,[x],2,0,[3],c\n";
  const auto expected = content(clean);
  CHECK(content("Pets\r\n\r\nPath; K; Tags; W; N; Ids; Text\r\n"
                "a.jpg; cat; ['y', 'x']; 0,50; 7; [1, 2]; \"a\r\nb\"\r\n"
                "a.jpg; dog; ['x']; 2,0; 0; [3]; c") == expected);
  for (const auto& [from, to] : {std::pair<std::string, std::string>{"cat", "cow"},
                                 {"[x]", "[y]"},
                                 {"0.5", "0.25"},
                                 {",7,", ",8,"},
                                 {",0,", ",,"},
                                 {"[1 2]", "[1 4]"},
                                 {",c\n", ", c\n"}}) {
    INFO(to);
    CHECK(content(std::string(clean).replace(clean.find(from), from.size(), to)) != expected);
  }
}

TEST_CASE_METHOD(Fixture, "a hint for another sample leaves a list of labels as it was located") {
  open(Manifest{.path = folder.write("m", "k\n['a']\n['b']\n"), .labels = {"k"}});
  const Value first = source->locate(*index, 0, std::array<std::size_t, 1>{0}).value;
  source->prefetch(*index, 1, 0);
  CHECK(std::ranges::equal(items_of<float>(first.read(buffer)), std::array{1.0F, 0.0F}));
  CHECK(index->catalog().classes == std::vector<std::string>{"a", "b"});
}

TEST_CASE_METHOD(Fixture, "records may differ in their number of labels") {
  const auto record = [](std::uint32_t count, const std::string& rest) {
    const std::string data = raw(count) + raw(4.0F) + std::string(16, '\0') + rest;
    return raw(0xced7230aU) + raw(static_cast<std::uint32_t>(data.size())) + data;
  };
  open(RecordIO{{folder.write("a.rec", record(0, "jpeg")),
                 folder.write("b.rec", record(2, raw(7.0F) + raw(0.5F) + "JPEG"))}});
  CHECK(shape("label") == Shape::of({Column::kVaries}));
  CHECK(read<float>(0, "label") == std::vector{4.0F});
  CHECK(read<float>(1, "label") == std::vector{7.0F, 0.5F});
  CHECK(index->length(1, 1) == 2);
  CHECK(index->label(1) == 7);
  CHECK(index->key(1) == "b.rec, record 0");

  const Value image = source->locate(*index, 1, std::array<std::size_t, 1>{0}).value;
  source->prefetch(*index, 0, 0);
  std::vector<std::uint8_t> own(image.size());
  image.read(own);
  CHECK(text_of(own) == "JPEG");
}

TEST_CASE_METHOD(Fixture, "public files give their labels and lists") {
  const auto data = test::data_folder();
  if (!data) STOKER_SKIP("STOKER_TEST_DATA is not set");
  open(TFRecord{*data / "formats/tfrecord/datumaro/tf_detection_api_dataset/{train,val}.tfrecord"});
  CHECK(shape("image/object/class/label") == Shape::of({Column::kVaries}));
  CHECK(read<std::int64_t>(0, "image/object/class/label") == Integers{3, 4, 0});
  CHECK(read<float>(0, "image/object/bbox/xmax") == std::vector{0.25F, 0.25F, 0.375F});
  CHECK(index->length(0, column("image/object/bbox/xmax")) == 3);

  open(WebDataset{*data / "formats/webdataset/upstream/sample.tgz"});
  CHECK(index->key(0) == "sample.tgz/10");
  for (std::int64_t sample = 0; sample < index->size(); ++sample) {
    const std::vector<char> text = read<char>(sample, "cls");
    CHECK(std::to_string(index->label(sample)) == std::string(text.begin(), text.end()));
  }
}

TEST_CASE_METHOD(Fixture, "a file that shrinks or changes under a source is a fault of storage") {
  const fs::path file = folder.write("tokens", std::string(1 << 20, 'x'));
  const Tokens spec{.path = file, .dtype = DType::uint16, .length = 8, .stride = 1};
  open(spec);
  CHECK(listed.size() < 1000);
  CHECK(read<std::uint16_t>(index->size() - 1, "tokens").size() == 8);
  fs::resize_file(file, 100);
  const auto fault = [&](std::int64_t sample) {
    return test::message_of<IoFault>([&] { read<char>(sample, "tokens"); });
  };
  CHECK_THAT(fault(index->size() - 1), ContainsSubstring("has changed"));
  CHECK_THAT(fault(0), ContainsSubstring("has changed"));
  CHECK_NOTHROW(source->prefetch(*index, 0, 0));
}

TEST_CASE("work in parallel is all done, and ends when either side throws") {
  std::vector<int> done(100);
  std::uint64_t total = 0;
  in_parallel(
      done.size(), [&](std::uint64_t bytes) { total += bytes; },
      [&](std::size_t i, const Advance& advance) {
        ++done[i];
        advance(i);
      });
  CHECK(done == std::vector<int>(100, 1));
  CHECK(total == 4950);

  const auto endless = [](std::size_t /*i*/, const Advance& advance) {
    for (;;) advance(0);
  };
  CHECK_THROWS_AS(in_parallel(2, [](std::uint64_t) { throw Interrupted(); }, endless), Interrupted);
  const auto failing = [&](std::size_t i, const Advance& advance) {
    if (i == 1) throw BadData("bad");
    endless(i, advance);
  };
  CHECK_THROWS_AS(in_parallel(2, [](std::uint64_t) {}, failing), BadData);
}

TEST_CASE("every source survives a pipeline file, with its paths made absolute") {
  const auto read = [](const std::string& source) {
    return Pipeline::from_json(R"({"fields": {}, "source": )" + source + "}", "/d");
  };
  const std::vector<std::pair<std::string, Pipeline>> cases = {
      {R"({"type": "manifest", "path": "m", "root": "r", "other_classes": {"k": ["a"]}})",
       Pipeline(Manifest{.path = "/d/m", .other_classes = {{"k", {"a"}}}, .root = "/d/r"})},
      {R"({"type": "webdataset", "path": ["a*", "/b"]})",
       Pipeline(WebDataset{.path = {"/d/a*", "/b"}})},
      {R"({"type": "recordio", "path": ["a"]})", Pipeline(RecordIO{.path = "/d/a"})},
      {R"({"type": "tfrecord", "path": "{0..9}"})", Pipeline(TFRecord{.path = "/d/{0..9}"})},
      {R"({"type": "npy", "columns": {"x": "a", "y": ["b", "c"]}})",
       Pipeline(Npy{.columns = {{"x", "/d/a"}, {"y", {"/d/b", "/d/c"}}}})},
      {R"({"type": "idx", "images": "a"})", Pipeline(Idx{.images = "/d/a"})},
      {R"({"type": "cifar", "path": ".", "split": "test"})",
       Pipeline(Cifar{.path = "/d", .split = Cifar::Split::test})},
      {R"({"type": "tokens", "path": "a", "dtype": "int32", "length": 4})",
       Pipeline(Tokens{.path = "/d/a", .dtype = DType::int32, .length = 4})}};
  for (const auto& [source, pipeline] : cases) {
    INFO(source);
    CHECK(read(source).to_json() == pipeline.to_json());
    CHECK(Pipeline::from_json(pipeline.to_json()).to_json() == pipeline.to_json());
  }
}

}  // namespace
}  // namespace stoker
