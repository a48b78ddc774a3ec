#pragma once

#include <arrow/ipc/options.h>

#include "data/arrow/arrow_input.hpp"
#include "data/arrow/leaves.hpp"

namespace stoker {

/// What Arrow's two IPC formats share. A group of rows is a record batch.
class IpcTable : public TableFile {
 public:
  TableOutline outline() final;
  void read(const ChunkPlace& place, const TakeCell& take) final;

 protected:
  struct Batch {
    std::int64_t rows = 0;
    ChunkRange range{};
  };

  explicit IpcTable(std::shared_ptr<ArrowInput> input) : input_(std::move(input)) {}

  /// The constructor of each format calls this.
  void set_schema(std::shared_ptr<arrow::Schema> schema);

  virtual std::vector<Batch> find_batches() = 0;

  /// A batch with only the field that the leaf is in.
  virtual std::shared_ptr<arrow::RecordBatch> read_field(const ChunkPlace& place,
                                                         const LeafPath& path) = 0;

  /// For reading one field, on this thread.
  static arrow::ipc::IpcReadOptions options_for(int field);

  [[nodiscard]] const std::shared_ptr<ArrowInput>& input() const { return input_; }
  [[nodiscard]] const std::shared_ptr<arrow::Schema>& schema() const { return schema_; }
  [[nodiscard]] const std::vector<LeafPath>& leaves() const { return leaves_; }

 private:
  std::shared_ptr<ArrowInput> input_;
  std::shared_ptr<arrow::Schema> schema_;
  std::vector<LeafPath> leaves_;
};

}  // namespace stoker
