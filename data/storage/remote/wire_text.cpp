#include "data/storage/remote/wire_text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>

#include "base/math/random.hpp"
#include "base/system/faults.hpp"
#include "base/text/characters.hpp"
#include "base/text/parse.hpp"
#include "base/text/text.hpp"

namespace stoker {
namespace {

/// The byte that the "%" at the start of `text` stands for.
std::optional<char> escape_at(std::string_view text) {
  std::uint8_t byte = 0;
  if (text.size() < 3 || text[0] != '%') return std::nullopt;
  const char* const end = text.data() + 3;
  if (std::from_chars(text.data() + 1, end, byte, 16).ptr != end) return std::nullopt;
  return static_cast<char>(byte);
}

/// Takes `text` up to the next `mark`, and the mark too.
std::string_view take_until(std::string_view& text, std::string_view mark) {
  const std::string_view taken = text.substr(0, text.find(mark));
  text.remove_prefix(std::min(taken.size() + mark.size(), text.size()));
  return taken;
}

/// Takes `xml` to the end of the next such element, and returns what is inside it. S3's answers
/// have no comments, and no attributes below their root.
std::optional<std::string_view> take_element(std::string_view& xml, std::string_view name) {
  take_until(xml, fmt::format("<{}>", name));
  const std::string end = fmt::format("</{}>", name);
  if (xml.find(end) == kNotFound) return std::nullopt;
  return take_until(xml, end);
}

/// Servers write other characters than ASCII as they are, or else percent-encoded.
std::optional<char> entity_named(std::string_view name) {
  constexpr auto kNamed = std::to_array<std::pair<std::string_view, char>>(
      {{"amp", '&'}, {"lt", '<'}, {"gt", '>'}, {"quot", '"'}, {"apos", '\''}});
  for (const auto& [known, character] : kNamed) {
    if (name == known) return character;
  }
  if (!name.starts_with('#')) return std::nullopt;
  const bool is_hex = name.starts_with("#x");
  name.remove_prefix(is_hex ? 2 : 1);
  unsigned code = 128;
  std::from_chars(name.data(), name.data() + name.size(), code, is_hex ? 16 : 10);
  return code < 128 ? std::optional(static_cast<char>(code)) : std::nullopt;
}

std::string without_entities(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::size_t end = text[at] == '&' ? text.substr(at, 8).find(';') : kNotFound;
    const auto entity =
        end == kNotFound ? std::nullopt : entity_named(text.substr(at + 1, end - 1));
    plain += entity.value_or(text[at]);
    if (entity) at += end;
  }
  return plain;
}

[[noreturn]] void refuse_listing() { throw IoFault("the server's listing is malformed"); }

void require_readable_name(std::string_view name) {
  if (name != "." && name != ".." && name.find('\0') == kNotFound) return;
  throw LastingFault(
      fmt::format("it holds the name \"{}\", which no path can reach", printable(name)));
}

}  // namespace

std::string percent_encoded(std::string_view text, std::string_view kept) {
  std::string encoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    const bool is_plain = is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
                          c == '-' || c == '.' || c == '_' || c == '~';
    if (is_plain || (kept.find(c) != kNotFound && (c != '%' || escape_at(text.substr(at))))) {
      encoded += c;
    } else {
      encoded += fmt::format("%{:02X}", static_cast<std::uint8_t>(c));
    }
  }
  return encoded;
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    const auto escaped = escape_at(text);
    decoded += escaped.value_or(text.front());
    text.remove_prefix(escaped ? 3 : 1);
  }
  return decoded;
}

std::string hex_of(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  for (const char byte : bytes) {
    hex += kDigits[static_cast<std::uint8_t>(byte) / 16U];
    hex += kDigits[static_cast<std::uint8_t>(byte) % 16U];
  }
  return hex;
}

