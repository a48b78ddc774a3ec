#include "base/text/json.hpp"

#include <nlohmann/json.hpp>
#include <set>
#include <vector>

#include "base/system/faults.hpp"
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "base/text/text_file.hpp"
#include "base/text/url.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

constexpr std::size_t kMaxDepth = 32;

// An ordered object finds a key by looking at them all, so filling one takes quadratic time.
constexpr std::size_t kMaxKeys = 1024;

/// A first pass that builds nothing, and refuses deep nesting, huge objects and duplicate keys.
/// A parser callback could do the same, but takes quadratic time on a list of objects.
class LimitCheck final : public Json::json_sax_t {
 public:
  bool start_object(std::size_t /*size*/) override { return open(); }
  bool start_array(std::size_t /*size*/) override { return open(); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(std::string& name) override {
    if (!keys_.back().insert(name).second) {
      refuse("", fmt::format("the key {} appears twice in one object", quote(name)));
    }
    if (keys_.back().size() > kMaxKeys) {
      refuse("", fmt::format("an object has more than the limit of {} keys", kMaxKeys));
    }
    return true;
  }

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(std::int64_t /*value*/) override { return true; }
  bool number_unsigned(std::uint64_t /*value*/) override { return true; }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return true; }
  bool string(std::string& /*value*/) override { return true; }
  bool binary(Json::binary_t& /*value*/) override { return true; }

  /// Syntax errors are left to the second pass, which stops at the same place and reports them.
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

 private:
  bool open() {
    if (keys_.size() == kMaxDepth) {
      refuse("", fmt::format("it nests deeper than {} levels", kMaxDepth));
    }
    keys_.emplace_back();
    return true;
  }
  bool close() {
    keys_.pop_back();
    return true;
  }

  std::vector<std::set<std::string>> keys_;  ///< The keys seen so far in each open object or list.
};

/// nlohmann's message without its "[json.exception.parse_error.101] parse error at ".
std::string plain_message(const Json::exception& error) {
  std::string_view message = error.what();
  message.remove_prefix(message.find("] ") + 2);
  constexpr std::string_view lead = "parse error at ";
  if (message.starts_with(lead)) message.remove_prefix(lead.size());
  return without_secrets_in(message).substr(0, 300);
}

/// Converts to UTF-8. Text that claims to be UTF-8 is not checked: comments may hold any bytes.
std::string decoded(std::string_view text) {
  try {
    const std::string encoding = declared_encoding(text);
    if (encoding != "UTF-8") return to_utf8(text, encoding);
    return std::string(text.substr(text.starts_with(kUtf8Mark) ? kUtf8Mark.size() : 0));
  } catch (const BadData& fault) {
    throw PipelineError(fault.what());
  }
}

}  // namespace

Json parse_json(std::string_view text) {
  require_document_size(text.size());
  const std::string utf8 = decoded(text);
  if (utf8.find_first_not_of(" \t\r\n") == std::string::npos) throw PipelineError("it is empty");

  try {
    LimitCheck limits;
    Json::sax_parse(utf8, &limits, Json::input_format_t::json, /*strict=*/true,
                    /*ignore_comments=*/true);
    return Json::parse(utf8, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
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
  const std::string text =
      without_secrets_in(value.dump(-1, ' ', false, Json::error_handler_t::replace));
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
