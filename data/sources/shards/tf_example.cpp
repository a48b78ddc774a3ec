#include "data/sources/shards/tf_example.hpp"

#include <algorithm>
#include <cstring>

#include "base/system/faults.hpp"
#include "base/tensor/packing.hpp"

namespace stoker {
namespace {

constexpr std::size_t kMostFeatures = 4096;

[[noreturn]] void refuse() { throw BadData("the record is not a tf.Example"); }

std::uint64_t take_varint(Bytes& rest) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < std::min<std::size_t>(rest.size(), 10); ++i) {
    value |= std::uint64_t{rest[i] & 0x7fU} << (7 * i);
    if (rest[i] >= 0x80) continue;
    rest = rest.subspan(i + 1);
    return value;
  }
  refuse();
}

enum class Wire : std::uint8_t { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };

/// Calls `each(number, wire, bytes)` for every field of a message.
template <class Each>
void for_each_field(Bytes message, Each each) {
  while (!message.empty()) {
    const std::uint64_t key = take_varint(message);
    const auto wire = static_cast<Wire>(key & 7U);
    std::uint64_t size = wire == Wire::fixed32 ? 4 : 8;
    if (wire == Wire::delimited) {
      size = take_varint(message);
    } else if (wire == Wire::varint) {
      Bytes after = message;
      take_varint(after);
      size = message.size() - after.size();
    } else if (wire != Wire::fixed32 && wire != Wire::fixed64) {
      refuse();
    }
    if (size > message.size() || key >> 3U == 0) refuse();
    each(key >> 3U, wire, message.first(size));
    message = message.subspan(size);
  }
}

/// Calls `each(bytes)` for every field number 1, which is delimited or else of the wire type given.
/// A number that stands alone has the same bytes as a packed list of one.
template <class Each>
void for_each_first(Bytes message, Each each, Wire alone = Wire::delimited) {
  for_each_field(message, [&](std::uint64_t number, Wire wire, Bytes bytes) {
    if (number != 1) return;
    if (wire != Wire::delimited && wire != alone) refuse();
    each(bytes);
  });
}

Feature feature_in(Bytes entry) {
  Feature feature;
  for_each_field(entry, [&](std::uint64_t number, Wire wire, Bytes bytes) {
    if (number <= 2 && wire != Wire::delimited) refuse();
    if (number == 1) feature.name = text_of(bytes);
    if (number != 2) return;
    for_each_field(bytes, [&](std::uint64_t type, Wire list_wire, Bytes list) {
      if (type > 3) return;
      if (list_wire != Wire::delimited) refuse();
      feature.type = static_cast<Feature::Type>(type);
      feature.list = list;
    });
  });
  return feature;
}

/// Calls `each(bytes)` for runs of numbers as they are in memory, or for each string.
template <class Each>
void for_each_run(const Feature& feature, Each each) {
  if (feature.type == Feature::Type::floats) {
    const auto floats = [&](Bytes run) { run.size() % sizeof(float) == 0 ? each(run) : refuse(); };
    for_each_first(feature.list, floats, Wire::fixed32);
  } else if (feature.type == Feature::Type::integers) {
    const auto integers = [&](Bytes run) {
      while (!run.empty()) {
        const std::uint64_t value = take_varint(run);
        each(bytes_of(std::span(&value, 1)));
      }
    };
    for_each_first(feature.list, integers, Wire::varint);
  } else {
    for_each_first(feature.list, each);
  }
}

}  // namespace

std::size_t Feature::count() const {
  std::size_t items = 0;
  for_each_run(*this, [&](Bytes run) { items += type == Type::floats ? run.size() / 4 : 1; });
  return items;
}

Bytes Feature::last_string() const {
  Bytes last;
  for_each_run(*this, [&](Bytes string) { last = string; });
  return last;
}

void Feature::copy_numbers(MutableBytes out) const {
  std::uint8_t* at = out.data();
  for_each_run(*this, [&](Bytes run) { at = copy_bytes(run, at); });
}

void parse_example(Bytes example, std::vector<Feature>& features) {
  features.clear();
  for_each_first(example, [&](Bytes map) {
    for_each_first(map, [&](Bytes entry) {
      const Feature feature = feature_in(entry);
      const auto place = std::ranges::lower_bound(features, feature.name, {}, &Feature::name);
      if (place != features.end() && place->name == feature.name) {
        *place = feature;
      } else {
        features.insert(place, feature);
      }
      if (features.size() > kMostFeatures) throw BadData("the record has more than 4096 features");
    });
  });
}

}  // namespace stoker
