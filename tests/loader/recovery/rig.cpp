#include "tests/loader/recovery/rig.hpp"

#include <cstdlib>

#include "base/system/clock.hpp"
#include "base/text/text.hpp"
#include "tests/data/codecs/pictures.hpp"
#include "tests/loader/recovery/file_stream.hpp"

namespace test {

namespace st = stoker;

namespace {

/// It lacks the end of its scan, which libjpeg fills with gray.
File shortened(File jpeg) {
  auto cut = jpeg.end() - (std::ssize(jpeg) / 4);
  while (cut[-1] == 0xff) --cut;
  jpeg.erase(cut, jpeg.end() - 2);
  return jpeg;
}

st::Pipeline start_of(From from, const std::filesystem::path& folder) {
  if (from == From::folder) return st::Pipeline(st::ImageFolder{.path = folder}).shuffle();
  if (from == From::drawn) return st::Pipeline(st::Drawn{}).shuffle(st::BufferShuffle{20});
  FileStream stream;
  stream.path = folder;
  return st::Pipeline(stream).shuffle(st::BufferShuffle{20});
}

}  // namespace

Rig::Rig(int size, bool with_large, From from)
    : from_(from),
      pipeline_(start_of(from, folder_.path())
                    .field("image", st::DecodeImage{}, st::RandomResizedCrop{.size = size},
                           st::RandomFlip{}, st::Normalize{})
                    .field("label")
                    .batch(kBatchSize)) {
  for (int sample = 0; sample < kSamples; ++sample) {
    const bool large = with_large && sample == kSamples - 1;
    const st::Extent extent = large ? st::Extent{640, 480} : st::Extent{24 + sample, 40};
    const bool png = sample % 4 == 0;
    const File file =
        png ? encode_png(noise(extent, 3), 8, false) : encode_jpeg({.extent = extent});
    folder_.write(fmt::format("class{}/{:02}.{}", sample / 16, sample, png ? "png" : "jpg"),
                  sample % 8 == 3 ? shortened(file) : file);
  }
  const auto file = folder_.write("orders", std::string(sizeof(Orders), '\0'));
  orders_ = map_orders(file.c_str());
  ::setenv(kOrdersVariable, file.c_str(), 1);
}

st::Options Rig::options(int workers, double timeout) {
  const auto hung = [age = st::Stopwatch()] { return age.seconds() > kPatienceSeconds; };
  return {.workers = workers,
          .device = st::Device::cpu(),
          .memory = st::to_size(std::max(1, workers)) * st::kLeastRingBytes,
          .timeout = std::chrono::duration<double>(timeout),
          .worker_program = PROBED_WORKER,
          .interrupt = hung};
}

st::Options Rig::with_items(st::Options options) const {
  if (from_ != From::drawn) return options;
  FileStream opened;
  opened.path = folder_.path();
  opened.open();
  const auto begin = [opened](std::int64_t epoch) {
    FileStream stream = opened;
    stream.start(1, epoch);
    return [stream, random = st::Random(0, epoch, 0)]() mutable { return stream.next(random); };
  };
  options.items = st::draw({.columns = FileStream::columns(), .begin = begin});
  return options;
}

Digests Rig::calm(std::int64_t epoch) const {
  st::Loader loader(pipeline_, with_items(options(from_ == From::lanes ? 1 : 0)));
  return digests_of(loader, epoch);
}

void Rig::set_trap(st::Stage stage, int signal, int passes) const {
  orders_->victim = 0;
  orders_->trap_stage = stage;
  orders_->trap_passes = passes;
  orders_->trap_signal = signal;
}

pid_t Rig::wait_for_victim() const {
  wait_until("a worker walks into the trap", [this] { return orders_->victim != 0; });
  return orders_->victim;
}

}  // namespace test
