#include "data/arrow/leaves.hpp"

#include <arrow/extension/fixed_shape_tensor.h>
#include <arrow/extension_type.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/key_value_metadata.h>

namespace stoker {
namespace {

using Type = arrow::Type;

std::optional<DType> dtype_for(Type::type id) {
  switch (id) {
    case Type::BOOL:
    case Type::UINT8: return DType::uint8;
    case Type::INT8: return DType::int8;
    case Type::UINT16: return DType::uint16;
    case Type::INT16: return DType::int16;
    case Type::UINT32: return DType::uint32;
    case Type::INT32:
    case Type::DATE32:
    case Type::TIME32: return DType::int32;
    case Type::UINT64: return DType::uint64;
    case Type::INT64:
    case Type::DATE64:
    case Type::TIME64:
    case Type::TIMESTAMP:
    case Type::DURATION: return DType::int64;
    case Type::HALF_FLOAT: return DType::float16;
    case Type::FLOAT: return DType::float32;
    case Type::DOUBLE: return DType::float64;
    default: return arrow::is_decimal(id) ? std::optional(DType::float64) : std::nullopt;
  }
}

Leaf::Kind kind_for(Type::type id, bool is_in_list) {
  if (id == Type::NA) return Leaf::Kind::nulls;
  if (dtype_for(id)) return Leaf::Kind::numbers;
  if (arrow::is_string(id) || id == Type::STRING_VIEW) return Leaf::Kind::text;
  const bool is_binary =
      arrow::is_binary(id) || id == Type::BINARY_VIEW || id == Type::FIXED_SIZE_BINARY;
  return is_binary && !is_in_list ? Leaf::Kind::bytes : Leaf::Kind::unreadable;
}

/// Arrow's tensor type is one list of a fixed size, and the shape that its elements are in.
std::vector<std::int64_t> tensor_shape(const arrow::ExtensionType& type) {
  const auto* const tensor = dynamic_cast<const arrow::extension::FixedShapeTensorType*>(&type);
  if (tensor == nullptr || !std::ranges::is_sorted(tensor->permutation())) return {};
  return dtype_for(tensor->value_type()->id()) ? tensor->shape() : std::vector<std::int64_t>();
}

class LeafFinder {
 public:
  explicit LeafFinder(std::vector<LeafPath>& found) : found_(found) {}

  void add_members(const arrow::FieldVector& fields, const LeafPath& outer) {
    for (int member = 0; const auto& field : fields) {
      LeafPath path = outer;
      path.leaf.name += (outer.members.empty() ? "" : ".") + field->name();
      path.members.push_back(member++);
      add(*field->type(), std::move(path));
    }
  }

 private:
  void add(const arrow::DataType& type, LeafPath path) {
    const Type::type id = type.id();
    if (id == Type::EXTENSION) {
      add_extension(static_cast<const arrow::ExtensionType&>(type), std::move(path));
    } else if (id == Type::DICTIONARY) {
      path.has_dictionary = true;
      add(*static_cast<const arrow::DictionaryType&>(type).value_type(), std::move(path));
    } else if (id == Type::STRUCT) {
      add_members(type.fields(), path);
    } else if (id == Type::FIXED_SIZE_LIST) {
      const std::int64_t size = static_cast<const arrow::FixedSizeListType&>(type).list_size();
      add_inside({size}, *type.field(0)->type(), std::move(path));
    } else if (arrow::is_var_length_list_like(id)) {
      add_inside({Column::kVaries}, *type.field(0)->type(), std::move(path));
    } else {
      add_leaf(type, std::move(path));
    }
  }

  void add_extension(const arrow::ExtensionType& type, LeafPath path) {
    const arrow::DataType& storage = *type.storage_type();
    if (const auto shape = tensor_shape(type); !shape.empty()) {
      add_inside(shape, *storage.field(0)->type(), std::move(path));
      return;
    }
    path.is_in_extension = path.is_in_extension || storage.num_fields() > 0;
    add(storage, std::move(path));
  }

  void add_inside(const std::vector<std::int64_t>& axes, const arrow::DataType& type,
                  LeafPath path) {
    axes_.insert(axes_.end(), axes.begin(), axes.end());
    add(type, std::move(path));
    axes_.resize(axes_.size() - axes.size());
  }

  void add_leaf(const arrow::DataType& type, LeafPath path) {
    Leaf& leaf = path.leaf;
    const Type::type id = type.id();
    leaf.kind =
        axes_.size() > Shape::kMaxRank ? Leaf::Kind::unreadable : kind_for(id, !axes_.empty());
    for (std::size_t axis = 0; axis < axes_.size(); ++axis) leaf.type += "list<";
    leaf.type += type.ToString() + std::string(axes_.size(), '>');
    if (leaf.kind == Leaf::Kind::numbers) leaf.dtype = *dtype_for(id);
    if (leaf.kind == Leaf::Kind::numbers || leaf.kind == Leaf::Kind::nulls) {
      for (const std::int64_t extent : axes_) {
        leaf.shape.extents.at(leaf.shape.rank++) = static_cast<std::int32_t>(extent);
      }
    }
    const bool is_json = leaf.kind == Leaf::Kind::text && !axes_.empty();
    path.is_stored_as_read = !path.has_dictionary && !is_json && id != Type::BOOL &&
                             !arrow::is_decimal(id) && !leaf.has_varying_inner_axis();
    found_.push_back(std::move(path));
  }

  std::vector<LeafPath>& found_;
  std::vector<std::int64_t> axes_;
};

}  // namespace

std::vector<LeafPath> leaves_of(const arrow::Schema& schema) {
  std::vector<LeafPath> found;
  LeafFinder(found).add_members(schema.fields(), {});
  return found;
}

TableOutline outline_of(const arrow::Schema& schema, const std::vector<LeafPath>& leaves) {
  TableOutline outline;
  for (const LeafPath& path : leaves) outline.leaves.push_back(path.leaf);
  if (schema.metadata()) outline.features = schema.metadata()->Get("huggingface").ValueOr("");
  return outline;
}

}  // namespace stoker
