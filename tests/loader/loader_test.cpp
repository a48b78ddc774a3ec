#include <sys/timerfd.h>

#include <algorithm>
#include <csignal>
#include <numeric>
#include <optional>
#include <ranges>
#include <thread>

#include "tests/loader/recovery/processes.hpp"
#include "tests/loader/samples.hpp"
#include "tests/support/catch.hpp"
#include "workers/pool/program.hpp"

namespace test {
namespace {

static_assert(std::ranges::input_range<st::Epoch>);
static_assert(!std::copy_constructible<st::Batch> && std::movable<st::Batch>);

st::Options on_cpu(int workers = 2) { return {.workers = workers, .device = "cpu"}; }

using Numbers = std::vector<std::int64_t>;

/// Whether a thread that runs this process's only event loop is asleep and will stay so. Asio sets
/// its timerfd to the earliest of the loop's timers, or five minutes ahead if there is none.
bool is_idle(pid_t thread) {
  const auto sleep_number = [&] {
    return state_of(thread) == 'S' ? status_of(thread, "voluntary_ctxt_switches") : "";
  };
  const std::string before = sleep_number();
  const bool no_timer = std::ranges::any_of(numbers_in("/proc/self/fd"), [](int fd) {
    itimerspec left{};
    return ::timerfd_gettime(fd, &left) == 0 && left.it_value.tv_sec > 60;
  });
  return no_timer && !before.empty() && sleep_number() == before;
}

TEST_CASE("a batch describes its tensors") {
  const Samples samples(7);
  const auto image = [](const char* name, st::Layout layout) {
    return st::Field{
        name, "image", {st::DecodeImage{}, st::Resize{{4, 5}}, st::Normalize{.layout = layout}}};
  };
  st::Loader loader(samples.source()
                        .field(image("nchw", st::Layout::nchw))
                        .field(image("nhwc", st::Layout::nhwc))
                        .field(image("last", st::Layout::channels_last))
                        .field("label")
                        .field("image")
                        .batch(8, st::LastBatch::pad),
                    on_cpu());
  CHECK(loader.samples() == 7);
  CHECK(loader.classes() == std::vector<std::string>{"class0", "class1", "class2"});
  CHECK(loader.key(3) == "class1/1001.jpg");
  CHECK_THROWS_AS(loader.key(7), st::Error);

  auto epoch = loader.epoch(0);
  const st::Batch& batch = *epoch.begin();
  CHECK(batch["nchw"].shape() == Numbers{8, 3, 4, 5});
  CHECK(batch["nchw"].strides() == Numbers{60, 20, 5, 1});
  CHECK(batch["nhwc"].shape() == Numbers{8, 4, 5, 3});
  CHECK(batch["last"].shape() == Numbers{8, 3, 4, 5});
  CHECK(batch["last"].strides() == Numbers{60, 1, 15, 3});
  CHECK(batch.to_host("last") == batch.to_host("nchw"));
  CHECK(reinterpret_cast<std::uintptr_t>(batch["last"].data()) % 256 == 0);
  const auto* const labels = batch["label"].data<std::int64_t>();
  CHECK(Numbers(labels, labels + 8) == Numbers{0, 0, 0, 1, 1, 2, 2, -100});
  CHECK(batch.valid() == 7);
  CHECK(batch.bytes("image")[3] == samples.read("class1/1001.jpg"));
  CHECK(batch.bytes("image")[7].empty());
  CHECK_THROWS_WITH(batch["label"].data<float>(), ContainsSubstring("int64"));
  CHECK_THROWS_WITH(batch["image"], ContainsSubstring("no decoder"));
  CHECK_THROWS_WITH(batch["lable"], ContainsSubstring("\"label\""));
}

TEST_CASE("epochs may be left early, repeated and taken in any order") {
  const Samples samples(23);
  const st::Pipeline pipeline = samples.recipe().batch(4);
  const std::vector<Seen> calm = load_on_cpu(pipeline, 4);
  st::Loader loader(pipeline, on_cpu(GENERATE(0, 3)));
  for (const auto& [epoch, steps] : {std::pair{2, 3}, {2, 6}, {0, 1}, {1, 6}, {2, 5}, {3, 6}}) {
    int step = 0;
    for (const st::Batch& batch : loader.epoch(epoch)) {
      REQUIRE(look_at(batch) == calm[static_cast<std::size_t>((6 * epoch) + step)]);
      REQUIRE(batch.step() == step);
      if (++step == steps) break;
    }
    CHECK(step == steps);
  }
}

TEST_CASE("a state resumes at every step, in every last_batch mode") {
  const Samples samples(10);
  const auto last = GENERATE(st::LastBatch::keep, st::LastBatch::discard, st::LastBatch::rollover,
                             st::LastBatch::pad);
  const st::Pipeline pipeline = samples.recipe(8).batch(4, last);
  st::Loader first(pipeline, on_cpu(1));
  std::vector<Seen> all;
  std::vector<st::State> states = {first.state()};
  for (int epoch = 0; epoch < 3; ++epoch) {
    const std::size_t before = all.size();
    for (const st::Batch& batch : first.epoch(epoch)) {
      all.push_back(look_at(batch));
      states.push_back(batch.state());
      REQUIRE(first.state() == batch.state());
    }
    CHECK(first.steps(epoch) == static_cast<std::int64_t>(all.size() - before));
    CHECK(first.state().epoch == epoch + 1);
  }
  st::Loader second(pipeline, on_cpu(3));
  for (std::size_t done = all.size(); done-- > 0;) {
    const st::State state = st::State::from_json(states[done].to_json());
    second.load_state(state);
    CHECK_THROWS_WITH(second.epoch(state.epoch + 1), ContainsSubstring("must come before"));
    const std::vector<Seen> rest(all.begin() + static_cast<std::ptrdiff_t>(done), all.end());
    REQUIRE(load(second, static_cast<int>(state.epoch), 3) == rest);
  }
}

TEST_CASE("holding every batch throws, and dropping one lets the loop go on") {
  const Samples samples(9);
  const st::Pipeline pipeline = samples.recipe();
  const std::vector<Seen> calm = load_on_cpu(pipeline);
  std::optional<st::Loader> loader(std::in_place, pipeline,
                                   st::Options{.workers = 1, .device = "cpu", .prefetch = 2});
  std::vector<st::Batch> held;
  auto epoch = loader->epoch(0);
  const auto hoard = [&] {
    for (st::Batch& batch : epoch) held.push_back(std::move(batch));
  };
  CHECK_THROWS_WITH(hoard(), ContainsSubstring("all 3 batches") && ContainsSubstring("prefetch"));
  REQUIRE(held.size() == 3);
  std::thread([batch = std::move(held[0])] {}).join();
  CHECK(look_at(*epoch.begin()) == calm[3]);

  loader.reset();
  CHECK(look_at(held[1]) == calm[1]);
  CHECK(look_at(held[2]) == calm[2]);
  CHECK_THROWS_WITH(held[0].index(), ContainsSubstring("moved from"));
  CHECK_THROWS_WITH(epoch.begin(), ContainsSubstring("destroyed"));
}

TEST_CASE("a later epoch ends the range before it") {
  const Samples samples(3);
  st::Loader loader(samples.recipe(), on_cpu());
  auto first = loader.epoch(0);
  auto second = loader.epoch(0);
  CHECK_THROWS_WITH(first.begin(), ContainsSubstring("two loaders"));
  CHECK(second.begin()->step() == 0);
}

TEST_CASE("a bad sample is thrown in place of its batch, and the rest still come") {
  const Samples samples(12);
  samples.write("class1/1004.jpg", "<html>");
  st::Loader loader(samples.recipe().shuffle(false).batch(2), on_cpu(3));
  Numbers steps;
  auto epoch = loader.epoch(0);
  const auto go_on = [&] {
    for (const st::Batch& batch : epoch) steps.push_back(batch.step());
  };
  CHECK_THAT(message_of<st::SampleError>(go_on), ContainsSubstring("class1/1004.jpg"));
  CHECK(steps == Numbers{0, 1});
  CHECK(loader.state().step == 2);
  go_on();
  CHECK(steps == Numbers{0, 1, 3, 4, 5});
}

TEST_CASE("a rank with only a padding row gets it in the size of the data") {
  const Samples samples(2, 20, /*same_size=*/true);
  st::Options options = on_cpu();
  options.shard = {2, 3};
  st::Loader loader(samples.source().field("image", st::DecodeImage{}), options);
  const Seen padding{{-1}, {std::vector<std::byte>(std::size_t{20} * 20 * 3)}};
  CHECK(load(loader) == std::vector{padding});
}

TEST_CASE("a small ring changes no byte") {
  const Samples samples(7);
  for (const auto& [name, pipeline] : every_path(samples)) {
    INFO(name);
    st::Loader loader(pipeline, {.workers = 2, .device = "cpu", .memory = 2 << 20});
    CHECK(load(loader) == load_on_cpu(pipeline));
  }
}

TEST_CASE("an interrupted wait loses nothing") {
  const Samples samples(4);
  const st::Pipeline pipeline = samples.recipe().batch(4);
  // The worker program leaves word of its process, so that it can be stopped.
  const ScratchFolder folder;
  const auto script =
      folder.write("worker", "#!/bin/sh\necho $$ > \"$0.pid\"\nexec '" +
                                 st::find_worker_program({}).string() + "' \"$@\"\n");
  std::filesystem::permissions(script, std::filesystem::perms::owner_all);
  bool stop = false;
  st::Loader loader(
      pipeline,
      {.workers = 1, .device = "cpu", .prefetch = 0, .worker_program = script, .interrupt = [&] {
         return stop;
       }});
  const pid_t worker = std::stoi(folder.read("worker.pid"));
  ::kill(worker, SIGSTOP);
  auto epoch = loader.epoch(1);
  stop = true;
  CHECK_THROWS_AS(epoch.begin(), st::Interrupted);
  stop = false;
  ::kill(worker, SIGCONT);
  CHECK(look_at(*epoch.begin()) == load_on_cpu(pipeline, 2)[1]);
}

TEST_CASE("prefetch runs across the end of an epoch, and then the loader is idle") {
  const Samples samples(4);
  st::Loader loader(samples.recipe().batch(4), {.workers = 2, .device = "cpu", .prefetch = 3});
  const std::int64_t four_epochs = std::int64_t{4} * 4 * ((24 * 24 * 3 * 2) + 8);
  wait_until("four epochs are loaded", [&] { return loader.stats().copied_bytes >= four_epochs; });
  const pid_t thread = thread_named("stoker-loader");
  wait_until("the loader's thread sleeps with no timer set", [&] { return is_idle(thread); });
  CHECK(loader.stats().copied_bytes == four_epochs);
}

}  // namespace
}  // namespace test
