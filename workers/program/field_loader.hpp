#pragma once

#include <vector>

#include "shm/record.hpp"
#include "workers/program/values/image.hpp"

namespace stoker {

/// Takes one field of one sample after another as far as a cut. Sizing comes before the work, so
/// that the result can be made in the slot that carries it. Throws BadData or IoFault.
class FieldLoader {
 public:
  FieldLoader(const FieldPlan& field, LazyValue& column, WorkerContext context);

  /// For a field that follows another, which must then be opened first.
  void follow(const FieldLoader& leader);
  [[nodiscard]] bool follows() const { return following_ != nullptr; }

  /// Turns to the sample that the column has. The calls that follow may name this cut, or one that
  /// leaves less.
  void open(Handoff handoff, Place place);

  /// The size of the result at a cut. A sample that can't be cut there is taken further instead.
  [[nodiscard]] std::size_t bytes(Handoff handoff) const;

  /// Sets what a record says about the result.
  void describe(Handoff handoff, Record& record) const;

  /// Makes the result, once after each `open`. Returns false if a scan turns out not to be one
  /// that can be left.
  bool write(Handoff handoff, MutableBytes out);

  /// In place of `write`: the finished result, in this object's memory.
  Bytes finished() { return last_->bytes(); }

  /// In place of `write`: decodes all of the sample, and returns what is damaged in it.
  std::string inspect();

 private:
  [[nodiscard]] Record::Kind kind_at(Handoff handoff) const;

  std::vector<OwnedValue> chain_;
  LazyValue* last_;
  ImageValue* image_ = nullptr;  ///< The last, if the field ends in image steps.
  LazyValue* before_image_ = nullptr;
  ImageValue* leading_ = nullptr;
  ImageValue* following_ = nullptr;
  std::optional<std::size_t> scan_bytes_;
  std::optional<std::size_t> window_bytes_;
};

}  // namespace stoker
