#pragma once

// The text that goes to servers and comes back: escapes, headers and listings. No I/O.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/storage/storage.hpp"

namespace stoker {

/// Escapes all but letters, digits, "-._~" and `kept`. If that has "%", escapes are left as they
/// are.
std::string percent_encoded(std::string_view text, std::string_view kept = {});
std::string percent_decoded(std::string_view text);

std::string hex_of(std::string_view bytes);

/// The alphabet for URLs, with no padding.
std::string base64_url(std::string_view bytes);

/// The URL that a redirect from `from` leads to.
std::string redirect_target(std::string_view from, std::string_view location);

/// The parameters of a query that may choose what is sent, which is all but those that sign it.
std::string query_without_signature(std::string_view query);

struct ContentRange {
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  std::uint64_t total = 0;
};

std::optional<ContentRange> parse_content_range(std::string_view header);

/// Seconds since 1970, from a time such as "2030-01-31T12:00:00Z" or "2030-01-31 12:00:00.5+01:00".
std::optional<std::int64_t> parse_iso_time(std::string_view text);

/// The stamp of an object. `version` is its ETag, and `query` that of its URL.
FileStamp object_stamp(std::uint64_t size, std::string_view version, std::string_view query = {});

/// The text of the first element with this name, or an empty string.
std::string xml_text(std::string_view xml, std::string_view name);

struct ListedObject {
  FolderEntry entry;
  FileStamp stamp{};
};

struct BucketPage {
  std::vector<ListedObject> objects;
  bool has_marker =
      false;  ///< An object is named as the folder is, as consoles make for empty ones.
  std::string next_token;  ///< Empty on the last page.
};

/// Reads an answer to ListObjectsV2 with this prefix and the delimiter "/". Throws IoFault.
BucketPage parse_bucket_page(std::string_view xml, std::string_view prefix);

/// Reads a folder's index as nginx, Apache or Python's http.server write it. Names keep the escapes
/// of "%" and "?", so that they can be appended to a URL. Throws IoFault for any other page.
std::vector<FolderEntry> parse_web_index(std::string_view html);

}  // namespace stoker
