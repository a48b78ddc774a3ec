#pragma once

#include <vector>

#include "data/sources/source.hpp"
#include "workers/program/values/lazy_value.hpp"

namespace stoker {

/// The start of every chain of values. Of some columns of one type, it reads the first that the
/// sample has.
class ColumnValue final : public LazyValue {
 public:
  ColumnValue(Source& source, const Index& index, std::vector<std::size_t> columns,
              WorkerContext context);

  [[nodiscard]] const std::vector<std::size_t>& columns() const { return columns_; }

  /// Says that several fields use it, so that it is read once.
  void share() { shared_ = true; }

  /// Starts on a sample. Call it in place of `open`.
  void locate(std::int64_t sample);

  void prefetch(std::int64_t sample);

  /// As `Value::written`, of what was located.
  [[nodiscard]] std::int64_t written(std::int64_t since) const {
    return located_.value.written(since);
  }

 private:
  void begin(Place place) override;
  void make(MutableBytes out) override;

  Source& source_;
  const Index& index_;
  std::vector<std::size_t> columns_;
  bool shared_ = false;
  Source::Located located_;
};

}  // namespace stoker
