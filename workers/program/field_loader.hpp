#pragma once

#include <vector>

#include "shm/record.hpp"
#include "workers/program/values/image.hpp"

namespace stoker {

/// Loads one field of sample after sample, as far as a Handoff says. It knows the result's size
/// before it does the work, so that the result can be made in the slot that carries it. Throws
/// BadData or IoFault.
class FieldLoader {
 public:
  FieldLoader(const FieldPlan& field, LazyValue& column, WorkerContext context);

  /// If the picture's ops look at this field's boxes, opens the steps before `as_boxes`. Call it
  /// for every field, before any is opened.
  void open_guide(Place place);

  /// Starts on the column's current sample, which the field's leader must have opened. The calls
  /// that follow may name this handoff, or one that leaves less work to the back end.
  void open(Handoff handoff, Place place);

  /// The size of the result. A sample that can't be handed off so early is taken further instead.
  [[nodiscard]] std::size_t bytes(Handoff handoff) const;

  /// Whether the result leaves no work to the back end.
  [[nodiscard]] bool is_finished_at(Handoff handoff) const {
    return kind_at(handoff) == Record::Kind::finished;
  }

  /// Sets what a record says about the result.
  void describe(Handoff handoff, Record& record) const;

  /// Makes the result, once after each `open`. Returns false if an image turns out not to be
  /// one that can be packed.
  bool write(Handoff handoff, MutableBytes out);

  /// In place of `write`: the finished result, in this object's memory.
  Bytes finished() { return last_->bytes(); }

  /// In place of `write`: decodes all of the sample, and returns what is damaged in it.
  std::string inspect();

 private:
  [[nodiscard]] Record::Kind kind_at(Handoff handoff) const;
  void open_and_publish(Place place);

  const FieldPlan& field_;
  LazyValue& column_;
  Leader* published_;  ///< Null unless this is a picture that fields follow.
  std::vector<OwnedValue> chain_;
  std::size_t guide_steps_ = 0;  ///< How many of them `open_guide` opens.
  LazyValue* last_;
  ImageValue* image_ = nullptr;  ///< The last, if the field ends in image steps.
  LazyValue* before_image_ = nullptr;
  std::optional<Packing> packing_;
  std::optional<std::size_t> window_bytes_;
};

}  // namespace stoker
