#include "data/listings/stored_listing.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <atomic>
#include <cerrno>

#include "base/system/descriptor.hpp"
#include "base/system/faults.hpp"
#include "base/text/text.hpp"

namespace stoker {
namespace {

[[noreturn]] void fail_to_store(const std::string& path, int error = errno) {
  throw Error(fmt::format("cannot write {}: {} (name another folder with --output)", path,
                          system_message(error)));
}

void make_listing_folder(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail_to_store(folder, error.value());
}

void move_listing(const std::string& from, const std::string& to) {
  if (::rename(from.c_str(), to.c_str()) != 0) fail_to_store(to);
}

/// A new file that anyone who may read the data may read too. It is removed unless it is finished.
class ListingDraft {
 public:
  explicit ListingDraft(const std::filesystem::path& folder) {
    static std::atomic<std::uint64_t> drafts = 0;
    make_listing_folder(folder);
    do {
      path_ = folder / fmt::format("draft.{}.{}", ::getpid(), drafts++);
      file_ = Descriptor(::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    } while (!file_ && errno == EEXIST);
    if (!file_) fail_to_store(folder);
  }
  ListingDraft(const ListingDraft&) = delete;
  ListingDraft& operator=(const ListingDraft&) = delete;
  ~ListingDraft() {
    if (!path_.empty()) ::unlink(path_.c_str());
  }

  [[nodiscard]] std::uint64_t inode() const {
    struct stat status{};
    if (::fstat(file_.get(), &status) != 0) fail_to_store(path_);
    return status.st_ino;
  }

  void write(Bytes bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = ::write(file_.get(), bytes.data(), bytes.size());
      if (written < 0 && errno != EINTR) fail_to_store(path_);
      if (written > 0) bytes = bytes.subspan(static_cast<std::size_t>(written));
    }
  }

  /// Returns its path.
  std::string finish() {
    if (::close(file_.release()) != 0) fail_to_store(path_);
    return std::exchange(path_, {});
  }

 private:
  std::string path_;
  Descriptor file_;
};

}  // namespace

StoredListing StoredListing::open(const std::string& path) {
  const std::shared_ptr<const StoredFile> stored = open_file(path);
  ListingFile file([stored](std::uint64_t offset, MutableBytes out) { stored->read(offset, out); },
                   stored->size());
  if (file.arrays_size() > 0 && stored->size() < file.arrays_offset() + file.arrays_size()) {
    throw BadData("it is cut short");
  }
  return {stored, std::move(file)};
}

std::optional<StoredListing> StoredListing::find(const ListingKey& key, bool accepts_copies,
                                                 const Advance& advance) {
  std::optional<StoredListing> listing;
  try {
    listing = open(key.stored_path());
  } catch (const LastingFault&) {
    return std::nullopt;  // A bucket that may not be listed denies what it does not have.
  }
  try {
    Unpacker in(listing->file.directory());
    const std::string problem =
        compare_origin(key, listing->stored->identity().inode, accepts_copies, in, advance);
    if (!problem.empty()) throw BadData(problem);
    listing->summary = in.array<std::uint8_t>();
  } catch (const std::out_of_range&) {
    throw BadData("it is malformed");
  }
  return listing;
}

ListingWriter::~ListingWriter() {
  for (const Written& draft : written_) {
    if (folder_) ::unlink(draft.path.c_str());
  }
}

void ListingWriter::require_place(const std::string& folder) const {
  if (folder_ || !is_url(folder)) return;
  throw PipelineError(fmt::format(
      "Stoker does not write to {}; name a local folder with --output, and upload what it gets",
      folder));
}

void ListingWriter::write(const ListingKey& key, Bytes summary, const ListingArrays& arrays,
                          const Advance& advance) {
  if (!note(key)) return;
  Written written{key.stored_path(), {}};
  ListingDraft draft(folder_.value_or(key.folder + std::string(kStoredListings)));
  Packer directory;
  pack_origin(key, draft.inode(), directory, advance);
  directory.array(summary);
  arrays.write(directory.finish(), [&](Bytes bytes) {
    draft.write(bytes);
    advance(0);
  });
  written.path = draft.finish();
  if (!folder_) move_listing(std::exchange(written.path, written.meant_for), written.meant_for);
  const std::scoped_lock lock(mutex_);
  written_.push_back(std::move(written));
}

bool ListingWriter::note(const ListingKey& key) {
  const std::scoped_lock lock(mutex_);
  folders_.push_back({key.folder});
  return done_.insert(key.stored_path()).second;
}

ListingWriter::Result ListingWriter::finish() {
  Result result{
      folders_.empty() ? "" : common_folder(folders_), {}, done_.size() - written_.size()};
  for (const auto& [meant_for, path] : written_) {
    result.written.emplace_back(path);
    if (!folder_) continue;
    result.written.back() = *folder_ / meant_for.substr(result.data_folder.size());
    make_listing_folder(result.written.back().parent_path());
    move_listing(path, result.written.back());
  }
  written_.clear();
  std::ranges::sort(result.written);
  return result;
}

}  // namespace stoker
