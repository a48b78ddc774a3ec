#include "codecs/image_decoder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "codecs/image_format.hpp"
#include "core/faults.hpp"

namespace stoker {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::size_t offset;
  std::string_view bytes;
  std::string_view content;
};

/// What turns up in image folders, but has no codec.
constexpr auto kSignatures = std::to_array<Signature>({
    {0, "BM", "a BMP image"},
    {8, "WEBP", "a WebP image"},
    {0, "II*\0"sv, "a TIFF image"},
    {0, "MM\0*"sv, "a TIFF image"},
    {0, "GIF8", "a GIF image"},
    {0, "P2", "a PGM image"},
    {0, "P5", "a PGM image"},
    {0, "P3", "a PPM image"},
    {0, "P6", "a PPM image"},
    {4, "ftypavif", "an AVIF image"},
    {4, "ftypheic", "a HEIC image"},
    {0, "version https://git-lfs", "a Git LFS pointer"},
});

std::string looks_like(std::string_view file) {
  for (const auto& [offset, bytes, content] : kSignatures) {
    if (file.size() > offset && file.substr(offset).starts_with(bytes)) return std::string(content);
  }
  const std::string_view head = file.substr(0, 1024);
  for (const std::string_view tag : {"<html", "<HTML", "<!DOCTYPE html", "<!doctype html"}) {
    if (head.find(tag) != std::string_view::npos) return "an HTML page";
  }
  if (std::ranges::all_of(head, [](char c) { return (c >= ' ' && c <= '~') || c == '\n'; })) {
    return "text";
  }
  std::string unknown = "no known image (it starts with the bytes";
  for (const char c : head.substr(0, 8)) {
    unknown += fmt::format(" {:02x}", static_cast<unsigned char>(c));
  }
  return unknown + ")";
}

}  // namespace

ImageDecoder::ImageDecoder() {
  for (const ImageFormat* format : kImageFormats) codecs_.push_back(format->make());
}

ImageCodec& ImageDecoder::codec_for(Bytes file) {
  for (std::size_t i = 0; i < codecs_.size(); ++i) {
    if (kImageFormats.at(i)->recognises(as_text(file))) return *codecs_[i];
  }
  if (file.empty()) throw BadData("the file is empty");
  std::string names;
  for (const ImageFormat* format : kImageFormats) {
    if (!names.empty()) names += format == kImageFormats.back() ? " and " : ", ";
    names += format->name;
  }
  throw BadData(fmt::format("the file looks like {}, and only {} are supported",
                            looks_like(as_text(file)), names));
}

std::vector<std::string> codec_descriptions() {
  std::vector<std::string> descriptions;
  descriptions.reserve(kImageFormats.size());
  for (const ImageFormat* format : kImageFormats) {
    descriptions.push_back(fmt::format("{} ({})", format->name, format->library()));
  }
  return descriptions;
}

}  // namespace stoker
