#pragma once

// WebDataset's rules for the members of a tar, which hold for files and for pipes alike.

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/sources/shards/tar.hpp"

namespace stoker {

/// A member such as "txt.gz" can also be read inflated, as "txt".
constexpr std::string_view kGzipSuffix = ".gz";

/// A member's key ends at the first dot of its file name. Returns kNotFound for a member that is no
/// part of a sample: one without a suffix, a hidden one, or one in "__meta__" or "__MACOSX".
std::size_t end_of_key(std::string_view name);

/// If the member is a picture that no sample would get, says so for a message.
std::optional<std::string> picture_without_suffix(const TarMember& member, ByteReader& reader);

/// Throws BadData.
[[noreturn]] void refuse_repeated_suffix(std::string_view key, std::string_view suffix,
                                         const TarMember& member);

/// Replaces `plain`. `admit` sees each size that it is about to reach, and may throw.
void inflate_member(Bytes packed, std::vector<std::uint8_t>& plain,
                    const std::function<void(std::uint64_t)>& admit);

}  // namespace stoker
