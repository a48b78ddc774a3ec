// Reads and writes described arguments as JSON.

#include "stoker/arguments.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "base/text/url.hpp"

namespace stoker {
namespace {

/// Sets one argument from one JSON value.
class Reader {
 public:
  Reader(const Json& json, std::string where, const std::filesystem::path& folder)
      : json_(json), where_(std::move(where)), folder_(folder) {}

  void operator()(bool* target) const {
    expect(json_.is_boolean(), "true or false");
    *target = json_.get<bool>();
  }

  template <std::integral T>
  void operator()(T* target) const {
    expect(json_.is_number(), "a whole number");
    if (json_.is_number_unsigned()) {
      *target = narrow<T>(json_.get<std::uint64_t>());
    } else if (json_.is_number_integer()) {
      *target = narrow<T>(json_.get<std::int64_t>());
    } else {
      const auto value = json_.get<double>();
      expect(value == std::floor(value), "a whole number");
      if (!(std::abs(value) <= 0x1p53)) out_of_range<T>();
      *target = narrow<T>(static_cast<std::int64_t>(value));
    }
  }

  void operator()(double* target) const {
    expect(json_.is_number() && std::isfinite(json_.get<double>()), "a finite number");
    *target = json_.get<double>();
  }

  void operator()(float* target) const {
    double value = 0;
    (*this)(&value);
    expect(std::abs(value) <= std::numeric_limits<float>::max(), "a number that fits in float32");
    *target = static_cast<float>(value);
  }

  void operator()(std::string* target) const {
    expect(json_.is_string(), "a string");
    *target = json_.get<std::string>();
  }

  void operator()(std::filesystem::path* target) const {
    std::string text;
    (*this)(&text);
    expect(!text.empty() && text.find('\0') == std::string::npos, "a path");
    if (is_url(text)) {
      *target = text;
      return;
    }
    refuse_unreadable(text);
    // "." is dropped, but ".." is kept, since after a symbolic link it does not cancel a part.
    target->clear();
    for (const auto& part : folder_ / text) {
      if (!part.empty() && part != ".") *target /= part;
    }
  }

  template <class T>
  void operator()(std::optional<T>* target) const {
    target->reset();
    if (!json_.is_null()) (*this)(&target->emplace());
  }

  void operator()(std::array<double, 2>* target) const {
    expect(json_.is_array() && json_.size() == 2, "a list of two numbers");
    for (std::size_t i = 0; i < 2; ++i) element(i)(&(*target)[i]);
  }

  template <class T>
  void operator()(std::vector<T>* target) const {
    expect(json_.is_array(), "a list");
    target->resize(json_.size());
    for (std::size_t i = 0; i < json_.size(); ++i) element(i)(&(*target)[i]);
  }

  template <class T>
  void operator()(OneOrMore<T>* target) const {
    constexpr bool numbers = std::is_arithmetic_v<T>;
    expect(json_.is_array() ? !json_.empty()
           : numbers        ? json_.is_number()
                            : json_.is_string(),
           numbers ? "a number or a list of numbers" : "a path or a list of paths");
    if (json_.is_array()) {
      (*this)(&target->values);
    } else {
      target->values.resize(1);
      (*this)(target->values.data());
    }
  }

  template <class T>
  void operator()(std::map<std::string, T>* target) const {
    expect(json_.is_object(), "an object");
    target->clear();
    for (auto member = json_.begin(); member != json_.end(); ++member) {
      Reader(member.value(), member_path(where_, member.key()), folder_)(&(*target)[member.key()]);
    }
  }

  void operator()(NumbersOrWord* target) const {
    target->word.reset();
    if (json_.is_string()) {
      (*this)(&target->word);
    } else {
      (*this)(&target->numbers);
    }
  }

  void operator()(Description* target) const { *target = DescriptionJson::read(json_, where_); }

  void operator()(Arguments::Objects objects) const {
    expect(json_.is_array(), "a list");
    objects.reset(objects.vector, json_.size());
    for (std::size_t i = 0; i < json_.size(); ++i) {
      read_arguments(json_[i], objects.arguments(objects.vector, i),
                     fmt::format("{}[{}]", where_, i), {}, folder_);
    }
  }

  void operator()(Arguments::Choice choice) const {
    expect(json_.is_string(), list_of(choice.names));
    const auto& text = json_.get_ref<const std::string&>();
    const auto found = std::ranges::find(choice.names, text);
    if (found == choice.names.end()) {
      refuse(where_,
             fmt::format("unknown value {}; {}", quote(json_), suggestion(text, choice.names)));
    }
    *choice.value = static_cast<std::uint8_t>(found - choice.names.begin());
  }

 private:
  void expect(bool holds, std::string_view expected) const {
    if (!holds) refuse_value(where_, expected, json_);
  }

  template <class T>
  [[noreturn]] void out_of_range() const {
    using Range = std::numeric_limits<T>;
    refuse_value(where_, fmt::format("a whole number from {} to {}", Range::min(), Range::max()),
                 json_);
  }

