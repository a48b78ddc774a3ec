#include "data/sources/folder/image_names.hpp"

#include <algorithm>
#include <array>

#include "base/system/faults.hpp"
#include "base/tensor/packing.hpp"
#include "base/text/characters.hpp"
#include "base/text/text.hpp"
#include "data/storage/storage.hpp"

namespace stoker {
namespace {

template <class... Words>
constexpr auto words(Words... all) {
  return std::array{std::string_view(all)...};
}

/// These include formats whose codec is optional: without it, such a file is a bad sample.
constexpr auto kImageSuffixes =
    words(".jpg", ".jpeg", ".png", ".jfif", ".jpe", ".jif", ".mpo", ".apng", ".webp", ".avif",
          ".gif", ".bmp", ".tif", ".tiff", ".pbm", ".pgm", ".ppm", ".pnm");

constexpr auto kOtherImageSuffixes =
    words(".heic", ".heif", ".hif", ".jxl", ".jp2", ".j2k", ".jpf", ".jpx", ".jxr", ".svg", ".psd",
          ".tga", ".exr", ".hdr", ".pam", ".pfm", ".pcx", ".qoi", ".dds", ".dib", ".dcm", ".dicom",
          ".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2");

constexpr auto kArchiveSuffixes = words(".tar", ".tgz", ".gz", ".zip", ".7z", ".rar");

constexpr auto kAnnotationSuffixes =
    words(".txt", ".json", ".xml", ".csv", ".tsv", ".yaml", ".yml", ".md", ".caption", ".cls");

constexpr auto kSystemNames = words("__MACOSX", "__pycache__", "@eaDir", "lost+found",
                                    "$RECYCLE.BIN", "System Volume Information");

}  // namespace

NameKind kind_of_name(std::string_view name) {
  const auto has = [](const auto& list, std::string_view word) {
    return std::ranges::find(list, word) != list.end();
  };
  if (name.starts_with('.')) return NameKind::junk;
  const std::string suffix = suffix_of(name);
  if (has(kImageSuffixes, suffix)) return NameKind::image;
  if (has(kAnnotationSuffixes, suffix)) return NameKind::annotation;
  if (has(kOtherImageSuffixes, suffix)) return NameKind::other_image;
  if (suffix == ".gz" && has(kAnnotationSuffixes, suffix_of(name.substr(0, name.size() - 3))))
    return NameKind::annotation;
  if (has(kArchiveSuffixes, suffix)) return NameKind::archive;
  return has(kSystemNames, name) ? NameKind::junk : NameKind::unknown;
}

bool begins_as_picture(const std::string& path) {
  std::array<std::uint8_t, kPictureStart> bytes{};
  try {
    const StoredFile file(path);
    if (file.size() < bytes.size()) return false;
    file.read(0, bytes);
  } catch (const LastingFault&) {
    return false;
  }
  return is_start_of_picture(text_of(bytes));
}

bool is_start_of_picture(std::string_view start) {
  return start.starts_with("\xff\xd8\xff") || start.starts_with("\x89PNG") ||
         start.starts_with("GIF8") || start.ends_with("WEBP") || start.ends_with("ftypavif") ||
         start.ends_with("ftypheic");
}

std::string image_suffixes() { return list_of(kImageSuffixes); }

}  // namespace stoker
