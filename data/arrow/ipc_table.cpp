#include "data/arrow/ipc_table.hpp"

#include <arrow/record_batch.h>

#include "base/system/faults.hpp"
#include "data/arrow/cell_reader.hpp"

namespace stoker {

void IpcTable::set_schema(std::shared_ptr<arrow::Schema> schema) {
  if (schema->num_fields() == 0) throw BadData("it has no columns");
  if (!schema->is_native_endian()) throw BadData("it is big-endian (write it again with pyarrow)");
  schema_ = std::move(schema);
  leaves_ = leaves_of(*schema_);
}

arrow::ipc::IpcReadOptions IpcTable::options_for(int field) {
  arrow::ipc::IpcReadOptions options;
  options.memory_pool = arrow::system_memory_pool();
  options.included_fields = {field};
  options.use_threads = false;
  return options;
}

TableOutline IpcTable::outline() {
  TableOutline outline = outline_of(*schema_, leaves_);
  input_->guard([&] {
    for (auto [rows, range] : find_batches()) {
      outline.groups.push_back(rows);
      for (const LeafPath& path : leaves_) {
        range.may_be_verbatim = path.is_stored_as_read;
        outline.ranges.push_back(range);
      }
    }
  });
  return outline;
}

void IpcTable::read(const ChunkPlace& place, const TakeCell& take) {
  constexpr std::size_t kMostBuffers = 4096;
  input_->guard([&] {
    const LeafPath& path = leaves_.at(place.leaf);
    input_->remember(place.range.may_be_verbatim != 0 ? kMostBuffers : 0);
    const auto batch = read_field(place, path);
    if (!batch || batch->num_rows() != place.rows || batch->num_columns() != 1) {
      throw BadData("the file is damaged: a record batch is not as it was listed");
    }
    // The arrays are the file's own bytes, so nothing has checked their offsets yet.
    input_->check(batch->ValidateFull());
    CellReader(path, batch->column(0), *input_).give_all(take);
  });
}

}  // namespace stoker
