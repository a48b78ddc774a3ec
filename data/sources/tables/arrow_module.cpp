#include "data/sources/tables/arrow_module.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>

#include "base/system/faults.hpp"
#include "base/system/own_folder.hpp"

#define STOKER_QUOTE(name) #name
#define STOKER_NAME_OF(macro) STOKER_QUOTE(macro)

namespace stoker {
namespace {

[[noreturn]] void refuse_without_arrow(std::string_view why) {
  throw PipelineError(fmt::format(
      "source: Parquet and Arrow files need Apache Arrow, and {} (run `pip install pyarrow`, or "
      "install Arrow's C++ libraries with Parquet, and build Stoker again)",
      why));
}

std::string find_arrow_module() {
  const char* const set = std::getenv("STOKER_ARROW_MODULE");
  if (set != nullptr && *set != '\0') return set;
  const std::filesystem::path folder = own_folder();
  // For a library, for an installed program, and for a program and a Python module that are in the
  // build folder or a wheel.
  for (const char* const place : {".", STOKER_BIN_TO_LIB, "../lib", "bin/../lib"}) {
    std::string path = folder / place / STOKER_ARROW_MODULE;
    if (folder.is_absolute() && ::access(path.c_str(), F_OK) == 0) return path;
  }
  refuse_without_arrow("this build of Stoker was made without it");
}

// RTLD_LOCAL keeps this Arrow apart from a pyarrow of another version in the same process.
OpenTable find_entry_point() {
  void* const module = ::dlopen(find_arrow_module().c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const symbol = module ? ::dlsym(module, STOKER_NAME_OF(STOKER_OPEN_TABLE)) : nullptr;
  if (symbol == nullptr) refuse_without_arrow(fmt::format("it cannot be loaded: {}", ::dlerror()));
  return *static_cast<const OpenTable*>(symbol);
}

OpenTable entry_point() {
  static const OpenTable open = find_entry_point();
  return open;
}

}  // namespace

void load_arrow_module() { entry_point(); }

std::unique_ptr<TableFile> open_table(TableFormat format, std::shared_ptr<const StoredFile> file,
                                      const Advance& advance) {
  const std::uint64_t size = file->size();
  auto read = [file = std::move(file), &advance](std::uint64_t offset, MutableBytes out) {
    constexpr std::size_t kBetweenAdvances = 16 << 20;
    for (std::size_t at = 0; at < out.size(); at += kBetweenAdvances) {
      const MutableBytes part = out.subspan(at, std::min(kBetweenAdvances, out.size() - at));
      file->read(offset + at, part);
      advance(part.size());
    }
  };
  return entry_point()(format, {size, std::move(read)});
}

}  // namespace stoker
