#include "pipeline/index/index.hpp"

#include <set>

#include "stoker/errors.hpp"
#include "tests/support/catch.hpp"

namespace stoker {
namespace {

struct Sample {
  std::string group;
  std::string name;
  std::int32_t label;
};

std::vector<std::uint8_t> index_of(const std::vector<Sample>& samples, const Catalog& catalog) {
  IndexBuilder builder;
  const std::string* group = nullptr;
  for (const Sample& sample : samples) {
    if (group == nullptr || *group != sample.group) builder.begin_group(sample.group);
    group = &sample.group;
    builder.add(sample.name, sample.label);
  }
  return builder.finish(catalog);
}

TEST_CASE("an index gives back what was listed, in any encoding") {
  const std::vector<Sample> samples = {{"cat/", "1.jpg", 0},
                                       {"cat/", "", 0},
                                       {"caf\xe9/", "\xff\n.png", 1},
                                       {"", std::string(5000, 'x'), -1}};
  const Catalog catalog{{{"image"}, {"box", Column::Kind::tensor, DType::int64, Shape::of({2, 4})}},
                        {"cat", "caf\xe9"},
                        "/d\xe9j\xe0/",
                        {"\xfe is empty"}};
  const auto bytes = index_of(samples, catalog);
  const Index index(bytes);
  REQUIRE(index.size() == 4);
  for (std::int64_t i = 0; i < 4; ++i) {
    const Sample& sample = samples[to_size(i)];
    CHECK(index.key(i) == sample.group + sample.name);
    CHECK(index.location(i) == catalog.root + sample.group + sample.name);
    CHECK(index.label(i) == sample.label);
  }
  CHECK(index.catalog().classes == catalog.classes);
  CHECK(index.catalog().notes == catalog.notes);
  const Column& box = index.catalog().schema.at(1);
  CHECK(box.name == "box");
  CHECK(box.kind == Column::Kind::tensor);
  CHECK(box.dtype == DType::int64);
  CHECK(box.shape == Shape::of({2, 4}));
}

TEST_CASE("the fingerprint follows keys, labels and order, but not the root") {
  const auto fingerprint = [](const Sample& first, const Sample& second, const char* root) {
    return Index(index_of({first, second}, {{}, {}, root, {}})).fingerprint();
  };
  const Sample cat{"cat/", "1.jpg", 0};
  const Sample dog{"dog/", "2.jpg", 1};

  // Saved states hold it, so it must not change between releases either.
  CHECK(fingerprint(cat, dog, "/here/") == 0x21f7a779024a5216);
  CHECK(fingerprint(cat, dog, "/here/") == fingerprint(cat, dog, "/moved/"));
  const std::set all = {fingerprint(cat, dog, ""), fingerprint(dog, cat, ""),
                        fingerprint(cat, {"fox/", "2.jpg", 1}, ""),
                        fingerprint(cat, {"dog/", "3.jpg", 1}, ""),
                        fingerprint(cat, {"dog/", "2.jpg", 2}, "")};
  CHECK(all.size() == 5);
}

TEST_CASE("numbered samples have keys, and take no room") {
  IndexBuilder builder;
  for (const auto& [group, count] :
       {std::pair{"a, row ", 3'000'000'000}, {"b", 0}, {"c, row ", 2}}) {
    builder.begin_group(group);
    builder.add_numbered(to_size(count));
  }
  const auto bytes = builder.finish({});
  CHECK(bytes.size() < 300);
  const Index index(bytes);
  CHECK(index.size() == 3'000'000'002);
  CHECK(index.key(2'999'999'999) == "a, row 2999999999");
  CHECK(index.key(3'000'000'000) == "c, row 0");
  CHECK(index.labels().empty());
  CHECK(index.label(7) == Index::kNoLabel);
}

TEST_CASE("an index holds labels, values, lengths and the source's own tables") {
  IndexBuilder builder;
  builder.begin_group("line ");
  builder.add_numbered(2);
  builder.set_numbers({2, 5});
  builder.set_labels({Index::kNoLabel, 4});
  builder.set_values(0, {0.5, 7});
  builder.set_lengths(1, {3, 9});
  builder.set_table(2, std::string("abc"));
  const auto tensor = [](Shape shape) { return Column{"", Column::Kind::tensor, {}, shape}; };
  const Shape varying = Shape::of({Column::kVaries});
  const auto bytes = builder.finish(
      {{tensor({}), tensor(varying), tensor(varying), tensor(Shape::of({6, 2}))}, {}, {}, {}});
  const Index index(bytes);
  CHECK(index.key(1) == "line 5");
  CHECK(index.label(1) == 4);
  CHECK(index.values(0)[1] == 7);
  CHECK(index.values(1).empty());
  CHECK((!index.has_lengths(0) && index.has_lengths(1) && !index.has_lengths(2)));
  CHECK(index.length(1, 1) == 9);
  CHECK(index.length(1, 3) == 6);
  CHECK(text_of(index.table<std::uint8_t>(2)) == "abc");
  CHECK(index.table<std::uint8_t>(3).empty());
}

TEST_CASE("a column is found by its exact name first, and then in another spelling") {
  const Schema schema = {{"Label"}, {"label"}, {"File Name"}, {"png"}, {""}};
  CHECK(columns_named(schema, "label;jpg;file_name;PNG;LABEL;_") ==
        std::vector<std::size_t>{1, 2, 3, 0});
}

TEST_CASE("an index that is cut short anywhere is refused") {
  const auto bytes = index_of({{"cat/", "1.jpg", 0}}, {{{"image"}}, {"cat"}, "/", {}});
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    CHECK_THROWS_AS(Index(Bytes(bytes.data(), size)), WorkerError);
  }
}

}  // namespace
}  // namespace stoker
