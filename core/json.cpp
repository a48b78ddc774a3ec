#include "core/json.hpp"

#include <nlohmann/json.hpp>
#include <set>
#include <vector>

#include "core/text.hpp"
#include "core/text_file.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

constexpr int kMaxDepth = 32;

/// nlohmann's message without its "[json.exception.parse_error.101] parse error at ".
std::string plain_message(const Json::exception& error) {
  std::string_view message = error.what();
  message.remove_prefix(message.find("] ") + 2);
  constexpr std::string_view lead = "parse error at ";
  if (message.starts_with(lead)) message.remove_prefix(lead.size());
  return std::string(message.substr(0, 300));
}

}  // namespace

Json parse_json(std::string_view text) {
  require_document_size(text.size());
  const std::string utf8 = to_utf8(text);
  if (utf8.find_first_not_of(" \t\r\n") == std::string::npos) throw PipelineError("it is empty");

  std::vector<std::set<std::string>> open_objects;
  const auto watch = [&](int depth, Json::parse_event_t event, const Json& value) {
    using Event = Json::parse_event_t;
    if (depth > kMaxDepth) refuse("", fmt::format("it nests deeper than {} levels", kMaxDepth));
    if (event == Event::object_start) open_objects.emplace_back();
    if (event == Event::object_end) open_objects.pop_back();
    if (event == Event::key && !open_objects.back().insert(value.get<std::string>()).second) {
      refuse("", fmt::format("the key {} appears twice in one object", quote(value)));
    }
    return true;
  };
  try {
    return Json::parse(utf8, watch, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    throw PipelineError("not valid JSON: " + plain_message(error));
  }
}

std::string dump_json(const Json& json, int indent) {
  try {
    return json.dump(indent);
  } catch (const Json::exception& error) {
    throw PipelineError("a name or path is not UTF-8, so JSON cannot hold it: " +
                        plain_message(error));
  }
}

std::string quote(const Json& value) {
  constexpr std::size_t longest = 60;
  const std::string text = value.dump(-1, ' ', false, Json::error_handler_t::replace);
  return text.size() <= longest ? text : text.substr(0, longest) + "...";
}

std::string member_path(std::string_view where, std::string_view key) {
  return where.empty() ? std::string(key) : fmt::format("{}.{}", where, key);
}

void refuse(std::string_view where, std::string_view problem) {
  throw PipelineError(where.empty() ? std::string(problem) : fmt::format("{}: {}", where, problem));
}

void refuse_value(std::string_view where, std::string_view expected, const Json& found) {
  refuse(where, fmt::format("expected {}, found {}", expected, quote(found)));
}

}  // namespace stoker
