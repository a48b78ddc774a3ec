#include "data/sources/arrays/cifar_batch.hpp"

#include <fmt/core.h>

#include "base/system/faults.hpp"
#include "base/text/characters.hpp"
#include "data/sources/arrays/pickle.hpp"
#include "data/sources/arrays/stored_array.hpp"
#include "data/storage/cache/cache.hpp"

namespace stoker {
namespace {

using Node = Pickle::Node;
using PickleKind = Node::Kind;

constexpr std::uint64_t kImageBytes = 3 * 32 * 32;

[[noreturn]] void refuse_coarse() {
  throw BadData("it is CIFAR-10, which has no coarse labels (leave source.labels out)");
}

std::int32_t checked_label(std::int64_t label, std::int64_t classes, std::size_t row) {
  if (label >= 0 && label < classes) return static_cast<std::int32_t>(label);
  throw BadData(
      fmt::format("row {} has the label {}, and there are {} classes", row, label, classes));
}

/// In protocol 2, Python 3 writes bytes as a call that encodes text as Latin-1.
const Node& string_in(const Pickle& pickle, const Node& node) {
  const bool encoded = node.kind == PickleKind::call && pickle.text(node.at(0)) == "encode";
  const Node& string = encoded ? node.at(1).at(0) : node;
  if (string.kind == PickleKind::bytes || string.kind == PickleKind::text) return string;
  throw BadData("the pickle has another object where a string is expected");
}

/// The bytes of a string. Text holds them as Latin-1 characters, which the pickle has in UTF-8.
std::vector<std::uint8_t> bytes_in(ByteReader& reader, const Node& string) {
  const Bytes stored = reader.at(string.offset, string.size);
  if (string.kind == PickleKind::bytes) return {stored.begin(), stored.end()};
  std::vector<std::uint8_t> bytes;
  for (const std::uint8_t byte : stored) {
    if (byte < 0x80 || byte > 0xbf || bytes.empty()) {
      bytes.push_back(byte);
    } else {
      bytes.back() = static_cast<std::uint8_t>((unsigned{bytes.back()} << 6U) | (byte & 0x3fU));
    }
  }
  return bytes;
}

/// A NumPy array or scalar, in one of the three ways that NumPy pickles them.
struct Numbers {
  Numbers(const Pickle& pickle, const Node& node) {
    const std::string maker = node.kind == PickleKind::call ? pickle.text(node.at(0)) : "";
    const Node* dtype = nullptr;
    if (maker == "_reconstruct") {  // The state is: version, shape, dtype, Fortran order, data.
      const Node& state = node.at(2);
      shape = &state.at(1);
      dtype = &state.at(2);
      fortran_order = state.at(3).number != 0;
      data = &string_in(pickle, state.at(4));
    } else if (maker == "_frombuffer") {  // The arguments are: data, dtype, shape, order.
      data = &string_in(pickle, node.at(1).at(0));
      dtype = &node.at(1).at(1);
      shape = &node.at(1).at(2);
      fortran_order = pickle.text(node.at(1).at(3)) != "C";
    } else if (maker == "scalar") {
      dtype = &node.at(1).at(0);
      data = &string_in(pickle, node.at(1).at(1));
    } else {
      throw BadData("the pickle has another object where numbers are expected");
    }
    const auto found =
        numpy_type(pickle.text(dtype->at(2).at(1)) + pickle.text(dtype->at(1).at(0)));
    if (!found || !found->is_integer()) throw BadData("its pixels or labels are not integers");
    type = *found;
  }

