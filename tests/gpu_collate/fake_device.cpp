#include "tests/gpu_collate/fake_device.hpp"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <stdexcept>

#include "gpu_collate/collate/mix_column.hpp"
#include "gpu_collate/collate/move.hpp"
#include "gpu_collate/jpeg/stages.hpp"
#include "gpu_collate/png/stages.hpp"
#include "pipeline/pixels/effects/effect_runner.hpp"
#include "pipeline/plan/geometry.hpp"
#include "tests/gpu_collate/host_team.hpp"

namespace test {
namespace {

namespace gpu = stoker::gpu;

constexpr int kPoison = 0xa5;

/// Poisoning all of a large block would only slow the tests.
constexpr std::size_t kPoisonedBytes = std::size_t{3} << 20;

/// Pixel (x, y) of a pass, straight from its tables.
int resample(const gpu::ImageItem& item, int x, int y, int c) {
  const int width = item.pass.x.out;
  const int height = item.pass.y.out;
  const int across = item.table_x[width + x];
  const int down = item.table_y[height + y];
  if (across == 0 || down == 0) return static_cast<int>(item.pass.fill >> (8 * c) & 0xffU);
  int sum = stoker::kSumStart;
  for (int j = 0; j < down; ++j) {
    int row_sum = stoker::kSumStart;
    for (int i = 0; i < across; ++i) {
      const std::uint8_t* const pixel = item.in.at(item.in.rect.x.begin + item.table_x[x] + i,
                                                   item.in.rect.y.begin + item.table_y[y] + j);
      row_sum += pixel[c] * item.table_x[((2 + i) * width) + x];
    }
    sum += stoker::pixel_of_sum(row_sum) * item.table_y[((2 + j) * height) + y];
  }
  return stoker::pixel_of_sum(sum);
}

/// Works from last to first, unlike the CPU's team, so that work that depends on its order differs.
struct BackwardTeam {
  template <class Work>
  void each(int count, const Work& work) const {
    while (count-- > 0) work(count);
  }
  template <class Work>
  void each(stoker::Rect rect, const Work& work) const {
    const int width = rect.x.size();
    each(width * rect.y.size(),
         [&](int i) { work(rect.x.begin + (i % width), rect.y.begin + (i / width)); });
  }
  static void tally(int& counter) { ++counter; }
};

template <int Channels>
void apply_effects_backwards(const gpu::EffectWork& work, const stoker::EffectJob& item,
                             std::uint8_t* canvas) {  // NOLINT(readability-non-const-parameter)
  stoker::EffectScratch scratch;
  std::memset(&scratch, kPoison, sizeof scratch);
  stoker::EffectRunner<Channels, BackwardTeam>({}, scratch, item, canvas, work.format, work.lookup)
      .run();
}

}  // namespace

using Lock = std::scoped_lock<std::mutex>;

FakeDevice::Owned<std::uint8_t> FakeDevice::allocate(std::size_t bytes) {
  const Lock lock(mutex_);
  auto* const memory = new std::uint8_t[bytes];
  std::memset(memory, kPoison, std::min(bytes, kPoisonedBytes));
  memory_[memory] = bytes;
  ++allocations_;
  return {memory, [this, bytes](std::uint8_t* owned) {
            const Lock inner(mutex_);
            std::memset(owned, kPoison, std::min(bytes, kPoisonedBytes));
            memory_.erase(owned);
            delete[] owned;
          }};
}

FakeDevice::Owned<std::uint8_t> FakeDevice::pin(stoker::MutableBytes memory) {
  const Lock lock(mutex_);
  if (!settings_.pins) return nullptr;
  memory_[memory.data()] = memory.size();
  ++allocations_;
  return {memory.data(), [this](const std::uint8_t* owned) {
            const Lock inner(mutex_);
            memory_.erase(owned);
          }};
}

FakeDevice::Owned<CUstream_st> FakeDevice::make_stream() {
  const Lock lock(mutex_);
  priority_.push_back(&queues_.emplace_back());
  return {reinterpret_cast<Stream>(&queues_.back()), [](Stream) {}};
}

FakeDevice::Owned<CUevent_st> FakeDevice::make_event(bool /*timed*/) {
  const Lock lock(mutex_);
  return {
      reinterpret_cast<Event>(&events_.emplace_back(std::make_shared<std::optional<double>>(0))),
      [](Event) {}};
}

bool FakeDevice::accessible(const void* at, std::size_t bytes) {
  const auto* const begin = static_cast<const std::uint8_t*>(at);
  auto block = memory_.upper_bound(begin);
  if (block != memory_.begin()) {
    --block;
    const auto offset =
        reinterpret_cast<std::uintptr_t>(begin) - reinterpret_cast<std::uintptr_t>(block->first);
    if (offset <= block->second && bytes <= block->second - offset) return true;
  }
  ++faults_;
  return false;
}

bool FakeDevice::step(Queue& queue) {
  if (queue.paused || queue.operations.empty()) return false;
  const Operation& next = queue.operations.front();
  if (next.after && !*next.after) return false;
  if (next.run) next.run();
  queue.operations.pop_front();
  return true;
}

// One stream races ahead for a while, and the others run only when something needs them.
void FakeDevice::enqueue(Stream stream, Operation operation) {
  Queue& queue = *reinterpret_cast<Queue*>(stream);
  if (queue.capturing) ++faults_;
  queue.operations.push_back(std::move(operation));
  if (random_() % 64 == 0) std::ranges::shuffle(priority_, random_);
  while (step(*priority_.front())) {
  }
}

void FakeDevice::run_until(const std::function<bool()>& reached) {
  while (!reached() && std::ranges::any_of(priority_, [](Queue* queue) { return step(*queue); })) {
  }
}

void FakeDevice::copy(void* to, const void* from, std::size_t bytes, Stream stream) {
  const Lock lock(mutex_);
  const int faults = faults_;
  const bool pinned = accessible(to, bytes) && accessible(from, bytes);
  faults_ = faults;
  enqueue(stream, {nullptr, [=, this] {
                     if (pinned && !(accessible(to, bytes) && accessible(from, bytes))) return;
                     std::memcpy(to, from, bytes);
                   }});
}

void FakeDevice::read_later(const void* from, std::vector<std::byte>& to, Stream stream) {
  const Lock lock(mutex_);
  enqueue(stream, {nullptr, [this, from, &to] {
                     if (accessible(from, to.size())) std::memcpy(to.data(), from, to.size());
                   }});
}

void FakeDevice::launch(const gpu::Work& work, Stream stream) {
  const Lock lock(mutex_);
  enqueue(stream, {nullptr, [this, work] {
                     std::visit([this](auto& kind) { run(kind); }, work);
                     now_ += settings_.seconds_per_launch;
                   }});
}

template <class Stages, class Owns>
void FakeDevice::decode(const gpu::DecodeWork& work, const Owns& owns_its_memory) {
  const std::span items(static_cast<const Stages::Item*>(work.items),
                        static_cast<std::size_t>(work.count));
  if (!std::ranges::all_of(items, owns_its_memory)) return;
  Stages::for_each([&]<class Stage>(Stage /*stage*/, int number) {
    const int* end = work.ends + (number * work.count);
    int teams = 0;
    for (const auto& item : items) {
      teams += Stage::count(item);
      if (*end++ != teams) ++faults_;
    }
    if (teams != work.teams[number]) ++faults_;
  });
  for (const auto& item : items) run_stages<Stages>(item);
}

void FakeDevice::run(const gpu::DecodeWork& work) {
  // The pixels are the last of an item's arrays.
  const auto owns_arrays = [&](const auto& item, const void* first) {
    const std::ptrdiff_t before = item.pixels.data - static_cast<const std::uint8_t*>(first);
    return accessible(item.rejected, 4) &&
           accessible(first, static_cast<std::size_t>(before) + item.pixels.bytes());
  };
  switch (work.decoder) {
    case stoker::DeviceDecoder::jpeg:
      decode<gpu::jpeg::SequentialStages>(work, [&](const gpu::jpeg::Item& item) {
        const std::size_t packed =
            stoker::packed_scan_bytes(item.frame.scan_bytes, item.frame.stretches);
        return accessible(item.tables, packed - sizeof item.frame) && owns_arrays(item, item.codes);
      });
      break;
    case stoker::DeviceDecoder::progressive_jpeg:
      decode<gpu::jpeg::ProgressiveStages>(work, [&](const gpu::jpeg::ProgressiveItem& item) {
        return accessible(item.quant,
                          stoker::ProgressiveLayout(item.frame).end - sizeof item.frame) &&
               owns_arrays(item, item.planes[0].samples);
      });
      break;
    case stoker::DeviceDecoder::png:
      decode<gpu::png::AllStages>(work, [&](const gpu::png::Item& item) {
        const std::size_t packed = stoker::packed_png_bytes(item.frame.stream_bytes);
        return accessible(item.colours, packed - sizeof item.frame) && owns_arrays(item, item.runs);
      });
      break;
  }
}

void FakeDevice::run(const gpu::ImageWork& work) {
  const auto element = static_cast<std::size_t>(work.format.element_bytes);
  for (const gpu::ImageItem& item : std::span(work.items, static_cast<std::size_t>(work.count))) {
    const stoker::Pass& pass = item.pass;
    const stoker::Extent size{pass.x.out, pass.y.out};
    if (!accessible(item.out, 1) || !stoker::well_formed(pass) ||
        !accessible(item.in.data, item.in.bytes()) ||
        !accessible(item.table_x, stoker::table_bytes(pass)) ||
        !accessible(
            item.out,
            stoker::ImageView{nullptr, output_of(pass), item.in.channels}.bytes() * element)) {
      continue;
    }
    for (int x = 0; x < size.width; ++x)
      gpu::tabulate(pass.x, pass.filter, pass.border, item.in.rect.x, x, item.table_x);
    for (int y = 0; y < size.height; ++y)
      gpu::tabulate(pass.y, pass.filter, pass.border, item.in.rect.y, y, item.table_y);
    for (int at = 0; at < size.width * size.height * item.in.channels; ++at) {
      const int c = at % item.in.channels;
      const int x = at / item.in.channels % size.width;
      const int y = at / item.in.channels / size.width;
      const int value = resample(item, x, y, c);
      const auto bits = work.lookup == nullptr ? static_cast<std::uint32_t>(value)
                                               : work.lookup[(256 * c) + value];
      std::memcpy(item.out + (stoker::element_at(work.format, size, x, y, c) * element), &bits,
                  element);
    }
  }
}

void FakeDevice::run(const gpu::EffectWork& work) {
  for (int i = 0; i < work.count; ++i) {
    const stoker::EffectJob& item = work.items[i];
    const std::span effects(item.effects, static_cast<std::size_t>(item.count));
    const std::size_t bytes =
        stoker::ImageView{nullptr, stoker::Rect::whole(item.size), work.format.channels}.bytes();
    const bool blurs =
        std::ranges::count(effects, stoker::Effect::Form::blur, &stoker::Effect::form) > 0;
    if (work.teams < 1 || stoker::canvas_bytes(bytes, blurs) > work.canvas_bytes) {
      ++faults_;
      return;
    }
    std::uint8_t* const canvas =
        work.canvases + (static_cast<std::size_t>(i % work.teams) * work.canvas_bytes);
    if (accessible(canvas, work.canvas_bytes) && accessible(item.effects, effects.size_bytes()) &&
        accessible(item.out, bytes * static_cast<std::size_t>(work.format.element_bytes))) {
      (work.format.channels == 1 ? apply_effects_backwards<1>
                                 : apply_effects_backwards<3>)(work, item, canvas);
    }
  }
}

void FakeDevice::run(const gpu::MixWork& work) {
  const stoker::Mix& mix = work.mix;
  stoker::with_encoding(mix.encoding, [&](auto of) {
    const std::size_t elements = static_cast<std::size_t>(mix.rows.end) * mix.row_stride;
    if (mix.start_of(mix.runs() - 1) + mix.run > mix.row_stride) ++faults_;
    if (!accessible(work.buffer + mix.offset, elements * sizeof(stoker::BitsOf<of.value>))) return;
    for (std::size_t i = mix.runs() * mix.run; i-- > 0;) gpu::mix_column<of.value>(work, i);
  });
}

void FakeDevice::run(const gpu::CopyWork& work) {
  for (const gpu::CopyItem& item : std::span(work.items, static_cast<std::size_t>(work.count))) {
    if (accessible(item.from, item.bytes) && accessible(item.to, item.bytes)) {
      std::memmove(item.to, item.from, item.bytes);
    }
  }
}

void FakeDevice::run(const gpu::MoveWork& work) {
  constexpr std::size_t teams = 2;
  constexpr std::size_t threads = 3;
  // Backwards, since no move may depend on another.
  for (int i = work.count; i-- > 0;) {
    const gpu::MoveItem& item = work.items[i];
    const std::size_t read = item.widening.bytes_read(item.copied);
    if (!accessible(item.from, read) || !accessible(item.to, item.bytes)) continue;
    for (std::size_t worker = 0; worker < teams * threads; ++worker) {
      gpu::move_item(item, worker / threads, teams, worker % threads, threads);
    }
  }
}

void FakeDevice::record(Event event, Stream stream) {
  const Lock lock(mutex_);
  const Mark mark = *reinterpret_cast<Mark*>(event) = std::make_shared<std::optional<double>>();
  enqueue(stream, {nullptr, [this, mark] { *mark = now_; }});
}

bool FakeDevice::is_disabled(const Site& site) {
  if (site.line() == 0) return false;
  const std::string name = std::filesystem::path(site.file_name()).filename().string() + ":" +
                           std::to_string(site.line());
  sites_.insert(name);
  return name == settings_.disabled;
}

void FakeDevice::wait(Stream stream, Event event, Site site) {
  const Lock lock(mutex_);
  if (!is_disabled(site)) enqueue(stream, {*reinterpret_cast<Mark*>(event), nullptr});
}

bool FakeDevice::done(Event event, Site site) {
  const Lock lock(mutex_);
  if (is_disabled(site)) return true;
  const Mark mark = *reinterpret_cast<Mark*>(event);
  if (random_() % 2 == 0) run_until([&] { return mark->has_value(); });
  return mark->has_value();
}

double FakeDevice::seconds_between(Event earlier, Event later) {
  const Lock lock(mutex_);
  const std::optional<double> begin = **reinterpret_cast<Mark*>(earlier);
  const std::optional<double> end = **reinterpret_cast<Mark*>(later);
  if (begin && end) return *end - *begin;
  // CUDA fails here. With a wait disabled that is expected, and is not the harm that a test seeks.
  if (settings_.disabled.empty()) ++faults_;
  return 0;
}

void FakeDevice::synchronize(Stream stream) {
  const Lock lock(mutex_);
  const Queue& queue = *reinterpret_cast<Queue*>(stream);
  run_until([&] { return queue.operations.empty(); });
  if (!queue.operations.empty()) throw std::logic_error("this wait for a stream would never end");
}

void FakeDevice::synchronize(Event event) {
  const Lock lock(mutex_);
  const Mark mark = *reinterpret_cast<Mark*>(event);
  run_until([&] { return mark->has_value(); });
  if (!*mark) throw std::logic_error("this wait for an event would never end");
}

bool FakeDevice::capturing(Stream stream) {
  const Lock lock(mutex_);
  return reinterpret_cast<Queue*>(stream)->capturing;
}

void FakeDevice::capture(Stream stream, bool capturing) {
  const Lock lock(mutex_);
  reinterpret_cast<Queue*>(stream)->capturing = capturing;
}

void FakeDevice::pause(Stream stream, bool paused) {
  const Lock lock(mutex_);
  Queue& queue = *reinterpret_cast<Queue*>(stream);
  if (paused) run_until([&] { return queue.operations.empty(); });
  queue.paused = paused;
}

std::set<std::string> FakeDevice::sites() const {
  const Lock lock(mutex_);
  return sites_;
}

int FakeDevice::faults() const {
  const Lock lock(mutex_);
  return faults_;
}

int FakeDevice::allocations() const {
  const Lock lock(mutex_);
  return allocations_;
}

std::size_t FakeDevice::live_allocations() const {
  const Lock lock(mutex_);
  return memory_.size();
}

}  // namespace test
