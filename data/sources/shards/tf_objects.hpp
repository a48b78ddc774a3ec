#pragma once

// The layout of TensorFlow's Object Detection API, in which each feature under "image/object/" is a
// list with an item for each object. It adds the columns that `coco` has.

#include <map>
#include <optional>
#include <vector>

#include "data/codecs/image/image_decoder.hpp"
#include "data/sources/shards/tf_example.hpp"
#include "data/sources/source.hpp"

namespace stoker {

class TfObjects {
 public:
  /// Adds `boxes`, `labels`, `crowd` and `masks`, if the features for them are there, and marks the
  /// objects' lists of strings as text.
  static void add_columns(Schema& schema);

  /// Whether a record has a column, or nullopt if that is not for this class to say. `feature` is
  /// the record's of the same name, or null.
  static std::optional<bool> has(const Column& column, const Feature* feature);

  /// The bytes last until this column is made for another record. Boxes and masks have the
  /// size that the picture has with `exif`. Throws BadData.
  Bytes make(const Column& column, std::size_t number, const std::vector<Feature>& features,
             Exif exif, const Limits& limits);

  [[nodiscard]] const Source::SampleType* sample_type(std::size_t number) const;

 private:
  struct Made {
    std::vector<std::uint8_t> bytes;
    std::optional<Source::SampleType> type;
  };

  Extent picture_size(const std::vector<Feature>& features, Exif exif, const Limits& limits);
  Made boxes(const std::vector<Feature>& features, Exif exif, const Limits& limits);
  Made masks(const std::vector<Feature>& features, Exif exif, const Limits& limits);

  ImageDecoder decoder_;
  std::map<std::size_t, Made> made_;
};

}  // namespace stoker
