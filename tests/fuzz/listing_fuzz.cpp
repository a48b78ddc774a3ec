// Listings that are stored beside the data. The first byte picks one of those of three small
// sources. The rest becomes the whole file, or else its summary and arrays under right checksums.

#include <filesystem>
#include <fstream>

#include "data/listings/stored_listing.hpp"
#include "tests/fuzz/source_trial.hpp"
#include "tests/fuzz/tars.hpp"

namespace {

namespace fs = std::filesystem;
using namespace stoker;

const Advance kNoProgress = [](std::uint64_t /*bytes*/) {};

struct Stored {
  SourceSpec source;
  fs::path path;
  std::string whole;
  std::string origin;  ///< The directory, up to the summary.
  std::string summary;
  std::string arrays;
};

const ColumnUse kUse{.named = {"json.a", "json.b"}};

Stored take_apart(const SourceSpec& source, const fs::path& path) {
  const StoredListing listing = StoredListing::open(path);
  std::vector<std::uint8_t> whole(listing.stored->size());
  listing.stored->read(0, whole);
  const std::string_view directory = text_of(listing.file.directory());
  Unpacker in(listing.file.directory());
  in.text();
  in.number();
  in.texts();
  in.text();
  const std::string_view summary = in.text();
  Stored stored{source,
                path,
                std::string(text_of(whole)),
                std::string(directory.begin(), summary.begin() - 8),
                std::string(summary),
                {}};
  stored.arrays = stored.whole.substr(whole.size() - listing.file.arrays_size());
  fs::remove(path);
  return stored;
}

const std::vector<Stored>& all_stored() {
  static const std::vector<Stored> all = [] {
    fuzz::set_cache(false);
    const std::string json =
        R"({"a": [1, 2], "b": "Words, and more words, up to a \"long\" text."})";
    const std::string record = fuzz::raw(0x1cced7230aULL) + std::string(28, '\0');
    const std::vector<SourceSpec> sources = {
        WebDataset{fuzz::scratch_file(
            "a.tar", fuzz::with_tar_checksums(fuzz::tar_member("1.json", '0', json) +
                                              fuzz::tar_member("1.cls", '0', "3") +
                                              fuzz::tar_member("2.json", '0', "{") +
                                              std::string(1024, '\0')))},
        RecordIO{fuzz::scratch_file("a.rec", record + record)},
        Manifest{.path = fuzz::scratch_file(
                     "a.csv", "n,ids,kind,text\n1,[1 2],[a b],x\nz,[3],[a],\n3,[],[b],y\n"),
                 .labels = {"kind"}}};
    std::vector<Stored> found;
    for (const SourceSpec& spec : sources) {
      ListingWriter writer(std::nullopt);
      const auto source = open_source(spec, {});
      source->listings().settings().writer = &writer;
      source->prepare(kUse);
      source->list([] {});
      for (const fs::path& path : writer.finish().written) found.push_back(take_apart(spec, path));
    }
    return found;
  }();
  return all;
}

std::string forged(const Stored& stored, std::string_view content) {
  const std::string_view summary = content.substr(0, stored.summary.size());
  Packer packed;
  packed.array(summary);
  const std::string directory = stored.origin + std::string(text_of(packed.finish()));
  std::string file;
  ListingArrays({bytes_of(content.substr(summary.size()))}, kNoProgress)
      .write(bytes_of(directory), [&](Bytes bytes) { file += text_of(bytes); });
  return file;
}

}  // namespace

std::vector<std::string> fuzz::seeds() {
  std::vector<std::string> seeds;
  for (char number = 0; const Stored& stored : all_stored()) {
    seeds.push_back(static_cast<char>(2 * number) + stored.summary + stored.arrays);
    if (stored.arrays.empty()) seeds.push_back(static_cast<char>((2 * number) + 1) + stored.whole);
    ++number;
  }
  return seeds;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  const Stored& stored = all_stored()[data[0] / 2 % all_stored().size()];
  const std::string_view content = fuzz::as_text(data + 1, size - 1);
  const bool is_forged = data[0] % 2 == 0;
  std::ofstream(stored.path, std::ios::binary) << (is_forged ? forged(stored, content) : content);
  const auto source = open_source(stored.source, {.sample_bytes = 1 << 20});
  source->prepare(kUse);
  Buffer buffer;
  try {
    const std::vector<std::uint8_t> listed = source->list([] {});
    const Index index = open_index(listed);
    for (std::int64_t sample = 0; sample < std::min<std::int64_t>(index.size(), 4); ++sample) {
      for (std::size_t column = 0; column < index.catalog().schema.size(); ++column) {
        try {
          fuzz::require(index.location(sample).size() < 1 << 20, "a key is part of the listing");
          if (index.has_lengths(column)) std::ignore = index.length(sample, column);
          source->prefetch(index, sample, column);
          source->locate(index, sample, {&column, 1}).value.read(buffer);
        } catch (const BadData&) {  // NOLINT(bugprone-empty-catch): a bad sample
        } catch (const IoFault& fault) {
          fuzz::require(is_forged, fault.what());
        }
      }
    }
  } catch (const PipelineError& error) {
    fuzz::require(is_forged, error.what());
  }
  fs::remove(stored.path);
  return 0;
}
