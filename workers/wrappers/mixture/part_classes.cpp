#include "workers/wrappers/mixture/part_classes.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <unordered_map>

#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "pipeline/pixels/elements.hpp"

namespace stoker {
namespace {

constexpr auto kClassColumnNames =
    std::to_array<std::string_view>({"label", "labels", "target", "cls"});
constexpr std::string_view kToKeepNumbers =
    R"(or if a number means the same in all parts, add "classes" to the mixture's accept)";

/// Whole numbers, or a 0 or 1 for each class.
bool can_hold_classes(const Column& column, std::size_t classes) {
  if (column.kind == Column::Kind::bytes || column.kind == Column::Kind::any_tensor) return false;
  return is_integer(column.dtype) ||
         column.shape == Shape::of({static_cast<std::int32_t>(classes)});
}

/// The columns that the source has marked, or else that with a label's name, or else every single
/// whole number.
std::vector<std::size_t> class_columns(const Catalog& catalog) {
  if (catalog.classes.empty()) return {};
  const Schema& schema = catalog.schema;
  const auto those = [&](const auto& passes) {
    std::vector<std::size_t> found;
    for (std::size_t column = 0; column < schema.size(); ++column) {
      if (passes(schema[column])) found.push_back(column);
    }
    return found;
  };
  const std::uint32_t hash = hash_of_classes(catalog.classes);
  auto marked = those([&](const Column& column) { return column.classes == hash; });
  if (!marked.empty()) return marked;
  for (const std::string_view name : kClassColumnNames) {
    const std::size_t at = column_named(schema, name);
    if (at < schema.size() && can_hold_classes(schema[at], catalog.classes.size())) return {at};
  }
  return those([](const Column& column) {
    return column.kind == Column::Kind::tensor && column.shape.rank == 0 &&
           is_integer(column.dtype) && column.classes == 0;
  });
}

bool starts_with(const std::vector<std::string>& whole, const std::vector<std::string>& start) {
  return start.size() <= whole.size() && std::equal(start.begin(), start.end(), whole.begin());
}

/// What one part's numbers in a column stand for.
struct Meaning {
  std::string_view part;
  std::uint32_t hash = 0;          ///< 0 if they are only numbers.
  const Catalog* named = nullptr;  ///< Set if its classes are their names.
  bool is_certain = false;
};

std::string difference(const Meaning& one, const Meaning& other) {
  if (one.hash == 0 || other.hash == 0) {
    return fmt::format(R"(the part "{}" names its classes, and "{}" has only numbers)",
                       (one.hash == 0 ? other : one).part, (one.hash == 0 ? one : other).part);
  }
  if (one.named != nullptr && other.named != nullptr) {
    const std::vector<std::string>& classes = one.named->classes;
    const auto [here, there] = std::ranges::mismatch(classes, other.named->classes);
    if (here != classes.end() && there != other.named->classes.end()) {
      return fmt::format(R"({} is "{}" in the part "{}" and "{}" in "{}")", here - classes.begin(),
                         printable(*here), one.part, printable(*there), other.part);
    }
  }
  return fmt::format(R"(the parts "{}" and "{}" have different classes)", one.part, other.part);
}

void require_among(const std::vector<std::string>& classes, const Meaning& meaning,
                   const std::string& where) {
  std::vector<std::string> own = meaning.named->classes;
  std::erase(own, Catalog::kNoClass);
  const std::vector<std::int64_t> numbers = numbers_among(classes, own);
  const auto missing = std::ranges::find(numbers, -1);
  if (missing == numbers.end()) return;
  refuse(member_path(where, "classes"),
         fmt::format(R"(it lacks {} of the classes of the part "{}", such as "{}")",
                     std::ranges::count(numbers, -1), meaning.part,
                     printable(own[to_size(missing - numbers.begin())])));
}

}  // namespace

bool holds_classes(const Catalog& catalog, std::size_t column) {
  return std::ranges::count(class_columns(catalog), column) > 0;
}

std::vector<std::string> common_classes(const Mixture& mixture, std::span<const Catalog> parts) {
  if (!mixture.classes.empty()) return mixture.classes;
  const auto count_of = [](const Catalog& part) { return part.classes.size(); };
  const std::vector<std::string>& longest = std::ranges::max_element(parts, {}, count_of)->classes;
  const auto agrees = [&](const Catalog& part) { return starts_with(longest, part.classes); };
  return std::ranges::all_of(parts, agrees) ? longest : std::vector<std::string>();
}

bool needs_renumbering(const Mixture& mixture, std::span<const Catalog> parts,
                       std::span<const std::size_t> columns,
                       const std::vector<std::string>& classes, const std::string& where) {
  if (!mixture.accept.empty()) return false;
  std::vector<Meaning> meanings;
  std::string_view name;
  for (std::size_t number = 0; number < parts.size(); ++number) {
    const Catalog& part = parts[number];
    if (columns[number] >= part.schema.size()) continue;
    const Column& column = part.schema[columns[number]];
    name = column.name;
    Meaning& meaning = meanings.emplace_back(Meaning{mixture.parts[number].name, column.classes});
    if (!holds_classes(part, columns[number])) continue;
    meaning = {meaning.part, hash_of_classes(part.classes), &part,
               column.classes != 0 || class_columns(part).size() == 1};
  }

  const auto refuse_unlike = [&](const Meaning& meaning, std::string_view advice) {
    const auto is_unlike = [&](const Meaning& other) { return other.hash != meaning.hash; };
    // Lists of which one is the start of the other agree, so another pair makes a better example.
    auto other = std::ranges::find_if(meanings, [&](const Meaning& each) {
      return is_unlike(each) && meaning.named != nullptr && each.named != nullptr &&
             !starts_with(meaning.named->classes, each.named->classes);
    });
    if (other == meanings.end()) other = std::ranges::find_if(meanings, is_unlike);
    if (other == meanings.end()) return;
    refuse(where, fmt::format(R"(the numbers in "{}" would mean several things: {}; {}, {})", name,
                              difference(meaning, *other), advice, kToKeepNumbers));
  };
  for (const Meaning& meaning : meanings) {
    if (meaning.hash == 0 || meaning.named != nullptr) continue;
    refuse_unlike(meaning, "give that column the same classes in each part (other_classes)");
    return false;
  }
  const auto count_of = [](const Meaning& meaning) {
    return meaning.named == nullptr ? 0 : meaning.named->classes.size();
  };
  const Meaning& longest = *std::ranges::max_element(meanings, {}, count_of);
  if (longest.named == nullptr) return false;
  if (mixture.classes.empty() &&
      (classes.empty() || std::ranges::count(meanings, 0U, &Meaning::hash) > 0)) {
    refuse_unlike(longest, "list all the classes in the mixture's classes to have them renumbered");
    return false;
  }

  bool is_needed = false;
  for (const Meaning& meaning : meanings) {
    if (meaning.named == nullptr || meaning.named->classes == classes) continue;
    require_among(classes, meaning, where);
    if (meaning.is_certain) {
      is_needed = true;
    } else if (!starts_with(classes, meaning.named->classes)) {
      refuse(where, fmt::format(R"(it is not clear whether "{}" is the class in the part "{}"; )"
                                R"(name the column of classes "label")",
                                name, meaning.part));
    }
  }
  return is_needed;
}

std::vector<std::int64_t> numbers_among(const std::vector<std::string>& classes,
                                        const std::vector<std::string>& own) {
  std::unordered_map<std::string_view, std::int64_t> known;
  for (std::int64_t number = 0; const std::string& name : classes) known.emplace(name, number++);
  std::vector<std::int64_t> numbers;
  numbers.reserve(own.size());
  for (const std::string& name : own) {
    const auto found = known.find(name);
    const bool stays = numbers.size() < classes.size() && classes[numbers.size()] == name;
    numbers.push_back(stays ? std::ssize(numbers) : found == known.end() ? -1 : found->second);
  }
  return numbers;
}

}  // namespace stoker
