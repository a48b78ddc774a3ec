#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "base/system/faults.hpp"
#include "data/listings/open_index.hpp"
#include "data/sources/source.hpp"
#include "data/storage/local_file.hpp"
#include "stoker/errors.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch.hpp"

namespace stoker {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

/// Each file holds its own name.
void write_files(const test::ScratchFolder& folder, const Names& names) {
  for (const std::string& name : names) folder.write(name, name);
}

class Listing {
 public:
  explicit Listing(const ImageFolder& spec, const Limits& limits = {})
      : source_(open_source(spec, limits)),
        bytes_(source_->list([] {})),
        index_(open_index(bytes_)) {}

  [[nodiscard]] const Catalog& catalog() const { return index_.catalog(); }

  /// Each as "label key".
  [[nodiscard]] Names samples() {
    Names samples;
    for (std::int64_t sample = 0; sample < index_.size(); ++sample) {
      std::int64_t label = -1;
      std::memcpy(&label, read(sample, 1).data(), sizeof label);
      samples.push_back(std::to_string(label) + " " + index_.key(sample));
    }
    return samples;
  }

  std::string image(std::int64_t sample) {
    const Bytes bytes = read(sample, 0);
    return {bytes.begin(), bytes.end()};
  }

 private:
  Bytes read(std::int64_t sample, std::size_t column) {
    return source_->locate(index_, sample, {&column, 1}).value.read(buffer_);
  }

