#include "data/sources/shards/tf_example.hpp"

#include <algorithm>
#include <protozero/pbf_reader.hpp>

#include "base/system/faults.hpp"
#include "base/tensor/packing.hpp"

namespace stoker {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

constexpr std::size_t kMostFeatures = 4096;

[[noreturn]] void refuse_example() { throw BadData("the record is not a tf.Example"); }

/// Calls `each(field)` for the fields numbered up to `last`, and skips the others. `each` must read
/// the field's value.
template <class Each>
void for_each_field(Bytes message, std::uint32_t last, Each each) {
  try {
    pbf_reader field(reinterpret_cast<const char*>(message.data()), message.size());
    while (field.next()) {
      field.tag() <= last ? each(field) : field.skip();
    }
  } catch (const protozero::exception&) {
    refuse_example();
  }
}

/// Reads a string, a nested message or a packed list.
Bytes take_delimited(pbf_reader& field) {
  if (!field.has_wire_type(pbf_wire_type::length_delimited)) refuse_example();
  const protozero::data_view view = field.get_view();
  return {reinterpret_cast<const std::uint8_t*>(view.data()), view.size()};
}

/// An entry of the map of features has the name as field 1, and the feature as field 2.
Feature feature_in(Bytes entry) {
  Feature feature;
  for_each_field(entry, 2, [&](pbf_reader& field) {
    if (field.tag() == 1) {
      feature.name = text_of(take_delimited(field));
      return;
    }
    for_each_field(take_delimited(field), 3, [&](pbf_reader& list) {
      feature.type = static_cast<Feature::Type>(list.tag());
      feature.list = take_delimited(list);
    });
  });
  return feature;
}

/// Calls `each(bytes)` for every string, or for runs of numbers as they are in memory. Writers may
/// pack the numbers into one field, or give each its own.
template <class Each>
void for_each_run(const Feature& feature, Each each) {
  const bool floats = feature.type == Feature::Type::floats;
  const bool integers = feature.type == Feature::Type::integers;
  const auto number = [&](auto value) { each(bytes_of(std::span(&value, 1))); };
  for_each_field(feature.list, 1, [&](pbf_reader& field) {
    if (floats && field.has_wire_type(pbf_wire_type::fixed32)) {
      number(field.get_fixed32());
    } else if (integers && field.has_wire_type(pbf_wire_type::varint)) {
      number(field.get_uint64());
    } else if (integers) {
      const std::string_view packed = text_of(take_delimited(field));
      const char* const end = packed.data() + packed.size();
      for (const char* at = packed.data(); at != end;) number(protozero::decode_varint(&at, end));
    } else {
      const Bytes run = take_delimited(field);
      if (floats && run.size() % sizeof(float) != 0) refuse_example();
      each(run);
    }
  });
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

std::vector<Bytes> Feature::strings() const {
  std::vector<Bytes> all;
  for_each_run(*this, [&](Bytes string) { all.push_back(string); });
  return all;
}

void Feature::copy_numbers(MutableBytes out) const {
  std::uint8_t* at = out.data();
  for_each_run(*this, [&](Bytes run) { at = copy_bytes(run, at); });
}

void parse_example(Bytes example, std::vector<Feature>& features) {
  features.clear();
  for_each_field(example, 1, [&](pbf_reader& map) {
    for_each_field(take_delimited(map), 1, [&](pbf_reader& entry) {
      const Feature feature = feature_in(take_delimited(entry));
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

const Feature* find_feature(const std::vector<Feature>& features, std::string_view name) {
  const auto found = std::ranges::lower_bound(features, name, {}, &Feature::name);
  return found != features.end() && found->name == name ? &*found : nullptr;
}

}  // namespace stoker
