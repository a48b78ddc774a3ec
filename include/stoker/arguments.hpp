#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "stoker/export.hpp"

namespace stoker {

/// An argument that is one value or several, as in torchvision: `224` or `{224, 320}`.
template <class T>
struct OneOrMore {
  OneOrMore() = default;
  OneOrMore(T value) : values{std::move(value)} {}
  template <std::convertible_to<T> From>
    requires std::is_class_v<T>
  OneOrMore(const From& value) : values{T(value)} {}
  OneOrMore(std::initializer_list<T> list) : values(list) {}
  OneOrMore(std::vector<T> list) : values(std::move(list)) {}

  std::vector<T> values;
};

/// An argument that is one number, several, or a word: `0`, `{1, 2, 3}` or `"random"`.
struct NumbersOrWord {
  NumbersOrWord(double number) : numbers(number) {}
  NumbersOrWord(std::initializer_list<double> list) : numbers(list) {}
  NumbersOrWord(std::vector<double> list) : numbers(std::move(list)) {}
  template <std::convertible_to<std::string> Text>
  NumbersOrWord(const Text& text) : word(text) {}

  OneOrMore<double> numbers;
  std::optional<std::string> word;  ///< If set, `numbers` is ignored.
};

/// One path or a list of them. The built-in sources take globs and brace ranges in each.
using Paths = OneOrMore<std::filesystem::path>;

class Description;

/// Collects the arguments of a source or an op from its `describe`:
///
///     void describe(st::Arguments& argument) {
///       argument.required("size", size);
///       argument("p", p);
///     }
///
/// That one function drives reading and writing pipeline files, and the suggestions in errors.
class STOKER_API Arguments {
 public:
  /// An argument of an enumeration type. Pipeline files give its value by name.
  struct Choice {
    static constexpr std::uint8_t kUnset = 255;

    std::uint8_t* value;
    std::span<const std::string_view> names;
  };

  /// An argument that is a vector of objects, each of which has a `describe` of its own.
  struct Objects {
    void* vector;
    std::size_t (*size)(void* vector);
    void (*reset)(void* vector, std::size_t size);  ///< Leaves that many default objects.
    Arguments (*arguments)(void* vector, std::size_t number);
  };

  /// In a pipeline file, a relative path starts at the file's folder, also in a list or a map.
  using Target = std::variant<
      bool*, int*, std::int64_t*, std::uint64_t*, float*, double*, std::string*,
      std::filesystem::path*, Choice, std::optional<int>*, std::optional<std::int64_t>*,
      std::optional<double>*, std::optional<std::string>*, std::optional<std::filesystem::path>*,
      std::array<double, 2>*, OneOrMore<int>*, OneOrMore<double>*, Paths*, std::vector<int>*,
      std::vector<std::vector<int>>*, std::vector<std::int64_t>*, std::vector<float>*,
      std::vector<double>*, std::vector<std::string>*, std::vector<std::filesystem::path>*,
      std::map<std::string, Paths>*, std::map<std::string, std::vector<std::string>>*,
      NumbersOrWord*, Description*, std::map<std::string, double>*, Objects>;

  struct Entry {
    std::string_view key;
    Target target;
    bool required;
  };

  /// Describes an optional argument. If a file leaves it out, it keeps its current value.
  template <class T>
  void operator()(std::string_view key, T& value) {
    add({key, target(value), false});
  }

  template <class T>
  void required(std::string_view key, T& value) {
    add({key, target(value), true});
  }

  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }

 private:
  template <class T>
  static Target target(T& value) {
    if constexpr (std::is_enum_v<T>) {
      static_assert(sizeof(T) == 1, "give the enumeration the underlying type std::uint8_t");
      return Choice{reinterpret_cast<std::uint8_t*>(&value), names_of(value)};
    } else {
      static_assert(std::is_constructible_v<Target, T*>, "see Arguments::Target for the types");
      return &value;
    }
  }

  template <class T>
    requires requires(T object, Arguments& arguments) { object.describe(arguments); }
  static Target target(std::vector<T>& objects) {
    using Vector = std::vector<T>;
    return Objects{
        &objects, [](void* vector) { return static_cast<Vector*>(vector)->size(); },
        [](void* vector, std::size_t size) { *static_cast<Vector*>(vector) = Vector(size); },
        [](void* vector, std::size_t number) {
          Arguments arguments;
          static_cast<Vector*>(vector)->at(number).describe(arguments);
          return arguments;
        }};
  }

  void add(const Entry& entry);

  std::vector<Entry> entries_;
};

/// What a source or an op provides, to be named in a pipeline.
template <class T>
concept Described = requires(T value, Arguments& arguments) {
  { T::name } -> std::convertible_to<std::string_view>;
  value.describe(arguments);
};

/// Any source, op or function, reduced to its name and the values of its arguments. As an argument
/// of a source around a source, it is written like a pipeline's source: `{"type": NAME, ...}`.
class STOKER_API Description {
 public:
  /// Names nothing, and is refused by a pipeline.
  Description() = default;

  template <Described T>
  Description(T value) : name_(T::name) {
    Arguments arguments;
    value.describe(arguments);
    capture(arguments);
  }

 private:
  friend class Pipeline;
  friend struct DescriptionJson;

  void capture(const Arguments& arguments);

  std::string name_;
  std::vector<std::uint8_t> arguments_;
};

}  // namespace stoker