std::string base64_url(std::string_view bytes) {
  constexpr std::string_view kAlphabet =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
  std::string text;
  unsigned bits = 0;
  unsigned count = 0;
  for (const char byte : bytes) {
    bits = (bits << 8U) | static_cast<std::uint8_t>(byte);
    for (count += 8; count >= 6; count -= 6) text += kAlphabet[(bits >> (count - 6)) % 64];
  }
  if (count > 0) text += kAlphabet[(bits << (6 - count)) % 64];
  return text;
}

std::string redirect_target(std::string_view from, std::string_view location) {
  location = location.substr(0, location.find('#'));
  const UrlParts base(from);
  const std::size_t mark = location.find_first_of(":/?");
  if (mark != kNotFound && location[mark] == ':') return std::string(location);
  if (location.starts_with("//")) return fmt::format("{}:{}", base.scheme, location);
  if (location.starts_with('/')) return base.origin().append(location);
  const bool keeps_name = location.empty() || location.starts_with('?');
  const std::string_view start =
      keeps_name ? base.path : base.path.substr(0, base.path.rfind('/') + 1);
  return fmt::format("{}{}{}", base.origin(), start.empty() ? "/" : start, location);
}

std::string query_without_signature(std::string_view query) {
  // Those of S3, CloudFront, GCS and Azure.
  constexpr auto kSigning = std::to_array<std::string_view>(
      {"awsaccesskeyid", "googleaccessid", "expires", "signature", "policy", "key-pair-id", "sig",
       "se", "st", "sp", "sv", "spr", "skoid", "sktid", "skt", "ske", "sks", "skv"});
  const bool is_signed = lower_case(query).find("signature=") != kNotFound ||
                         query.starts_with("sig=") || query.find("&sig=") != kNotFound;
  if (!is_signed) return std::string(query);
  std::string rest;
  while (!query.empty()) {
    const std::string_view parameter = take_until(query, "&");
    const std::string name = lower_case(parameter.substr(0, parameter.find('=')));
    if (name.starts_with("x-amz-") || name.starts_with("x-goog-")) continue;
    if (std::ranges::count(kSigning, name) == 0)
      rest.append(rest.empty() ? "" : "&").append(parameter);
  }
  return rest;
}

std::optional<ContentRange> parse_content_range(std::string_view header) {
  if (take_until(header, " ") != "bytes") return std::nullopt;
  const auto first = parse_number<std::uint64_t>(take_until(header, "-"));
  const auto last = parse_number<std::uint64_t>(take_until(header, "/"));
  const auto total = parse_number<std::uint64_t>(header);
  if (!first || !last || !total || *first > *last || *last >= *total) return std::nullopt;
  return ContentRange{*first, *last, *total};
}

std::optional<std::int64_t> parse_iso_time(std::string_view text) {
  using namespace std::chrono;
  bool is_valid = text.size() >= 19;
  const auto number = [&](std::size_t at, std::size_t digits) {
    const auto value = parse_number<unsigned>(text.substr(std::min(at, text.size()), digits));
    is_valid = is_valid && value;
    return value.value_or(0);
  };
  const year_month_day date{year(static_cast<int>(number(0, 4))), month(number(5, 2)),
                            day(number(8, 2))};
  seconds time = hours(number(11, 2)) + minutes(number(14, 2)) + seconds(number(17, 2));
  if (const std::size_t sign = text.find_first_of("+-", 19); sign != kNotFound) {
    const minutes offset = hours(number(sign + 1, 2)) + minutes(number(text.size() - 2, 2));
    time += text[sign] == '+' ? -offset : offset;
  }
  if (!is_valid || !date.ok()) return std::nullopt;
  return (sys_days(date).time_since_epoch() + time).count();
}

FileStamp object_stamp(std::uint64_t size, std::string_view version, std::string_view query) {
  // The answer for a range of an empty object has no ETag.
  if (size == 0) return {.tag = 1};
  if (version.starts_with("W/")) version.remove_prefix(2);
  if (version.starts_with('"')) version.remove_prefix(1);
  if (version.ends_with('"')) version.remove_suffix(1);
  return {.size = size,
          .tag = Hash().add(version).add(query_without_signature(query)).value() | 1U};
}