  std::unique_ptr<Source> source_;
  std::vector<std::uint8_t> bytes_;
  Index index_;
  Buffer buffer_;
};

std::string refusal_of(const ImageFolder& spec) {
  return test::message_of<PipelineError>([&] { const Listing listing(spec); });
}

TEST_CASE("an image folder is listed in torchvision's order") {
  const test::ScratchFolder folder;
  write_files(folder,
              {"cat/b.Jpeg", "cat/a.JPG", "cat/Z.png", "cat/10.webp", "cat/9.tif", "cat/é 猫.jpg",
               "cat/a/b/1.jpg", "cat/a b/1.jpg", "cat/a/2.jpg", "cat/x.jpg/1.bmp", "cat/notes.txt",
               "cat/jpg", "Dog/1.jpg", "cat 2/\xff.jpg"});
  Listing listing({folder.path()});
  CHECK(listing.samples() == Names{"0 Dog/1.jpg", "1 cat/10.webp", "1 cat/9.tif", "1 cat/Z.png",
                                   "1 cat/a.JPG", "1 cat/b.Jpeg", "1 cat/é 猫.jpg", "1 cat/a/2.jpg",
                                   "1 cat/a b/1.jpg", "1 cat/a/b/1.jpg", "1 cat/x.jpg/1.bmp",
                                   "2 cat 2/\xff.jpg"});
  CHECK(listing.catalog().classes == Names{"Dog", "cat", "cat 2"});
  CHECK(listing.catalog().root == folder.path().string() + "/");
  CHECK(listing.catalog().refusals.empty());
  CHECK(listing.image(11) == "cat 2/\xff.jpg");
}

TEST_CASE("what systems and editors leave in a folder is neither a sample nor a class") {
  const test::ScratchFolder folder;
  write_files(folder, {"a/1.jpg", "b/1.jpg", "a/._1.jpg", "a/.DS_Store", "a/Thumbs.db",
                       "LICENSE.txt", ".ipynb_checkpoints/1.jpg", "a/.ipynb_checkpoints/1.jpg",
                       "__MACOSX/a/1.jpg", "@eaDir/1.jpg"});
  Listing listing({folder.path()});
  CHECK(listing.samples() == Names{"0 a/1.jpg", "1 b/1.jpg"});
  CHECK(listing.catalog().refusals.empty());
}

TEST_CASE("an empty class keeps its label, and it and images beside the classes are refusals") {
  const test::ScratchFolder folder;
  write_files(folder, {"a/1.jpg", "empty/notes.txt", "z/1.jpg", "stray.jpg"});
  Listing listing({folder.path()});
  CHECK(listing.samples() == Names{"0 a/1.jpg", "2 z/1.jpg"});
  REQUIRE(listing.catalog().refusals.size() == 2);
  CHECK_THAT(listing.catalog().refusals[0], ContainsSubstring("/empty has no images"));
  CHECK_THAT(listing.catalog().refusals[1], ContainsSubstring("stray.jpg"));
}

TEST_CASE("images with no class folders are one class") {
  const test::ScratchFolder folder;
  write_files(folder, {"photos/b.jpg", "photos/a.jpg", "photos/notes/a.txt"});
  Listing listing({folder.path() / "photos/"});
  CHECK(listing.samples() == Names{"0 a.jpg", "0 b.jpg"});
  CHECK(listing.catalog().classes == Names{"photos"});
  CHECK(listing.catalog().refusals.empty());
  CHECK(listing.image(1) == "photos/b.jpg");
}

TEST_CASE("classes chooses the folders and their labels") {
  const test::ScratchFolder folder;
  write_files(folder, {"a/1.jpg", "b/1.jpg", "c/1.jpg"});
  CHECK(Listing({folder.path(), {"c", "a"}}).samples() == Names{"0 c/1.jpg", "1 a/1.jpg"});
  Listing lacking({folder.path(), {"d", "a"}});
  CHECK(lacking.samples() == Names{"1 a/1.jpg"});
  REQUIRE(lacking.catalog().refusals.size() == 2);
  CHECK_THAT(lacking.catalog().refusals[0], ContainsSubstring("/d is missing"));
  CHECK_THAT(refusal_of({folder.path(), {"d", "e"}}), ContainsSubstring("no class folder \"d\""));
  CHECK_THAT(refusal_of({folder.path(), {"a", "a"}}), ContainsSubstring("\"a\" is named twice"));
}

TEST_CASE("links are followed, but not round a loop") {
  const test::ScratchFolder folder;
  write_files(folder, {"set/a/1.jpg", "elsewhere/2.jpg"});
  const fs::path set = folder.path() / "set";
  fs::create_symlink("../elsewhere", set / "b");
  fs::create_symlink("../../elsewhere", set / "a/more");
  fs::create_symlink("1.jpg", set / "a/same.jpg");
  fs::create_symlink(".", set / "a/self");
  fs::create_symlink("..", set / "a/up");
  Listing listing({.path = set, .accept = {"duplicates"}});
  CHECK(listing.samples() == Names{"0 a/1.jpg", "0 a/same.jpg", "0 a/more/2.jpg", "1 b/2.jpg"});
  CHECK(listing.catalog().refusals.empty());
  CHECK(listing.image(1) == "set/a/1.jpg");
}

TEST_CASE("a path with no images is refused by name") {
  const test::ScratchFolder folder;
  write_files(folder, {"file.jpg", "texts/a/1.txt", "locked/a/1.jpg"});
  fs::create_directory(folder.path() / "empty");
  Names names{"missing", "file.jpg", "empty", "texts"};
  if (::geteuid() != 0) names.emplace_back("locked");  // Nothing is unreadable to root.
  fs::permissions(folder.path() / "locked/a", fs::perms::none);
  for (const std::string& name : names) {
    const fs::path path = folder.path() / name;
    CHECK_THAT(refusal_of({path}), Catch::Matchers::StartsWith("source.path: " + path.string()));
  }
  fs::permissions(folder.path() / "locked/a", fs::perms::owner_all);
}

TEST_CASE("a file too large is bad data, and one that cannot be read is a fault of storage") {
  const test::ScratchFolder folder;
  write_files(folder, {"1.jpg", "22.jpg", "3.jpg", "4.jpg"});
  REQUIRE(::mkfifo((folder.path() / "0.jpg").c_str(), 0600) == 0);
  Listing listing({folder.path()}, {.sample_bytes = 5});
  CHECK(listing.image(0) == "1.jpg");
  CHECK_THAT(test::message_of<BadData>([&] { listing.image(1); }),
             ContainsSubstring("limits.sample_bytes"));
  fs::remove(folder.path() / "3.jpg");
  CHECK_THROWS_AS(listing.image(2), IoFault);
  fs::rename(folder.path() / "0.jpg", folder.path() / "4.jpg");
  CHECK_THROWS_AS(listing.image(3), IoFault);
}

TEST_CASE("a stored file gives a range whole or not at all") {
  const test::ScratchFolder folder;
  const LocalFile file(folder.write("digits", "0123456789").string());
  std::vector<std::uint8_t> bytes(3);
  file.read(7, bytes);
  CHECK(std::string(bytes.begin(), bytes.end()) == "789");
  CHECK_THROWS_AS(file.read(8, bytes), IoFault);
}

TEST_CASE("listing shows signs of life within a large folder, and takes under 100 bytes a file") {
  constexpr std::size_t kFiles = 3000;
  const test::ScratchFolder folder;
  for (std::size_t i = 0; i < kFiles; ++i) {
    folder.write("n01440764/n01440764_" + std::to_string(10000 + i) + ".JPEG", "");
  }
  std::size_t signs = 0;
  const auto index = open_source(ImageFolder{folder.path()}, {})->list([&] { ++signs; });
  CHECK(signs > 2 + (kFiles / 1000));
  CHECK(index.size() < 100 * kFiles);
}

}  // namespace
}  // namespace stoker
