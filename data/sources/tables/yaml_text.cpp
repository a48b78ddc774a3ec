#include "data/sources/tables/yaml_text.hpp"

#include <fmt/core.h>

#include <map>
#include <new>
#include <nlohmann/json.hpp>

#include "base/system/faults.hpp"

#ifdef STOKER_WITH_YAML
#include <yaml.h>
#endif

namespace stoker {

#ifdef STOKER_WITH_YAML
namespace {

constexpr std::size_t kDeepestYaml = 64;

/// Aliases let a short text stand for a huge document, so the memory that it takes is limited.
constexpr std::size_t kMostYamlBytes = 256 << 20;
constexpr std::size_t kYamlNodeBytes = 128;

// NOLINTBEGIN(misc-no-recursion, cppcoreguidelines-pro-type-union-access)
class YamlReader {
 public:
  explicit YamlReader(std::string_view text) {
    if (::yaml_parser_initialize(&parser_) == 0) throw std::bad_alloc();
    const char* const start = text.empty() ? "" : std::to_address(text.begin());
    ::yaml_parser_set_input_string(&parser_, reinterpret_cast<const unsigned char*>(start),
                                   text.size());
  }
  YamlReader(const YamlReader&) = delete;
  YamlReader& operator=(const YamlReader&) = delete;
  ~YamlReader() {
    ::yaml_event_delete(&event_);
    ::yaml_parser_delete(&parser_);
  }

  nlohmann::json document() {
    next();  // The start of the stream.
    if (next() != YAML_DOCUMENT_START_EVENT) return nullptr;
    next();
    return node(0);
  }

 private:
  struct Anchored {
    nlohmann::json node;
    std::size_t bytes = 0;
    std::size_t height = 0;
  };

  static std::string name_in(const yaml_char_t* name) {
    return name == nullptr ? "" : reinterpret_cast<const char*>(name);
  }

  [[noreturn]] static void refuse_at(const yaml_mark_t& mark, std::string_view problem) {
    throw BadData(fmt::format("line {}: its YAML cannot be read: {}", mark.line + 1, problem));
  }

  yaml_event_type_t next() {
    ::yaml_event_delete(&event_);
    if (::yaml_parser_parse(&parser_, &event_) != 0) return event_.type;
    if (parser_.problem == nullptr) throw std::bad_alloc();
    refuse_at(parser_.problem_mark, parser_.problem);
  }

  void count(std::size_t bytes, std::size_t depth) {
    bytes_ += bytes;
    deepest_ = std::max(deepest_, depth);
    if (bytes_ > kMostYamlBytes) refuse_at(event_.start_mark, "it is too large");
    if (depth > kDeepestYaml) refuse_at(event_.start_mark, "it is nested too deeply");
  }

  /// The node that starts with the current event.
  nlohmann::json node(std::size_t depth) {
    if (event_.type == YAML_ALIAS_EVENT) {
      const auto found = anchors_.find(name_in(event_.data.alias.anchor));
      if (found == anchors_.end()) refuse_at(event_.start_mark, "an alias has no anchor");
      count(found->second.bytes, depth + found->second.height);
      return found->second.node;
    }
    const bool is_scalar = event_.type == YAML_SCALAR_EVENT;
    const bool is_list = event_.type == YAML_SEQUENCE_START_EVENT;
    const std::string anchor = name_in(is_scalar ? event_.data.scalar.anchor
                                       : is_list ? event_.data.sequence_start.anchor
                                                 : event_.data.mapping_start.anchor);
    const std::size_t before = bytes_;
    count(kYamlNodeBytes + (is_scalar ? event_.data.scalar.length : 0), depth);
    nlohmann::json made = is_scalar ? scalar() : is_list ? list(depth + 1) : mapping(depth + 1);
    if (!anchor.empty()) {
      anchors_[anchor] = {made, bytes_ - before, deepest_ - depth};
      count(bytes_ - before, depth);
    }
    return made;
  }

  [[nodiscard]] nlohmann::json scalar() const {
    const auto& found = event_.data.scalar;
    std::string text(reinterpret_cast<const char*>(found.value), found.length);
    const bool is_null = text.empty() || text == "~" || text == "null";
    if (is_null && found.style == YAML_PLAIN_SCALAR_STYLE) return nullptr;
    return text;
  }

  nlohmann::json list(std::size_t depth) {
    nlohmann::json items = nlohmann::json::array();
    while (next() != YAML_SEQUENCE_END_EVENT) items.push_back(node(depth));
    return items;
  }

  nlohmann::json mapping(std::size_t depth) {
    nlohmann::json members = nlohmann::json::object();
    while (next() != YAML_MAPPING_END_EVENT) {
      const nlohmann::json key = node(depth);
      next();
      nlohmann::json value = node(depth);
      if (key == "<<" && value.is_object()) {
        for (const auto& [name, merged] : value.items()) members.emplace(name, merged);
      } else if (key.is_string()) {
        members[key.get<std::string>()] = std::move(value);
      }
    }
    return members;
  }

  yaml_parser_t parser_{};
  yaml_event_t event_{};
  std::map<std::string, Anchored> anchors_;
  std::size_t bytes_ = 0;
  std::size_t deepest_ = 0;
};
// NOLINTEND(misc-no-recursion, cppcoreguidelines-pro-type-union-access)

}  // namespace

nlohmann::json parse_yaml(std::string_view text) { return YamlReader(text).document(); }
#else
nlohmann::json parse_yaml(std::string_view /*text*/) {
  throw BadData(
      "its YAML describes the dataset, and this build of Stoker cannot read that (install "
      "libyaml-dev and build again, or name the files with a pattern)");
}
#endif

}  // namespace stoker