std::string xml_text(std::string_view xml, std::string_view name) {
  return without_entities(take_element(xml, name).value_or(""));
}

BucketPage parse_bucket_page(std::string_view xml, std::string_view prefix) {
  if (xml.find("<ListBucketResult") == kNotFound) {
    throw LastingFault("the server's answer is not the listing of a bucket (check the endpoint)");
  }
  if (xml.find("</ListBucketResult>") == kNotFound) refuse_listing();
  const bool is_encoded = xml_text(xml, "EncodingType") == "url";
  const auto name_in = [&](std::string_view element, std::string_view field) {
    std::string key = xml_text(element, field);
    if (is_encoded) {
      std::ranges::replace(key, '+', ' ');
      key = percent_decoded(key);
    }
    if (!key.starts_with(prefix)) refuse_listing();
    return key.substr(prefix.size());
  };
  BucketPage page;
  const auto add = [&](std::string name, FileStamp stamp) {
    page.has_marker |= name.empty();
    if (name.empty()) return;
    const bool is_folder = name.ends_with('/');
    if (is_folder) name.pop_back();
    if (name.find('/') != kNotFound) refuse_listing();
    require_readable_name(name);
    const auto kind = is_folder ? FolderEntry::Kind::folder : FolderEntry::Kind::file;
    page.objects.push_back({{std::move(name), kind}, stamp});
  };
  for (std::string_view rest = xml; const auto object = take_element(rest, "Contents");) {
    const auto size = parse_number<std::uint64_t>(xml_text(*object, "Size"));
    if (!size) refuse_listing();
    add(name_in(*object, "Key"), object_stamp(*size, xml_text(*object, "ETag")));
  }
  for (std::string_view rest = xml; const auto folder = take_element(rest, "CommonPrefixes");) {
    add(name_in(*folder, "Prefix"), {});
  }
  if (xml_text(xml, "IsTruncated") != "true") return page;
  page.next_token = xml_text(xml, "NextContinuationToken");
  if (page.next_token.empty()) throw LastingFault("the server does not know ListObjectsV2");
  return page;
}

std::vector<FolderEntry> parse_web_index(std::string_view html) {
  const std::string title = xml_text(html, "title");
  if (!title.starts_with("Index of ") && !title.starts_with("Directory listing for ")) {
    throw LastingFault(
        "the server's page is not the index of a folder (turn on its autoindex, or name the files "
        "with braces or in a manifest)");
  }
  if (html.find("</html>") == kNotFound) refuse_listing();
  std::vector<FolderEntry> entries;
  for (take_until(html, "<a href=\""); !html.empty(); take_until(html, "<a href=\"")) {
    std::string link = without_entities(take_until(html, "\""));
    if (link.starts_with("./")) link.erase(0, 2);
    const bool is_folder = link.ends_with('/');
    if (is_folder) link.pop_back();
    // Other links lead up or away, or sort the table.
    if (link.empty() || link == ".." || link.starts_with("mailto:")) continue;
    if (link.find_first_of("/?#") != kNotFound) continue;
    const std::string plain = percent_decoded(link);
    if (plain.find('/') != kNotFound) refuse_listing();
    require_readable_name(plain);
    std::string name;
    for (std::size_t at = 0; at < plain.size(); ++at) {
      const bool would_mislead = plain[at] == '?' || escape_at(std::string_view(plain).substr(at));
      name += would_mislead ? percent_encoded(plain.substr(at, 1)) : plain.substr(at, 1);
    }
    entries.push_back({name, is_folder ? FolderEntry::Kind::folder : FolderEntry::Kind::file});
  }
  return entries;
}

}  // namespace stoker