  template <class T, class From>
  [[nodiscard]] T narrow(From value) const {
    if (!std::in_range<T>(value)) out_of_range<T>();
    return static_cast<T>(value);
  }

  [[nodiscard]] Reader element(std::size_t i) const {
    return {json_[i], fmt::format("{}[{}]", where_, i), folder_};
  }

  /// A URL or a command may hold a secret, so only its start is quoted.
  void refuse_unreadable(const std::string& path) const {
    if (path.starts_with("pipe:") || path == "-") {
      refuse(where_,
             fmt::format("\"{}\" is a pipe, which only a WebDataset can read, and only by a "
                         "path (use /dev/stdin or a named pipe)",
                         path == "-" ? path : "pipe:..."));
    }
    if (const std::size_t mark = path.find("://"); mark != std::string::npos) {
      refuse(where_,
             fmt::format("\"{}...\" is a URL that cannot be read: one must start with s3://, "
                         "gs://, https:// or http://",
                         printable(path.substr(0, mark + 3))));
    }
    if (const std::size_t mark = path.find(":/");
        mark != std::string::npos && is_url(path.substr(0, mark) + "://")) {
      refuse(where_, "a URL needs two slashes after the colon (pathlib drops one: pass a str)");
    }
  }

  const Json& json_;
  std::string where_;
  const std::filesystem::path& folder_;
};

struct Writer {
  template <class T>
  Json operator()(T* value) const {
    return *value;
  }
  Json operator()(std::filesystem::path* value) const { return value->string(); }
  template <class T>
  Json operator()(std::optional<T>* value) const {
    return *value ? (*this)(&**value) : Json();
  }
  template <class T>
  Json operator()(std::vector<T>* values) const {
    Json list = Json::array();
    for (T& value : *values) list.push_back((*this)(&value));
    return list;
  }
  template <class T>
  Json operator()(std::map<std::string, T>* values) const {
    Json object = Json::object();
    for (auto& [key, value] : *values) object[key] = (*this)(&value);
    return object;
  }
  template <class T>
  Json operator()(OneOrMore<T>* value) const {
    return value->values.size() == 1 ? (*this)(value->values.data()) : (*this)(&value->values);
  }
  Json operator()(NumbersOrWord* value) const {
    return value->word ? Json(*value->word) : (*this)(&value->numbers);
  }
  Json operator()(Description* value) const { return DescriptionJson::write(*value); }
  Json operator()(Arguments::Objects objects) const {
    Json list = Json::array();
    for (std::size_t i = 0; i < objects.size(objects.vector); ++i) {
      write_arguments(objects.arguments(objects.vector, i), list.emplace_back(Json::object()));
    }
    return list;
  }
  Json operator()(Arguments::Choice choice) const {
    if (*choice.value == Arguments::Choice::kUnset) return nullptr;
    return *choice.value < choice.names.size() ? Json(choice.names[*choice.value])
                                               : Json(*choice.value);
  }
};

}  // namespace

void read_arguments(const Json& object, const Arguments& arguments, std::string_view where,
                    std::span<const std::string_view> other_keys,
                    const std::filesystem::path& folder) {
  if (!object.is_object()) refuse_value(where, "an object", object);
  std::vector<std::string_view> known(other_keys.begin(), other_keys.end());
  for (const auto& entry : arguments.entries()) known.push_back(entry.key);
  for (auto member = object.begin(); member != object.end(); ++member) {
    if (std::ranges::find(known, member.key()) != known.end()) continue;
    refuse(where,
           fmt::format("unknown key {}; {}", quote(member.key()), suggestion(member.key(), known)));
  }
  for (const auto& entry : arguments.entries()) {
    const auto member = object.find(std::string(entry.key));
    if (member != object.end()) {
      std::visit(Reader(*member, member_path(where, entry.key), folder), entry.target);
    } else if (entry.required) {
      refuse(where, fmt::format("the key \"{}\" is missing", entry.key));
    }
  }
}

void write_arguments(const Arguments& arguments, Json& object) {
  for (const auto& entry : arguments.entries()) {
    object[std::string(entry.key)] = std::visit(Writer(), entry.target);
  }
}

Description DescriptionJson::read(const Json& json, std::string_view where) {
  if (!json.is_object() || !json.contains("type") || !json.at("type").is_string()) {
    refuse_value(where, R"({"type": NAME, ...})", json);
  }
  Description description;
  description.name_ = json.at("type").get<std::string>();
  Json arguments = json;
  arguments.erase("type");
  description.arguments_ = Json::to_cbor(arguments);
  return description;
}

Json DescriptionJson::write(const Description& description) {
  if (description.arguments_.empty()) return nullptr;
  Json json = {{"type", description.name_}};
  json.update(Json::from_cbor(description.arguments_));
  return json;
}

void Arguments::add(const Entry& entry) { entries_.push_back(entry); }

void Description::capture(const Arguments& arguments) {
  Json object = Json::object();
  write_arguments(arguments, object);
  arguments_ = Json::to_cbor(object);
}

}  // namespace stoker
