#pragma once

// JSON as users write it, and its mapping to described arguments. All of it throws PipelineError.

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <string_view>

#include "stoker/arguments.hpp"

namespace stoker {

using Json = nlohmann::ordered_json;

/// Parses at most 64 MiB and 32 levels. Takes comments, a byte-order mark and UTF-16; refuses a
/// key that an object has twice.
Json parse_json(std::string_view text);

/// `indent` -1 gives one line.
std::string dump_json(const Json& json, int indent);

/// A value as a message shows it, cut short if long.
std::string quote(const Json& value);

/// Appends `key` to the path of a value in a document, giving `fields.image.ops[1].size`, say.
std::string member_path(std::string_view where, std::string_view key);

[[noreturn]] void refuse(std::string_view where, std::string_view problem);
[[noreturn]] void refuse_value(std::string_view where, std::string_view expected,
                               const Json& found);

/// Sets each described argument from an object. Keys that are neither described nor among
/// `other_keys` are refused with a suggestion. Relative paths start at `folder`.
void read_arguments(const Json& object, const Arguments& arguments, std::string_view where,
                    std::span<const std::string_view> other_keys = {},
                    const std::filesystem::path& folder = {});

/// Adds each described argument to an object.
void write_arguments(const Arguments& arguments, Json& object);

/// Converts between a description and `{"type": NAME, arguments...}`, without checking them.
struct DescriptionJson {
  static Description read(const Json& json, std::string_view where);
  static Json write(const Description& description);
};

template <class T>
Arguments arguments_of(T& described) {
  Arguments arguments;
  described.describe(arguments);
  return arguments;
}

}  // namespace stoker
