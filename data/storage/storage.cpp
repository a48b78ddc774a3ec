#include "data/storage/storage.hpp"

#include <fmt/core.h>

#include "base/system/faults.hpp"
#include "data/storage/store.hpp"

namespace stoker {
namespace {

Store& store_for(std::string_view path) { return is_url(path) ? url_store() : local_store(); }

}  // namespace

FileVersion version_of(const std::string& path) { return store_for(path).version_of(path); }

std::shared_ptr<const StoredFile> open_file(std::string path) {
  Store& store = store_for(path);
  return store.open(std::move(path), nullptr);
}

std::shared_ptr<const StoredFile> open_file(std::string path, const FileVersion& listed) {
  Store& store = store_for(path);
  return store.open(std::move(path), &listed);
}

void prefetch_file(const std::string& path) { store_for(path).prefetch(path); }

Folder list_folder(const std::string& path, const std::function<void()>& alive) {
  return store_for(path).list(path, alive);
}

std::optional<FolderEntry::Kind> kind_of(const std::string& path) {
  return store_for(path).kind_of(path);
}

std::string real_path(const std::string& path) { return store_for(path).real_path(path); }

void refuse_changed() { throw LastingFault(kFileChanged); }

void rethrow_naming(std::string_view path) {
  try {
    throw;
  } catch (const MissingFile& fault) {
    throw MissingFile(fmt::format("{}: {}", without_secrets(path), fault.what()),
                      fault.with_its_folder());
  } catch (const LastingFault& fault) {
    throw LastingFault(fmt::format("{}: {}", without_secrets(path), fault.what()));
  } catch (const IoFault& fault) {
    throw IoFault(fmt::format("{}: {}", without_secrets(path), fault.what()));
  }
}

}  // namespace stoker
