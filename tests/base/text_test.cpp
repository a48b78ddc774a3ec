#include "base/text/text.hpp"

#include "stoker/errors.hpp"
#include "tests/support/catch.hpp"

namespace stoker {
namespace {

TEST_CASE("printable text is left alone") {
  for (const char* text : {"", "a b\\c~", "\u00a0é猫🐈\U0010ffff"}) CHECK(printable(text) == text);
}

TEST_CASE("controls and stray bytes are escaped, once") {
  for (const auto& [raw, shown] : {
           std::pair<std::string, std::string>{std::string(1, '\0'), R"(\x00)"},
           {"a\n\x1b[2J\x7f", R"(a\x0a\x1b[2J\x7f)"},
           {"caf\xe9.jpg", R"(caf\xe9.jpg)"},            // Latin-1.
           {"\xe7\x8c", R"(\xe7\x8c)"},                  // Cut short.
           {"\xc2\x9b", R"(\xc2\x9b)"},                  // A C1 control.
           {"\xe2\x80\xa8", R"(\xe2\x80\xa8)"},          // The line separator.
           {"\xe0\x80\xaf", R"(\xe0\x80\xaf)"},          // An overlong slash.
           {"\xed\xa0\x80", R"(\xed\xa0\x80)"},          // A surrogate.
           {"\xf4\x90\x80\x80", R"(\xf4\x90\x80\x80)"},  // Past U+10FFFF.
       }) {
    CHECK(printable(raw) == shown);
    CHECK(printable(shown) == shown);
    CHECK(SampleError(raw, 0).what() == shown);
  }
}

TEST_CASE("sizes are shown in the greatest unit that they fill") {
  CHECK(format_bytes(1023) == "1023 bytes");
  CHECK(format_bytes(1536) == "1.5 KiB");
  CHECK(format_bytes(16U << 20U) == "16.0 MiB");
  CHECK(format_bytes(std::uint64_t{1} << 50U) == "1024.0 TiB");
}

TEST_CASE("a near name is suggested, and otherwise all are listed") {
  const std::array<std::string_view, 3> known = {"image", "label", "mask"};
  CHECK(suggestion("lable", known) == R"(did you mean "label"?)");
  CHECK(suggestion("weights", known) == R"(expected "image", "label" or "mask")");
  CHECK(suggestion("image", {}) == "there are none here");
}

}  // namespace
}  // namespace stoker
