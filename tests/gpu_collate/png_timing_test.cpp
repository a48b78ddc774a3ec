// How long each PNG kernel takes. These cases need the GPU to themselves.

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <numeric>

#include "base/tensor/shape.hpp"
#include "base/text/text.hpp"
#include "data/codecs/image/image_decoder.hpp"
#include "gpu_collate/collate/kernels.hpp"
#include "gpu_collate/decode/decoder.hpp"
#include "gpu_collate/device/cuda.hpp"
#include "tests/gpu_collate/emulated_png.hpp"
#include "tests/gpu_collate/png_fixtures.hpp"
#include "tests/support/gpu.hpp"

namespace test {
namespace {

namespace gpu = stoker::gpu;
using PackedPng = std::vector<std::uint8_t>;

constexpr std::array kPngStages{"find", "survey", "link", "expand", "resolve", "unfilter"};

/// Launches the stages one by one, and returns the milliseconds of each.
std::array<float, kPngStages.size()> time_stages(const gpu::DecodeWork& work) {
  std::array<cudaEvent_t, kPngStages.size() + 1> events{};
  for (cudaEvent_t& event : events) REQUIRE(cudaEventCreate(&event) == cudaSuccess);
  cudaEventRecord(events[0]);
  for (std::size_t stage = 0; stage < kPngStages.size(); ++stage) {
    gpu::DecodeWork one{work.decoder, work.items, work.count, work.ends};
    one.teams[stage] = work.teams[stage];
    REQUIRE(gpu::launch(one, nullptr) == cudaSuccess);
    cudaEventRecord(events.at(stage + 1));
  }
  REQUIRE(cudaDeviceSynchronize() == cudaSuccess);
  std::array<float, kPngStages.size()> times{};
  for (std::size_t i = 0; i < times.size(); ++i) {
    cudaEventElapsedTime(&times.at(i), events.at(i), events.at(i + 1));
  }
  for (cudaEvent_t event : events) cudaEventDestroy(event);
  return times;
}

/// Decodes `count` images in one launch, prints the kernels' times, and returns their sum.
float time_pngs(std::string_view name, const std::vector<PackedPng>& files, std::size_t count) {
  constexpr std::size_t kTableBytes = 1U << 20U;
  constexpr std::size_t kBytes = std::size_t{3} << 30U;
  static const auto device = gpu::open_device(0);
  const auto memory = device->allocate(kBytes);
  const auto pinned = device->allocate_pinned(kTableBytes);
  auto* const statuses = reinterpret_cast<std::uint32_t*>(pinned.get());
  std::fill_n(statuses, count, 0);

  stoker::MutableBytes room(memory.get() + kTableBytes, kBytes - kTableBytes);
  const auto list = gpu::find_decoder(stoker::DeviceDecoder::png)->make_list();
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const PackedPng& packed = files[i % files.size()];
    std::uint8_t* const copy = room.data();
    room = room.subspan(stoker::round_up(packed.size(), gpu::kScratchAlignment));
    REQUIRE(cudaMemcpy(copy, packed.data(), packed.size(), cudaMemcpyDefault) == cudaSuccess);
    stoker::PackedHeader header{stoker::DeviceDecoder::png};
    std::copy_n(packed.begin(), header.bytes.size(), header.bytes.begin());
    REQUIRE(list->add({header, copy, 3, png_frame_of(packed).window,
                       reinterpret_cast<std::uint32_t*>(memory.get()) + i, statuses + i},
                      room));
    bytes += packed.size();
  }
  gpu::ItemTable table{pinned.get(), memory.get(), count * sizeof *statuses};
  const gpu::DecodeWork work = list->finish(table);
  REQUIRE(cudaMemcpy(memory.get(), pinned.get(), table.used, cudaMemcpyDefault) == cudaSuccess);

  time_stages(work);
  const auto times = time_stages(work);
  const float sum = std::accumulate(times.begin(), times.end(), 0.F);
  fmt::print("{:>16} x {:<4} {:6.1f} MB, {} rejected, {:7.2f} ms:", name, count,
             static_cast<double>(bytes) / 1e6, std::accumulate(statuses, statuses + count, 0U),
             sum);
  for (std::size_t i = 0; i < times.size(); ++i)
    fmt::print(" {} {:.2f}", kPngStages.at(i), times.at(i));
  fmt::print("\n");
  return sum;
}

TEST_CASE("no PNG makes the kernels run long", "[gpu][.][alone]") {
  STOKER_REQUIRE_GPU();
  const auto time = [](std::string_view name, const PngFixture& fixture) {
    const auto packed = pack_png(make_png(fixture), stoker::Rect::whole(fixture.extent));
    CHECK(time_pngs(name, {packed.value()}, 1) < 500);
  };
  time("flat", {{8192, 4095}, {0, 8}, Texture::flat, Deflater::opencv, 0});
  time("flat, flushed", {{8192, 4095}, {0, 8}, Texture::flat, Deflater::opencv, 0, 8192, 1 << 20});
  time("flat, fixed", {{8192, 4095}, {0, 8}, Texture::flat, Deflater::fixed, 0});
  time("one bit", {{8192, 8192}, {0, 1}, Texture::patches, Deflater::opencv});
  time("stored", {{2000, 2000}, {2, 8}, Texture::noise, Deflater::stored});
  time("fixed", {{2000, 1900}, {2, 8}, Texture::photo, Deflater::fixed});
  time("dynamic", {{2500, 2000}, {2, 8}, Texture::photo, Deflater::opencv});
  time("tiny blocks", {{2000, 900}, {2, 8}, Texture::photo, Deflater::opencv, 4, 8192, 700});
}

TEST_CASE("the PNG kernels' times for the files in STOKER_PNG_FOLDER", "[gpu][.][png_times]") {
  STOKER_REQUIRE_GPU();
  const char* const folder = std::getenv("STOKER_PNG_FOLDER");
  REQUIRE(folder != nullptr);
  std::vector<PackedPng> files;
  stoker::ImageDecoder decoder;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.path().extension() != ".png" || files.size() == 1024) continue;
    std::vector<std::uint8_t> file(entry.file_size());
    std::ifstream(entry.path(), std::ios::binary)
        .read(reinterpret_cast<char*>(file.data()), std::ssize(file));
    const stoker::Rect whole = stoker::Rect::whole(decoder.codec_for(file).open(file, {}));
    if (auto packed = pack_png(file, whole)) files.push_back(std::move(*packed));
  }
  REQUIRE(!files.empty());
  for (const std::size_t count : {1U, 16U, 64U, 128U, 256U, 1024U})
    time_pngs("whole", files, count);
}

}  // namespace
}  // namespace test
