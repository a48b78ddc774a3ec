// The scanner of JSON objects, against nlohmann's parser.

#include "base/text/json_object.hpp"

#include <nlohmann/json.hpp>

#include "tests/fuzz/fuzz.hpp"

std::vector<std::string> fuzz::seeds() {
  return {
      R"({"a": "x\n\u00e9\ud83d\ude00\"\\ and eight more", "b": [1, -2.5e+3, {"c": [[], {}]}]})",
      "{ \"a\" :null,\r\n\"b\":true, \"\\u0041\": false, \"d\": 0, \"e\": -0.0E1}",
      R"({"a": NaN, "b": [-Infinity], "c": "\ud800 \udc00", "d": {"e": "}", "f": 1}})", "{}"};
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using nlohmann::json;
  std::string text(fuzz::as_text(data, size));
  for (char& c : text) c = static_cast<char>(c & 0x7f);  // Only the other checks UTF-8.
  stoker::JsonObject object;
  const bool is_valid = object.read(text);
  fuzz::require(object.size <= text.size(), "it stays within the text");
  if (!is_valid) {
    const bool is_object = text.starts_with('{') && text.find('\0') == std::string::npos;
    fuzz::require(!is_object || !json::accept(text), "a valid object is read");
    return 0;
  }
  text.resize(object.size);
  json found = json::object();
  std::string room;
  for (const auto& [key, value] : object.members) {
    json& member = found[std::string(key.decoded(room))];
    const std::string_view decoded = value.decoded(room);
    member = value.kind == stoker::JsonText::Kind::string ? json(decoded)
                                                          : json::parse(decoded, nullptr, false);
  }
  try {
    fuzz::require(found == json::parse(text), "the members are the same");
  } catch (const json::parse_error& error) {
    const auto has = [](std::string_view whole, const char* part) {
      return whole.find(part) != std::string::npos;
    };
    fuzz::require(has(text, "NaN") || has(text, "Infinity") || has(error.what(), "surrogate"),
                  error.what());
  } catch (const json::out_of_range&) {  // NOLINT(bugprone-empty-catch): a number such as 1e999
  }
  return 0;
}
