#include "workers/pool/placer.hpp"

#include <algorithm>
#include <array>
#include <random>

#include "tests/support/catch.hpp"

namespace {

using namespace stoker;

Task task_of_rows(std::uint64_t batch_id, std::int64_t first, std::size_t rows) {
  Task task{.batch_id = batch_id, .rows = std::vector<TaskRow>(rows)};
  for (TaskRow& row : task.rows) row.index = first++;
  return task;
}

/// Plays the pool and its workers at random, and keeps a plain account of every row.
class Model {
 public:
  explicit Model(unsigned seed) : random_(seed), workers_(1 + (seed % 4)), placer_(size(), {}) {}

  void step() {
    const std::size_t roll = below(100);
    if (roll < 3) {
      add();
    } else if (roll < 4) {
      first_batch_id_ += below(3);
      placer_.cancel_before(first_batch_id_);
    } else {
      act(static_cast<int>(below(workers_.size())), /*dies=*/roll < 16);
    }
    place();
  }

  /// Lets the workers finish, with no deaths but those that deadly rows bring.
  void finish() {
    for (int turn = 0; turn < 100'000 && !idle(); ++turn) {
      act(turn % size(), /*dies=*/false);
      place();
    }
    REQUIRE(idle());
    for (const Row& row : rows_) REQUIRE((row.settled || row.batch_id < first_batch_id_));
  }

  [[nodiscard]] int lost() const { return lost_; }

 private:
  struct Row {
    std::uint64_t batch_id = 0;
    bool deadly = false;
    bool settled = false;
    int fresh_deaths = 0;  ///< In a row.
  };

  struct Worker {
    bool open = false;
    bool fresh = true;
    std::deque<Task> tasks;
    std::size_t reported = 0;
  };

  [[nodiscard]] int size() const { return static_cast<int>(workers_.size()); }
  std::size_t below(std::size_t limit) { return random_() % limit; }
  Row& row_of(const Task& task, std::size_t at) { return rows_[to_size(task.rows[at].index)]; }

  [[nodiscard]] bool idle() const {
    return std::ranges::all_of(workers_, [](auto& one) { return one.open && one.tasks.empty(); });
  }

  void add() {
    const Task task = task_of_rows(first_batch_id_ + below(6), std::ssize(rows_), 1 + below(40));
    for (std::size_t i = 0; i < task.rows.size(); ++i)
      rows_.push_back({task.batch_id, below(50) == 0});
    placer_.add(task);
  }

  void place() {
    while (const auto placed = placer_.next()) {
      Worker& worker = workers_[to_size(placed->worker)];
      REQUIRE((worker.open && worker.tasks.size() < 2));
      REQUIRE((!placed->task->rows.empty() && placed->task->batch_id >= first_batch_id_));
      worker.tasks.push_back(*placed->task);
    }
  }

  void act(int number, bool dies) {
    Worker& worker = workers_[to_size(number)];
    if (!worker.open && !dies) {
      worker.open = true;
      placer_.open(number);
    } else if (!worker.tasks.empty()) {
      work(number, dies);
    } else if (dies) {
      die(number, std::nullopt);
    }
  }

  void work(int number, bool dies) {
    Worker& worker = workers_[to_size(number)];
    const Task& task = worker.tasks.front();
    const std::size_t end = worker.reported + 1 + below(task.rows.size() - worker.reported);
    for (std::size_t at = worker.reported; at < end; ++at) {
      if (row_of(task, at).deadly) {
        die(number, at);
        return;
      }
    }
    if (dies) {
      die(number, below(2) == 0 ? std::optional(end - 1) : std::nullopt);
      return;
    }
    SlotSummary slot{task.id, static_cast<std::uint32_t>(end), 0, 0, {}};
    slot.effort.decode_seconds = 1e-4 * static_cast<double>(below(100));
    REQUIRE(placer_.progress(number, slot));
    for (; worker.reported < end; ++worker.reported) {
      REQUIRE_FALSE(std::exchange(row_of(task, worker.reported).settled, true));
    }
    worker.fresh = false;
    if (end < task.rows.size()) return;
    worker.tasks.pop_front();
    worker.reported = 0;
  }

