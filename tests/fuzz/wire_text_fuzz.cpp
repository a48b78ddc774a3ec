// What servers send: listings, headers and redirects.

#include "data/storage/remote/wire_text.hpp"

#include "stoker/faults.hpp"
#include "tests/fuzz/fuzz.hpp"

std::vector<std::string> fuzz::seeds() {
  const std::string page =
      "<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>a&amp;b"
      "</NextContinuationToken><Contents><Key>p/a+b%2B</Key><ETag>&#34;1f&#34;</ETag><Size>2</"
      "Size>"
      "</Contents><CommonPrefixes><Prefix>p/c/</Prefix></CommonPrefixes>"
      "<EncodingType>url</EncodingType></ListBucketResult>";
  return {page,
          R"(<html><title>Index of /</title><a href="../">..</a><a href="a%2541%3F/">a</a></html>)",
          "bytes 10-19/200",
          "2030-01-31T12:00:00.5+01:00",
          "https://a:b@c:1/d/../e/./f?X-Amz-Signature=1&g=2",
          "../g?h#i"};
}

namespace {

void require_plain(const stoker::FolderEntry& entry) {
  fuzz::require(entry.name.find_first_of(std::string_view("/\0", 2)) == std::string::npos &&
                    entry.name != "." && entry.name != "..",
                "a name stays in its folder");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace stoker;
  const std::string_view text = fuzz::as_text(data, size);
  try {
    for (const ListedObject& object : parse_bucket_page(text, "p/").objects)
      require_plain(object.entry);
  } catch (const IoFault&) {  // NOLINT(bugprone-empty-catch): malformed
  }
  try {
    for (const FolderEntry& entry : parse_web_index(text)) require_plain(entry);
  } catch (const IoFault&) {  // NOLINT(bugprone-empty-catch)
  }
  fuzz::require(percent_decoded(percent_encoded(text)) == text, "escapes can be undone");
  if (const auto range = parse_content_range(text)) {
    fuzz::require(range->first <= range->last && range->last < range->total,
                  "a range is in its object");
  }
  parse_iso_time(text);
  query_without_signature(text);
  without_secrets_in(text);
  if (const std::string url = redirect_target("http://host/a/b?c", text); is_url(url)) {
    const std::string plain = without_secrets(normal_path(url));
    const UrlParts parts(plain);
    fuzz::require(parts.user.empty() && parts.query.empty(), "no secret is left");
    fuzz::require(parts.host == UrlParts(url).host, "the host stays the same");
    fuzz::require(plain.find("/../", parts.origin().size()) == std::string::npos,
                  "no step up is left");
  }
  return 0;
}
