#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/sources/detection/placement.hpp"
#include "data/sources/source.hpp"
#include "data/storage/storage.hpp"

namespace stoker::detection {

/// Which columns a source has besides `image`, `image_id`, `boxes`, `labels` and `crowd`.
struct OptionalColumns {
  bool has_text_ids = false;
  bool has_sizes = false;
  bool has_areas = false;
  bool has_masks = false;
  int keypoints = 0;
  std::vector<std::int32_t> mirrored_points{};  ///< As in `Column`.
};

Schema schema_of_objects(const OptionalColumns& optional);

/// The base of sources whose samples are a picture's file and its objects. Boxes, keypoints and
/// masks depend on the picture's size and orientation, so reading them reads the picture too.
class AnnotatedSource : public Source {
 public:
  /// The tables of the index before this one are this class's.
  static constexpr std::size_t kFirstOwnTable = 1;

  AnnotatedSource(DrawnOn drawn_on, const Accept& accept, const Limits& limits);

  void turn_to(const Index& index, std::int64_t sample, Place place) final;
  [[nodiscard]] const SampleType* sample_type(std::size_t column) const final;
  std::string file_of(const Index& index, std::int64_t sample) final;

 protected:
  /// Adds what reading needs to know about the pipeline.
  [[nodiscard]] std::vector<std::uint8_t> finish(IndexParts parts) const;

  virtual std::shared_ptr<const StoredFile> open_picture(const Index& index,
                                                         std::int64_t sample) = 0;
  virtual void prefetch_picture(const Index& index, std::int64_t sample) = 0;
  virtual void prefetch_objects(const Index& /*index*/, std::int64_t /*sample*/) {}

  /// If they come from a file of their own, it sets `written` to that file's.
  virtual Objects read_objects(const Index& index, std::int64_t sample, std::int64_t& written) = 0;

  /// Draws one of the objects that `read_objects` last gave.
  virtual void draw_mask(const Index& index, std::size_t object, const MaskView& mask) = 0;

  /// Gives `image_id`, `height` or `width`.
  virtual Value open_fact(const Index& index, std::int64_t sample, std::size_t column) = 0;

 private:
  /// What has been worked out for one sample. Values point into it.
  struct Current {
    std::int64_t sample = -1;
    std::int64_t written = 0;
    std::optional<Objects> objects{};
    std::optional<Bytes> picture{};
    std::optional<Placement> placement{};
    std::optional<std::vector<Corners>> boxes{};
    std::optional<std::vector<Keypoint>> keypoints{};
    std::optional<Bytes> masks{};
  };

  Value open(const Index& index, std::int64_t sample, std::size_t column) final;
  void hint(const Index& index, std::int64_t sample, std::size_t column) final;

  const Objects& objects(const Index& index);
  Bytes picture(const Index& index);
  const Placement& placement(const Index& index);
  Bytes masks(const Index& index);

  template <class Item>
  Bytes placed(const Index& index, const std::vector<Item>& items, const std::string& flaw,
               std::optional<std::vector<Item>>& result);

  Placement::Rules rules_;
  ImageDecoder decoder_;
  Current current_;
  Buffer picture_;
  Buffer masks_;
  SampleType masks_type_;
  std::size_t masks_column_ = SIZE_MAX;
  std::int64_t hinted_ = -1;

  /// Once set, `image` is read into memory at once, so that its file is not read twice.
  bool places_objects_ = false;
};

}  // namespace stoker::detection
