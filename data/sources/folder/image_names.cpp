#include "data/sources/folder/image_names.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "base/system/faults.hpp"
#include "base/tensor/packing.hpp"
#include "base/text/characters.hpp"
#include "base/text/text.hpp"
#include "data/codecs/image/image_format.hpp"
#include "data/storage/storage.hpp"

namespace stoker {
namespace {

template <class... Words>
constexpr auto words(Words... all) {
  return std::array{std::string_view(all)...};
}

/// These include formats whose codec this build lacks. Such a file is then a bad sample.
const std::vector<std::string_view>& codec_suffixes() {
  static const auto all = [] {
    std::vector<std::string_view> suffixes;
    for (const ImageFormat* format : kImageFormats) {
      suffixes.insert(suffixes.end(), format->suffixes.begin(), format->suffixes.end());
    }
    std::erase(suffixes, "");
    return suffixes;
  }();
  return all;
}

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
  if (has(codec_suffixes(), suffix)) return NameKind::image;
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
    const auto file = open_file(path);
    if (file->size() < bytes.size()) return false;
    file->read(0, bytes);
  } catch (const LastingFault&) {
    return false;
  }
  return is_start_of_picture(text_of(bytes));
}

bool is_start_of_picture(std::string_view start) {
  const auto matches = [&](const ImageFormat* format) {
    const auto [offset, bytes] = format->signature;
    return !bytes.empty() && part_of(start, offset).starts_with(bytes);
  };
  // Phones write HEIC, which is common in datasets although it has no codec here.
  return std::ranges::any_of(kImageFormats, matches) || start.ends_with("ftypheic");
}

std::string image_suffixes() { return list_of(codec_suffixes()); }

}  // namespace stoker