  void die(int number, std::optional<std::size_t> at) {
    const Worker worker = std::exchange(workers_[to_size(number)], {});
    if (!at) {
      REQUIRE_FALSE(placer_.close(number, std::nullopt));
      return;
    }
    const Task& task = worker.tasks.front();
    Row& row = row_of(task, *at);
    row.fresh_deaths = worker.fresh && *at == 0 ? row.fresh_deaths + 1 : 0;
    const auto lost = placer_.close(number, WorkingOn{task.id, static_cast<std::uint32_t>(*at)});
    REQUIRE(lost.has_value() == (row.fresh_deaths == 3 && row.batch_id >= first_batch_id_));
    if (!lost) return;
    REQUIRE((lost->batch_id == row.batch_id && lost->row.index == task.rows[*at].index));
    REQUIRE_FALSE(std::exchange(row.settled, true));
    ++lost_;
  }

  std::mt19937 random_;
  std::vector<Worker> workers_;
  Placer placer_;
  std::vector<Row> rows_;
  std::uint64_t first_batch_id_ = 0;
  int lost_ = 0;
};

}  // namespace

TEST_CASE("every row is done once, or lost after three fresh workers have died on it") {
  int lost = 0;
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    Model model(seed);
    for (int step = 0; step < 1000; ++step) model.step();
    model.finish();
    lost += model.lost();
  }
  CHECK(lost > 100);
}

TEST_CASE("hangs are blamed on storage within four timeouts, but not for a single sample") {
  const int workers = GENERATE(1, 2, 7);
  const std::size_t rows = GENERATE(1U, 3U, 256U);
  const bool all_hang = GENERATE(false, true);
  CAPTURE(workers, rows, all_hang);
  Placer placer(workers, {});
  for (std::uint64_t batch_id = 0; batch_id < 20; ++batch_id) {
    placer.add(task_of_rows(batch_id, static_cast<std::int64_t>(batch_id * rows), rows));
  }
  const auto hangs = [&](const TaskRow& row) { return all_hang || row.index == 19; };
  std::vector<std::deque<Task>> held(to_size(workers));
  const auto place = [&] {
    while (const auto placed = placer.next())
      held[to_size(placed->worker)].push_back(*placed->task);
  };
  const auto finish_first = [&](int worker) {
    const Task& task = held[to_size(worker)].front();
    const auto done = static_cast<std::uint32_t>(task.rows.size());
    REQUIRE(placer.progress(worker, {task.id, done, done}));
    held[to_size(worker)].pop_front();
    place();
  };
  for (int worker = 0; worker < workers; ++worker) placer.open(worker);
  place();
  // Storage dies in mid-run, when no worker is fresh.
  for (int worker = 0; all_hang && worker < workers; ++worker) finish_first(worker);

  int lost = 0;
  for (int timeout = 0; timeout < 4; ++timeout) {
    for (int worker = 0; worker < workers; ++worker) {
      std::deque<Task>& tasks = held[to_size(worker)];
      while (!tasks.empty() && std::ranges::none_of(tasks.front().rows, hangs))
        finish_first(worker);
      if (tasks.empty()) continue;
      const Task& task = tasks.front();
      const auto at = std::ranges::find_if(task.rows, hangs) - task.rows.begin();
      const WorkingOn stuck{task.id, static_cast<std::uint32_t>(at)};
      lost += placer.close(worker, stuck, /*hung=*/true) ? 1 : 0;
      tasks.clear();
      placer.open(worker);
      place();
    }
  }
  CHECK(lost > 0);
  CHECK(placer.is_stalled() == all_hang);
}

TEST_CASE("all workers share the earliest batch") {
  Placer placer(4, {});
  for (int worker = 0; worker < 4; ++worker) placer.open(worker);
  placer.add(task_of_rows(1, 100, 16));
  placer.add(task_of_rows(0, 0, 16));
  std::array<std::size_t, 4> rows{};
  for (int slice = 0; slice < 4; ++slice) {
    const auto placed = placer.next().value();
    CHECK(placed.task->batch_id == 0);
    rows.at(to_size(placed.worker)) += placed.task->rows.size();
  }
  CHECK(rows == std::array<std::size_t, 4>{4, 4, 4, 4});
}

