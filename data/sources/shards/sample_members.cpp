#include "data/sources/shards/sample_members.hpp"

#include <fmt/core.h>

#include "base/system/faults.hpp"
#include "base/tensor/packing.hpp"
#include "base/text/text.hpp"
#include "data/sources/folder/image_names.hpp"
#include "data/storage/inflate.hpp"

namespace stoker {

std::size_t end_of_key(std::string_view name) {
  const std::size_t last_part = name.rfind('/') + 1;
  const std::size_t dot = name.find('.', last_part);
  const std::string_view top = name.substr(0, name.find('/'));
  return dot == last_part || top == "__meta__" || top == "__MACOSX" ? kNotFound : dot;
}

std::optional<std::string> picture_without_suffix(const TarMember& member, ByteReader& reader) {
  const bool is_one = member.kind == TarMember::Kind::file && member.size >= kPictureStart &&
                      member.name.find('.', member.name.rfind('/') + 1) == kNotFound &&
                      is_start_of_picture(text_of(reader.at(member.offset, kPictureStart)));
  if (!is_one) return std::nullopt;
  return fmt::format("its member {} is a picture, but has no suffix", member.name);
}

void refuse_repeated_suffix(std::string_view key, std::string_view suffix,
                            const TarMember& member) {
  throw BadData(fmt::format("the sample {} has \"{}\" twice, again at offset {}", key, suffix,
                            member.offset));
}

void inflate_member(Bytes packed, std::vector<std::uint8_t>& plain,
                    const std::function<void(std::uint64_t)>& admit) {
  ByteReader reader(packed);
  plain.clear();
  inflate_all(reader, [&](Bytes bytes) {
    admit(plain.size() + bytes.size());
    plain.insert(plain.end(), bytes.begin(), bytes.end());
  });
}

}  // namespace stoker
