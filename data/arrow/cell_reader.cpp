#include "data/arrow/cell_reader.hpp"

#include <arrow/array.h>
#include <arrow/extension_type.h>

#include <algorithm>

#include "base/text/parse.hpp"

namespace stoker {
namespace {

template <class Array>
const Array& as(const arrow::Array& array) {
  return static_cast<const Array&>(array);
}

bool is_any_list(arrow::Type::type id) {
  return arrow::is_var_length_list_like(id) || id == arrow::Type::FIXED_SIZE_LIST;
}

std::string decimal_at(const arrow::Array& array, std::int64_t at) {
  switch (array.type_id()) {
    case arrow::Type::DECIMAL32: return as<arrow::Decimal32Array>(array).FormatValue(at);
    case arrow::Type::DECIMAL64: return as<arrow::Decimal64Array>(array).FormatValue(at);
    case arrow::Type::DECIMAL128: return as<arrow::Decimal128Array>(array).FormatValue(at);
    default: return as<arrow::Decimal256Array>(array).FormatValue(at);
  }
}

void add_quoted(std::string_view text, std::string& out) {
  constexpr std::string_view kHex = "0123456789abcdef";
  out += '"';
  for (const char c : text) {
    if (const auto code = static_cast<unsigned char>(c); code < ' ') {
      out += {'\\', 'u', '0', '0', kHex[code / 16], kHex[code % 16]};
      continue;
    }
    if (c == '"' || c == '\\') out += '\\';
    out += c;
  }
  out += '"';
}

}  // namespace

CellReader::CellReader(const LeafPath& path, std::shared_ptr<arrow::Array> field, ArrowInput& input)
    : leaf_(path.leaf), input_(input) {
  std::size_t structs = 0;
  for (std::shared_ptr<arrow::Array> array = std::move(field); array;) {
    const arrow::Type::type id = array->type_id();
    if (id == arrow::Type::EXTENSION) {
      array = as<arrow::ExtensionArray>(*array).storage();
      continue;
    }
    const arrow::Array& level = *levels_.emplace_back(std::move(array));
    array = nullptr;
    if (id == arrow::Type::STRUCT) {
      const int member = path.members.at(++structs);
      array = as<arrow::StructArray>(level).field(level.num_fields() == 1 ? 0 : member);
    } else if (id == arrow::Type::DICTIONARY) {
      array = as<arrow::DictionaryArray>(level).dictionary();
    } else if (is_any_list(id)) {
      array = arrow::MakeArray(level.data()->child_data.at(0));
    }
  }
}

bool CellReader::give_all(const TableFile::TakeCell& take) {
  for (std::int64_t row = 0; row < levels_.front()->length(); ++row) {
    if (!take(cell_at(row))) return false;
  }
  return true;
}

Cell CellReader::cell_at(std::int64_t row) {
  std::size_t level = 0;
  if (!descend(level, row)) return {};
  shape_ = leaf_.shape;
  stored_ = {};
  made_.clear();
  if (leaf_.kind == Leaf::Kind::numbers || leaf_.kind == Leaf::Kind::nulls) {
    if (const char* const problem = add_numbers(level, row, 0)) return bad(problem);
    std::ranges::replace(shape_.extents, Column::kVaries, 0);
  } else if (level + 1 == levels_.size()) {
    stored_ = bytes_of(string_at(row));
  } else {
    add_json(level, row);
  }
  if (!made_.empty()) return {Cell::State::value, bytes_of(made_), std::nullopt, shape_};
  return {Cell::State::value, stored_, input_.offset_of(stored_), shape_};
}

Cell CellReader::bad(std::string problem) {
  made_ = std::move(problem);
  return {Cell::State::bad, bytes_of(made_)};
}

bool CellReader::descend(std::size_t& level, std::int64_t& at) const {
  for (;; ++level) {
    const arrow::Array& array = *levels_[level];
    if (array.IsNull(at)) return false;
    if (array.type_id() == arrow::Type::DICTIONARY) {
      at = as<arrow::DictionaryArray>(array).GetValueIndex(at);
    } else if (array.type_id() != arrow::Type::STRUCT) {
      return true;
    }
  }
}

CellReader::Elements CellReader::elements(std::size_t level, std::int64_t at) const {
  const arrow::Array& array = *levels_[level];
  const auto in = [at](const auto& list) {
    return Elements{list.value_offset(at), list.value_length(at)};
  };
  switch (array.type_id()) {
    case arrow::Type::FIXED_SIZE_LIST: return in(as<arrow::FixedSizeListArray>(array));
    case arrow::Type::LARGE_LIST: return in(as<arrow::LargeListArray>(array));
    case arrow::Type::LIST_VIEW: return in(as<arrow::ListViewArray>(array));
    case arrow::Type::LARGE_LIST_VIEW: return in(as<arrow::LargeListViewArray>(array));
    default: return in(as<arrow::ListArray>(array));
  }
}

std::string_view CellReader::string_at(std::int64_t at) const {
  const arrow::Array& array = *levels_.back();
  const arrow::Type::type id = array.type_id();
  if (arrow::is_binary_like(id)) return as<arrow::BinaryArray>(array).GetView(at);
  if (arrow::is_large_binary_like(id)) return as<arrow::LargeBinaryArray>(array).GetView(at);
  if (arrow::is_binary_view_like(id)) return as<arrow::BinaryViewArray>(array).GetView(at);
  return as<arrow::FixedSizeBinaryArray>(array).GetView(at);
}

const char* CellReader::add_numbers(std::size_t level, std::int64_t at, std::size_t axis) {
  if (level + 1 == levels_.size()) {
    add_from_leaf({at, 1});
    return nullptr;
  }
  const Elements list = elements(level, at);
  if (list.count > INT32_MAX) return "a list of more than 2^31 elements";
  if (leaf_.shape.extents[axis] == Column::kVaries) {
    std::int32_t& extent = shape_.extents[axis];
    if (extent != Column::kVaries && extent != list.count) return "lists of unequal lengths";
    extent = static_cast<std::int32_t>(list.count);
  }
  if (level + 2 == levels_.size() && levels_.back()->null_count() == 0) {
    add_from_leaf(list);
    return nullptr;
  }
  for (std::int64_t i = 0; i < list.count; ++i) {
    std::size_t inner = level + 1;
    std::int64_t element = list.begin + i;
    if (!descend(inner, element)) return "a null inside a list";
    if (const char* const problem = add_numbers(inner, element, axis + 1)) return problem;
  }
  return nullptr;
}

void CellReader::add_from_leaf(Elements numbers) {
  if (numbers.count == 0) return;
  const arrow::Array& array = *levels_.back();
  const bool is_decimal = arrow::is_decimal(array.type_id());
  if (!is_decimal && array.type_id() != arrow::Type::BOOL) {
    const std::int64_t width = array.type()->byte_width();
    const std::uint8_t* const first = array.data()->buffers[1]->data() + (array.offset() * width);
    add_stored({first + (numbers.begin * width), to_size(numbers.count * width)});
    return;
  }
  for (std::int64_t at = numbers.begin; at < numbers.begin + numbers.count; ++at) {
    if (is_decimal) {
      const double number = parse_number<double>(decimal_at(array, at)).value_or(NAN);
      add_made(bytes_of(std::span(&number, 1)));
    } else {
      made_ += static_cast<char>(as<arrow::BooleanArray>(array).Value(at));
    }
  }
}

void CellReader::add_json(std::size_t level, std::int64_t at) {
  if (!descend(level, at)) {
    made_ += "null";
  } else if (level + 1 == levels_.size()) {
    add_quoted(string_at(at), made_);
  } else {
    const Elements list = elements(level, at);
    made_ += '[';
    for (std::int64_t i = 0; i < list.count; ++i) {
      if (i > 0) made_ += ", ";
      add_json(level + 1, list.begin + i);
    }
    made_ += ']';
  }
}

void CellReader::add_stored(Bytes bytes) {
  if (!made_.empty() || (!stored_.empty() && stored_.data() + stored_.size() != bytes.data())) {
    add_made(bytes);
  } else {
    stored_ = {bytes.data() - stored_.size(), stored_.size() + bytes.size()};
  }
}

void CellReader::add_made(Bytes bytes) {
  made_.append(text_of(std::exchange(stored_, {}))).append(text_of(bytes));
}

}  // namespace stoker
