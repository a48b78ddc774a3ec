#include "core/index.hpp"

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
  CHECK(index.catalog().warnings == catalog.warnings);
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

TEST_CASE("an index that is cut short anywhere is refused") {
  const auto bytes = index_of({{"cat/", "1.jpg", 0}}, {{{"image"}}, {"cat"}, "/", {}});
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    CHECK_THROWS_AS(Index(Bytes(bytes.data(), size)), WorkerError);
  }
}

}  // namespace
}  // namespace stoker
