#include "workers/user/user_calls.hpp"

#include <cxxabi.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <exception>
#include <memory>
#include <new>
#include <typeinfo>

#include "base/system/faults.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

std::string current_type() {
  const std::type_info* const type = abi::__cxa_current_exception_type();
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(type->name(), nullptr, nullptr, nullptr), std::free);
  return name ? name.get() : type->name();
}

/// Empty if the current exception has none.
std::string current_text() {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return "out of memory";
  } catch (const std::exception& error) {
    return error.what();
  } catch (const std::string& text) {
    return text;
  } catch (const char* text) {
    return text == nullptr ? "" : text;
  } catch (...) {
    return {};
  }
}

/// Null unless the current exception came from `std::throw_with_nested`.
std::exception_ptr current_cause() {
  try {
    throw;
  } catch (const std::nested_exception& outer) {
    return outer.nested_ptr();
  } catch (...) {
    return nullptr;
  }
}

std::string current_message() {
  std::string message;
  for (std::exception_ptr error = std::current_exception(); error;) {
    try {
      std::rethrow_exception(error);
    } catch (...) {
      const std::string text = current_text();
      if (!message.empty()) message += ": ";
      message += text.empty() ? "it threw an exception of type " + current_type() : text;
      error = current_cause();
    }
  }
  return message.empty() ? "it threw an exception of another language" : message;
}

std::optional<Shape> shape_of(const std::vector<std::int64_t>& extents) {
  if (extents.size() > Shape::kMaxRank) return std::nullopt;
  Shape shape;
  for (const std::int64_t extent : extents) {
    if (extent < kVaries || extent > INT32_MAX) return std::nullopt;
    shape.extents[shape.rank++] = static_cast<std::int32_t>(extent);
  }
  return shape;
}

std::string shape_rule() {
  return fmt::format("a tensor has at most {} axes, of 0 to {} elements", Shape::kMaxRank,
                     INT32_MAX);
}

/// Whether the size of a tensor can be counted, in its known axes.
bool is_countable(Shape shape) {
  std::ranges::replace(shape.extents, kVaries, 1);
  return is_within(shape, std::size_t{1} << 36);
}

}  // namespace

void rethrow_as_refusal(std::string_view where) {
  throw PipelineError(fmt::format("{}: {}", where, current_message()));
}

void rethrow_as_fault(std::string_view name) {
  const std::string message = fmt::format("{}: {}", name, current_message());
  try {
    throw;
  } catch (const BadData&) {
    throw BadData(message);
  } catch (const LastingFault&) {
    throw LastingFault(message);
  } catch (const IoFault&) {
    throw IoFault(message);
  } catch (...) {
    throw UserFault(message);
  }
}

ValueType declared_type(const DatumType& type, std::string_view where) {
  if (!type.is_tensor) return {};
  if (type.dtype > DType::float64) throw PipelineError(fmt::format("{}: no such dtype", where));
  if (!type.shape) return {true, type.dtype};
  const std::optional<Shape> shape = shape_of(*type.shape);
  if (!shape) throw PipelineError(fmt::format("{}: {}", where, shape_rule()));
  const ValueType declared{true, type.dtype, shape};
  if (is_countable(*shape)) return declared;
  throw PipelineError(fmt::format("{}: {} is too large for a sample", where, to_string(declared)));
}

DatumType public_type(const ValueType& type) {
  DatumType result{type.is_tensor, type.dtype};
  if (const auto& shape = type.shape) {
    result.shape.emplace(shape->extents.begin(), shape->extents.begin() + shape->rank);
  }
  return result;
}

TensorType returned_type(const Datum& value, const ValueType& declared, std::string_view name,
                         std::string_view by) {
  const std::optional<Shape> shape = shape_of(value.shape());
  if (!shape) throw UserFault(fmt::format("{}: {}", name, shape_rule()));
  const TensorType type{value.dtype(), *shape};
  if (value.is_tensor() && type.bytes() != value.bytes().size()) {
    throw UserFault(fmt::format("{}: it returned a value that was moved from", name));
  }
  if (value.is_tensor() == declared.is_tensor && declared.admits(type)) return type;
  throw UserFault(fmt::format("{}: it returned {}, and {} says {}", name,
                              value.is_tensor() ? to_string(type) : "bytes", by,
                              to_string(declared)));
}

}  // namespace stoker
