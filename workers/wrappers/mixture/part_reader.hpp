#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "data/sources/source.hpp"

namespace stoker {

/// Reads one part of a mixture, in the mixture's columns and with their types.
class PartReader {
 public:
  /// `mixed` is the mixture's catalog, which must outlive this. `renumbered` is as in
  /// `CommonColumns`.
  PartReader(std::shared_ptr<const Index> index, std::shared_ptr<Source> source,
             const Catalog& mixed, std::span<const std::uint8_t> renumbered);

  [[nodiscard]] const Index& index() const { return *index_; }
  [[nodiscard]] Source& source() const { return *source_; }

  // These take a sample of the part, and a column of the mixture.

  [[nodiscard]] bool has(std::int64_t sample, std::size_t column) const;
  void prefetch(std::int64_t sample, std::size_t column) const;

  /// Sets `type` if the value is a tensor. One that has to be changed is made in `buffer`.
  Value open(std::int64_t sample, std::size_t column, Source::SampleType& type, Buffer& buffer);

 private:
  struct Mapped {
    std::size_t own = 0;  ///< Past the end if the part lacks it.
    bool renumbers = false;
  };

  [[nodiscard]] bool lacks(std::size_t column) const {
    return columns_[column].own >= index_->catalog().schema.size();
  }
  void renumber_labels(MutableBytes labels) const;
  void spread_classes(Bytes own, MutableBytes mixed) const;

  std::shared_ptr<const Index> index_;
  std::shared_ptr<Source> source_;
  const Catalog& mixed_;
  std::vector<Mapped> columns_;
  std::vector<std::int64_t> labels_;  ///< For each of the part's classes, the mixture's label.
};

}  // namespace stoker