TEST_CASE("slices follow the cost of a row, within what a message can hold") {
  const auto slice_after = [](double seconds_each) {
    Placer placer(1, {});
    placer.open(0);
    placer.add(task_of_rows(0, 0, 5000));
    const Task first = *placer.next().value().task;
    SlotSummary slot{first.id, static_cast<std::uint32_t>(first.rows.size()), 0, 0, {}};
    slot.effort.decode_seconds = seconds_each * slot.rows_done;
    REQUIRE(placer.progress(0, slot));
    return placer.next().value().task->rows.size();
  };
  CHECK(slice_after(1) == 1);
  CHECK(slice_after(1e-3) >= 8);
  CHECK(slice_after(1e-3) <= 32);
  CHECK(slice_after(0) == kMaxTaskRows);
}

TEST_CASE("only as many workers as the limits allow take part in packing") {
  using Slices = std::vector<std::pair<int, Handoff>>;
  const auto first_slices = [](DecodePolicy::Limits limits, Handoff handoff, double slack) {
    Placer placer(3, limits);
    for (int worker = 0; worker < 3; ++worker) placer.open(worker);
    placer.set_slack(slack);
    Task task = task_of_rows(0, 0, 100);
    task.handoff = handoff;
    placer.add(task);
    Slices slices;
    while (const auto placed = placer.next())
      slices.emplace_back(placed->worker, placed->task->handoff);
    slices.resize(slices.size() / 2);  // Each has one to do and one to follow.
    return slices;
  };
  const Slices packing{{0, Handoff::packed}, {1, Handoff::packed}};
  CHECK(first_slices({.urgent = 2, .spare = 1}, Handoff::packed, 0) == packing);
  CHECK(first_slices({.urgent = 2, .spare = 0}, Handoff::packed, 1) ==
        Slices{{0, Handoff::packed}});
  CHECK(first_slices({.urgent = 2, .spare = 1}, Handoff::packed, 1) ==
        Slices{{0, Handoff::packed_if_cheap}});
  CHECK(first_slices({.urgent = 2, .spare = 0}, Handoff::decoded, 1).size() == 3);
}

TEST_CASE("another worker stands in for one that died while packing") {
  Placer placer(2, {.spare = 1});
  placer.open(0);
  placer.open(1);
  placer.set_slack(1);
  Task task = task_of_rows(0, 0, 100);
  task.handoff = Handoff::packed;
  placer.add(task);
  CHECK(placer.next().value().worker == 0);
  placer.close(0, std::nullopt);
  CHECK(placer.next().value().worker == 1);
}

TEST_CASE("workers decode as far as the slack allows") {
  Placer placer(1, {});
  placer.open(0);
  Task task = task_of_rows(0, 0, 200'000);
  task.handoff = Handoff::packed;
  placer.add(task);
  // Decoding a row takes 1 ms, and packing it a twentieth of that.
  const auto slice_with = [&](double slack, double stall = 0) {
    placer.set_slack(slack);
    const Task slice = *placer.next().value().task;
    SlotSummary slot{slice.id, static_cast<std::uint32_t>(slice.rows.size()), 0, 0, {}};
    slot.effort.decode_seconds = slot.rows_done * (slice.handoff == Handoff::packed ? 50e-6 : 1e-3);
    slot.effort.read_seconds = stall;
    REQUIRE(placer.progress(0, slot));
    return std::pair(slice.handoff, slice.rows.size());
  };
  CHECK(slice_with(0).first == Handoff::packed);
  CHECK(slice_with(1).first == Handoff::packed_if_cheap);
  CHECK(slice_with(1).second > 10);
  CHECK(slice_with(0.018) == std::pair(Handoff::packed_if_cheap, std::size_t{4}));
  CHECK(slice_with(0.002).first == Handoff::packed);
  CHECK(slice_with(0).second > 100);

  // One stall is forgotten.
  slice_with(0.3, 30);
  int slices = 0;
  while (slices < 300 && slice_with(0.3).first == Handoff::packed) ++slices;
  CHECK(slices > 0);
  CHECK(slices < 300);
}

TEST_CASE("progress that a worker cannot have made is refused") {
  Placer placer(1, {});
  placer.open(0);
  CHECK_FALSE(placer.progress(0, {}));
  placer.add(task_of_rows(0, 0, 4));
  const std::uint32_t id = placer.next().value().task->id;
  CHECK_FALSE(placer.progress(0, {id + 1, 1, 0, 0, {}}));
  CHECK_FALSE(placer.progress(0, {id, 5, 0, 0, {}}));
  CHECK(placer.progress(0, {id, 2, 0, 0, {}}));
  CHECK_FALSE(placer.progress(0, {id, 1, 0, 0, {}}));
}
