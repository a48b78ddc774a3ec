// This is in loader/ because only here are both the sources and the ops in reach.

#include "stoker/catalog.hpp"

#include <vector>

#include "data/sources/source_kind.hpp"
#include "pipeline/plan/op_kind.hpp"

namespace stoker {
namespace {

template <class T>
Description make_edited(const BuiltIn::Edit& edit) {
  T value{};
  Arguments arguments;
  value.describe(arguments);
  edit(arguments);
  return value;
}

template <class T>
BuiltIn entry_of(const SourceKind<T>& kind, std::string_view class_name) {
  return {BuiltIn::Role::source, T::name, class_name, kind.summary, make_edited<T>};
}

template <class T>
BuiltIn entry_of(const OpKind<T>& kind, std::string_view class_name) {
  return {BuiltIn::Role::op, T::name, class_name, kind.summary, make_edited<T>, kind.traits};
}

template <class T>
BuiltIn entry_of(const BatchOpKind<T>& kind, std::string_view class_name) {
  static_assert(std::is_constructible_v<BatchOp, T>, "add it to BatchOp in stoker/batch_ops.hpp");
  return {BuiltIn::Role::batch_op, T::name, class_name, kind.summary, make_edited<T>};
}

}  // namespace

std::span<const BuiltIn> built_ins() {
#define STOKER_ENTRY(Name) entry_of(kinds::k##Name, #Name),
  static const std::vector<BuiltIn> all = {STOKER_SOURCES(STOKER_ENTRY) STOKER_OPS(STOKER_ENTRY)
                                               STOKER_BATCH_OPS(STOKER_ENTRY)};
  return all;
}

}  // namespace stoker