  ItemType type;
  const Node* shape = nullptr;
  const Node* data = nullptr;
  bool fortran_order = false;
};

/// Reads exactly `rows` labels from a list or an array.
std::vector<std::int32_t> labels_in(const Pickle& pickle, ByteReader& reader, const Node& node,
                                    std::uint64_t rows, std::int64_t classes) {
  std::vector<std::int32_t> labels;
  const auto add = [&](std::int64_t label) {
    if (labels.size() == rows)
      throw BadData(fmt::format("it has more labels than its {} images", rows));
    labels.push_back(checked_label(label, classes, labels.size()));
  };
  const auto add_all = [&](const Node& array) {
    const Numbers numbers(pickle, array);
    const std::vector<std::uint8_t> bytes = bytes_in(reader, *numbers.data);
    const std::size_t item = numbers.type.bytes();
    for (std::size_t at = 0; at + item <= bytes.size(); at += item) {
      add(numbers.type.integer_in(std::span(bytes).subspan(at, item)));
    }
  };
  if (node.kind == PickleKind::list) {
    for (const Node* item : node.items)
      item->kind == PickleKind::integer ? add(item->number) : add_all(*item);
  } else {
    add_all(node);
  }
  if (labels.size() == rows) return labels;
  throw BadData(fmt::format("it has {} labels for {} images", labels.size(), rows));
}

}  // namespace

CifarBatch read_binary_batch(const CifarFile& batch, bool two_labels, Cifar::Labels labels,
                             const Advance& advance) {
  const bool coarse = labels == Cifar::Labels::coarse;
  if (coarse && !two_labels) refuse_coarse();
  const std::uint64_t before = two_labels ? 2 : 1;
  const std::uint64_t record = before + kImageBytes;
  if (batch.size == 0 || batch.size % record != 0) {
    throw BadData(fmt::format("it is cut short: its {} bytes are not whole records of {}",
                              batch.size, record));
  }
  CifarBatch result{{batch.file, batch.size / record, batch.offset + before, record,
                     RowBlock::Form::cifar_planes},
                    {}};
  ByteReader reader(batch.file, advance);
  const std::uint64_t first = batch.offset + (coarse ? 0 : before - 1);
  const std::int64_t classes = coarse ? 20 : two_labels ? 100 : 10;
  for (std::uint64_t row = 0; row < result.images.rows; ++row) {
    result.labels.push_back(checked_label(reader.at(first + (row * record), 1)[0], classes, row));
  }
  return result;
}

CifarBatch read_pickled_batch(const CifarFile& batch, Cifar::Labels labels,
                              const Advance& advance) {
  ByteReader reader(batch.file, advance);
  const Pickle pickle(reader, batch.offset, batch.size);
  const bool coarse = labels == Cifar::Labels::coarse;
  const Node* const data = pickle.find("data");
  const Node* const only = pickle.find("labels");
  const Node* const chosen = pickle.find(coarse ? "coarse_labels" : "fine_labels");
  if (coarse && chosen == nullptr && only != nullptr) refuse_coarse();
  if (data == nullptr || (chosen == nullptr && only == nullptr)) {
    throw BadData(R"(the pickle is not a dict with "data" and labels)");
  }
  const Numbers pixels(pickle, *data);
  const Node& stored = *pixels.data;
  CifarBatch result{{batch.file, 0, stored.offset, kImageBytes, RowBlock::Form::cifar_planes}, {}};
  std::uint64_t bytes = stored.size;
  if (stored.kind == PickleKind::text) {
    const auto decode = [&](const Sink& sink, const Advance& /*advance*/) {
      sink(bytes_in(reader, stored));
    };
    result.images.file =
        cached_file(batch.file, fmt::format("pixels1-{}", stored.offset), advance, decode);
    result.images.offset = 0;
    bytes = result.images.file.size;
  }
  result.images.rows = bytes / kImageBytes;
  if (pixels.type.dtype != DType::uint8 || pixels.fortran_order || pixels.shape == nullptr ||
      pixels.shape->items.size() != 2 || pixels.shape->at(1).number != kImageBytes || bytes == 0 ||
      bytes % kImageBytes != 0) {
    throw BadData(R"("data" is not a uint8 array in C order with 3072 values a row)");
  }
  // Other datasets use CIFAR-10's format with any number of classes, so "labels" has no limit.
  const std::int64_t classes = chosen == nullptr ? INT32_MAX : coarse ? 20 : 100;
  result.labels =
      labels_in(pickle, reader, chosen == nullptr ? *only : *chosen, result.images.rows, classes);
  return result;
}

std::vector<std::string> read_class_names(const CifarFile& meta, Cifar::Labels labels,
                                          const Advance& advance) {
  if (meta.size > (1U << 20U)) throw BadData("it is too large for a list of classes");
  ByteReader reader(meta.file, advance);
  std::vector<std::string> names;
  if (meta.name.ends_with(".txt")) {
    for (std::string_view rest = text_of(reader.at(meta.offset, meta.size)); !rest.empty();) {
      const std::string_view name = trimmed(take_line(rest));
      if (!name.empty()) names.emplace_back(name);
    }
    return names;
  }
  const Pickle pickle(reader, meta.offset, meta.size);
  const Node* list =
      pickle.find(labels == Cifar::Labels::coarse ? "coarse_label_names" : "fine_label_names");
  if (list == nullptr) list = pickle.find("label_names");
  if (list == nullptr || list->items.size() > 65536) return names;
  for (const Node* name : list->items) names.push_back(pickle.text(string_in(pickle, *name)));
  return names;
}

}  // namespace stoker
