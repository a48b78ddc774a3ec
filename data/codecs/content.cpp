#include "data/codecs/content.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string>

#include "base/system/faults.hpp"
#include "base/text/text.hpp"
#include "data/codecs/container.hpp"

namespace stoker {
namespace {

struct Signature {
  std::size_t offset;
  std::string_view bytes;
  std::string_view content;
};

/// Kinds of file that are often found where an image or a sound was expected.
constexpr auto kSignatures = std::to_array<Signature>({
    {0, "\xff\xd8\xff", "a JPEG image"},
    {1, "PNG", "a PNG image"},
    {0, "GIF8", "a GIF image"},
    {4, "ftypavif", "an AVIF image"},
    {4, "ftypheic", "a HEIC image"},
    {4, "jP  ", "a JPEG 2000 image"},
    {4, "JXL ", "a JPEG XL image"},
    {0, "\xff\x0a", "a JPEG XL image"},
    {0, "8BPS", "a Photoshop image"},
    {0, "PF\n", "a PFM image"},
    {0, "Pf\n", "a PFM image"},
    {0, "P7\n", "a PAM image"},
    {8, "WAVE", "WAV audio"},
    {0, "fLaC", "FLAC audio"},
    {0, "OggS", "Ogg audio"},
    {0, "ID3", "MP3 audio"},
    {0, "\xff\xfb", "MP3 audio"},
    {8, "AIF", "AIFF audio"},
    {0, "NIST_1A", "NIST SPHERE audio"},
    {4, "ftyp", "MP4 audio or video"},
    {0, "\x1a\x45\xdf\xa3", "WebM or Matroska audio or video"},
    {1, "NUMPY", "a NumPy array"},
    {0, "version https://git-lfs", "a Git LFS pointer"},
});

/// Whether the text is one short line that ends in a suffix such as ".jpg".
bool is_file_name(std::string_view text) {
  const std::size_t dot = text.rfind('.');
  const auto is_control = [](char c) { return static_cast<unsigned char>(c) < ' '; };
  return text.size() <= 1024 && dot != kNotFound && dot > 0 && text.size() - dot >= 4 &&
         text.size() - dot <= 5 && std::ranges::none_of(text, is_control);
}

std::string looks_like(std::string_view file) {
  for (const auto& [offset, bytes, content] : kSignatures) {
    if (part_of(file, offset).starts_with(bytes)) return std::string(content);
  }
  const std::string_view head = file.substr(0, 1024);
  for (const std::string_view tag : {"<html", "<HTML", "<!DOCTYPE html", "<!doctype html"}) {
    if (head.find(tag) != std::string_view::npos) return "an HTML page";
  }
  if (std::ranges::all_of(head, [](char c) { return (c >= ' ' && c <= '~') || c == '\n'; })) {
    return "text";
  }
  std::string unknown = "no known format (it starts with the bytes";
  for (const char c : head.substr(0, 8)) {
    unknown += fmt::format(" {:02x}", static_cast<unsigned char>(c));
  }
  return unknown + ")";
}

}  // namespace

void refuse_content(std::string_view file, std::string_view reason) {
  if (file.empty()) throw BadData("the file is empty");
  if (is_file_name(file)) {
    throw BadData(fmt::format(
        "the data is only the name \"{}\"; to read that file, put its column in source.files",
        printable(file)));
  }
  throw BadData(fmt::format("the file looks like {}, and {}", looks_like(file), reason));
}

void refuse_without(std::string_view format, std::string_view package) {
  throw BadData(fmt::format(
      "this build of Stoker cannot read {} files: install {} and build it again", format, package));
}

}  // namespace stoker
