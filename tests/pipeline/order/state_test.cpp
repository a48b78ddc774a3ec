#include "stoker/state.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <future>

#include "base/system/descriptor.hpp"
#include "stoker/errors.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch.hpp"

namespace stoker {
namespace {

namespace fs = std::filesystem;

const State kState{3, 17, -5, 18'446'744'073'709'551'615U, true, 1'281'167, "00c0ffee00c0ffee"};

// Checkpoints hold this form, so every later release must read it.
const std::string kVersion2 =
    R"({"version":2,"epoch":3,"step":17,"position":-5,"seed":18446744073709551615,)"
    R"("shuffle":true,"samples":1281167,"fingerprint":"00c0ffee00c0ffee"})";

std::ptrdiff_t files_in(const fs::path& folder) {
  return std::distance(fs::directory_iterator(folder), fs::directory_iterator());
}

TEST_CASE("a state of version 1 is read as one whose content is not known") {
  std::string text = kVersion2;
  text.replace(text.find(":2,"), 3, ":1,");
  CHECK(State::from_json(text) == kState);
  CHECK(kState.content.empty());
}

TEST_CASE("a state is one line of version 2") {
  CHECK(kState.to_json() == kVersion2);
  CHECK(State::from_json(kVersion2) == kState);
  CHECK(State::from_json(State().to_json()) == State());
}

TEST_CASE("what is not a state is refused") {
  const auto refusal = [](const std::string& part, const std::string& replacement) {
    std::string text = kVersion2;
    text.replace(text.find(part), part.size(), replacement);
    return test::message_of<PipelineError>([&] { return State::from_json(text); });
  };
  CHECK_THAT(refusal(kVersion2, "[1]"), ContainsSubstring("not a loader state"));
  CHECK_THAT(refusal(R"("epoch")", R"("source")"), ContainsSubstring("not a loader state"));
  CHECK_THAT(refusal("}", ""), ContainsSubstring("not valid JSON"));
  CHECK_THAT(refusal(":2,", ":3,"), ContainsSubstring("version 2, and this one has 3"));
  CHECK(refusal(R"("step":17,)", "") == R"(the key "step" is missing)");
  CHECK(refusal("-5", "null") == "position: expected a whole number, found null");
  CHECK_THAT(refusal("}", R"(,"rank":1})"), ContainsSubstring(R"(unknown key "rank")"));
}

TEST_CASE("a reader never sees half a state, while two ranks save to one file") {
  const test::ScratchFolder scratch;
  const fs::path file = scratch.path() / "state.json";
  const auto save = [&](const State& state) {
    for (int i = 0; i < 25; ++i) state.save(file);
  };
  kState.save(file);
  auto first = std::async(std::launch::async, save, State());
  auto second = std::async(std::launch::async, save, kState);
  bool whole = true;
  while (first.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
    const State seen = State::from_file(file);
    whole = whole && (seen == kState || seen == State());
  }
  first.get();
  second.get();
  CHECK(whole);
  CHECK(files_in(scratch.path()) == 1);
}

TEST_CASE("saving never writes into the old file, and keeps a link a link") {
  const test::ScratchFolder scratch;
  fs::create_hard_link(scratch.write("real.json", "old"), scratch.path() / "old.json");
  fs::create_symlink("real.json", scratch.path() / "latest.json");
  kState.save(scratch.path() / "latest.json");
  CHECK(fs::is_symlink(scratch.path() / "latest.json"));
  CHECK(scratch.read("real.json") == kVersion2 + "\n");
  CHECK(scratch.read("old.json") == "old");
}

TEST_CASE("saving to a pipe writes into it") {
  const test::ScratchFolder scratch;
  const fs::path pipe = scratch.path() / "pipe";
  REQUIRE(mkfifo(pipe.c_str(), 0600) == 0);
  const Descriptor reader(open(pipe.c_str(), O_RDONLY | O_NONBLOCK));
  kState.save(pipe);
  std::array<char, 512> text{};
  REQUIRE(read(reader.get(), text.data(), text.size() - 1) > 0);
  CHECK(text.data() == kVersion2 + "\n");
}

TEST_CASE("a save that fails names the file and leaves nothing behind") {
  const test::ScratchFolder scratch;
  fs::create_directory(scratch.path() / "folder");
  for (const fs::path& file : {scratch.path() / "absent/state.json", scratch.path() / "folder"}) {
    CHECK_THAT(test::message_of<Error>([&] { kState.save(file); }),
               ContainsSubstring("cannot write " + file.string() + ": "));
    CHECK_THAT(test::message_of<PipelineError>([&] { return State::from_file(file); }),
               ContainsSubstring(file.string() + ": "));
  }
  CHECK(files_in(scratch.path()) == 1);
}

}  // namespace
}  // namespace stoker
