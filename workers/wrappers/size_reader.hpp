#pragma once

#include <vector>

#include "data/codecs/image/image_decoder.hpp"
#include "data/sources/source.hpp"

namespace stoker {

/// Finds the size of the picture that a field starts from, without decoding it.
class SizeReader {
 public:
  /// All must outlive it. Throws PipelineError if only the field's ops can tell the size.
  SizeReader(Source& source, const Index& index, const FieldSpec& field, const Limits& limits);

  /// A hash of all but the data that decides the sizes.
  [[nodiscard]] std::uint64_t identity() const;

  void prefetch(std::int64_t sample);

  // These throw BadData, IoFault or UserFault.
  Source::Located locate(std::int64_t sample);
  Extent size_of(const Source::Located& picture);

 private:
  Source& source_;
  const Index& index_;
  const FieldSpec& field_;
  const Limits& limits_;
  std::vector<std::size_t> columns_;
  const DecodeImage* decode_ = nullptr;  ///< Null for arrays.
  ImageDecoder decoder_;
  Buffer buffer_;
};

}  // namespace stoker
