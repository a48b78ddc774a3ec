#include "base/text/json_path.hpp"

#include "base/text/characters.hpp"

namespace stoker {
namespace {

std::optional<std::string> value_of_each(std::string_view list, std::string_view path) {
  std::string values = "[";
  JsonObject item;
  for (list = trimmed(list.substr(1)); !list.starts_with(']'); list = trimmed(list)) {
    if (list.starts_with(',')) {
      values += ", ";
      list.remove_prefix(1);
    }
    if (!item.read(list)) return std::nullopt;
    list.remove_prefix(item.size);
    const JsonText value = value_at(item, path).value_or(JsonText{"null"});
    const std::string_view quote = value.kind == JsonText::Kind::string ? "\"" : "";
    values.append(quote).append(value.written).append(quote);
  }
  return values + "]";
}

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): each call takes a part off the path.
std::optional<JsonText> value_at(const JsonObject& object, std::string_view path) {
  std::optional<JsonText> exact;
  std::optional<JsonText> nested;
  std::string room;
  for (const auto& [written, value] : object.members) {
    const std::string_view key = written.decoded(room);
    if (key == path) exact = value;
    if (!path.starts_with(key) || !path.substr(key.size()).starts_with('.')) continue;
    JsonObject inner;
    if (value.kind != JsonText::Kind::other || !inner.read(value.written)) continue;
    if (const auto found = value_at(inner, path.substr(key.size() + 1))) nested = found;
  }
  return exact ? exact : nested;
}

std::optional<std::string> values_at(const JsonObject& object, std::string_view path) {
  for (std::size_t dot = 0; (dot = path.find('.', dot + 1)) != std::string_view::npos;) {
    const auto list = value_at(object, path.substr(0, dot));
    if (list && list->kind == JsonText::Kind::other && list->written.starts_with('[')) {
      return value_of_each(list->written, path.substr(dot + 1));
    }
  }
  return std::nullopt;
}

}  // namespace stoker
