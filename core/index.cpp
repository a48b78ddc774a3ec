#include "core/index.hpp"

#include <cstring>
#include <nlohmann/json.hpp>

#include "core/json.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

struct Header {
  std::uint64_t samples;
  std::uint64_t name_bytes;
  std::uint64_t fingerprint;
};

template <class T>
void append(std::vector<std::uint8_t>& out, std::span<T> items) {
  const auto* const begin = reinterpret_cast<const std::uint8_t*>(items.data());
  out.insert(out.end(), begin, begin + items.size_bytes());
}

Json write_schema(const Schema& schema) {
  Json json = Json::array();
  for (const Column& column : schema) {
    json.push_back(
        {column.name, column.kind, column.dtype, column.shape.rank, column.shape.extents});
  }
  return json;
}

Schema read_schema(const Json& json) {
  Schema schema;
  for (const Json& item : json) {
    Column& column = schema.emplace_back();
    item.at(0).get_to(column.name);
    item.at(1).get_to(column.kind);
    item.at(2).get_to(column.dtype);
    item.at(3).get_to(column.shape.rank);
    item.at(4).get_to(column.shape.extents);
  }
  return schema;
}

}  // namespace

void IndexBuilder::add(std::string_view name, std::int32_t label) {
  names_ += name;
  entries_.push_back({names_.size(), static_cast<std::uint32_t>(groups_.size() - 1), label});
  fingerprint_.add(groups_.back()).add(name).add(static_cast<std::uint64_t>(label));
}

std::vector<std::uint8_t> IndexBuilder::finish(const Catalog& catalog) const {
  const Header header{entries_.size(), names_.size(), fingerprint_.value()};
  const auto tail = Json::to_cbor({{"groups", groups_},
                                   {"schema", write_schema(catalog.schema)},
                                   {"classes", catalog.classes},
                                   {"root", catalog.root},
                                   {"warnings", catalog.warnings}});
  std::vector<std::uint8_t> out(sizeof header);
  std::memcpy(out.data(), &header, sizeof header);
  out.reserve(sizeof header + std::span(entries_).size_bytes() + names_.size() + tail.size());
  append(out, std::span(entries_));
  append(out, std::span(names_));
  append(out, std::span(tail));
  return out;
}

Index::Index(Bytes bytes) {
  const auto take = [&](std::uint64_t count, std::size_t each) {
    if (count > bytes.size() / each) throw WorkerError("the index of the data is cut short");
    const std::uint8_t* const taken = bytes.data();
    bytes = bytes.subspan(count * each);
    return taken;
  };
  Header header{};
  std::memcpy(&header, take(1, sizeof header), sizeof header);
  fingerprint_ = header.fingerprint;
  entries_ = {reinterpret_cast<const IndexEntry*>(take(header.samples, sizeof(IndexEntry))),
              header.samples};
  names_ = {reinterpret_cast<const char*>(take(header.name_bytes, 1)), header.name_bytes};
  try {
    const Json tail = Json::from_cbor(bytes.begin(), bytes.end());
    tail.at("groups").get_to(groups_);
    catalog_.schema = read_schema(tail.at("schema"));
    tail.at("classes").get_to(catalog_.classes);
    tail.at("root").get_to(catalog_.root);
    tail.at("warnings").get_to(catalog_.warnings);
  } catch (const Json::exception& error) {
    throw WorkerError(std::string("the index of the data is malformed: ") + error.what());
  }
}

std::string Index::key(std::int64_t sample) const {
  const IndexEntry& entry = entries_[to_size(sample)];
  const std::uint64_t begin = sample == 0 ? 0 : entries_[to_size(sample - 1)].name_end;
  return groups_.at(entry.group) + std::string(names_.substr(begin, entry.name_end - begin));
}

}  // namespace stoker
