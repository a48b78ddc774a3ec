#include "pipeline/spec/pipeline_spec.hpp"
#include "stoker/errors.hpp"
#include "tests/support/catch.hpp"

namespace stoker {
namespace {

struct Shifted {
  std::int64_t by = 0;

  static constexpr std::string_view name = "shifted";
  void describe(Arguments& argument) { argument("by", by); }
};

TEST_CASE("sources around sources are the same in C++ and in a file, with absolute paths") {
  const Filter inner{ImageFolder{"train"}, Shifted{1}, {"label"}};
  const Pipeline built = Pipeline(Map{inner, Shifted{2}}).field("label");
  CHECK(built == Pipeline::from_json(R"({"fields": {"label": {}}, "source":
      {"type": "map", "function": {"type": "shifted", "by": 2}, "source":
        {"type": "filter", "function": {"type": "shifted", "by": 1}, "columns": ["label"],
         "source": {"type": "image_folder", "path": "train"}}}})"));
  CHECK(Pipeline::from_json(built.to_json(), "/elsewhere") == built);

  const SourceSpec filter = inner_sources(spec_of(built).source).at(0);
  const SourceSpec folder = inner_sources(filter).at(0);
  CHECK(std::get<ImageFolder>(folder).path == std::filesystem::current_path() / "train");
  CHECK(has_own_code(filter));
  CHECK_FALSE(has_own_code(folder));
  CHECK_THROWS_AS(Pipeline(Map{inner}), PipelineError);
}

}  // namespace
}  // namespace stoker
