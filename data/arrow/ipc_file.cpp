#include <arrow/ipc/reader.h>
#include <arrow/type_traits.h>

#include <algorithm>

#include "data/arrow/formats.hpp"
#include "data/arrow/ipc_table.hpp"

namespace stoker {
namespace {

class IpcFile final : public IpcTable {
 public:
  explicit IpcFile(std::shared_ptr<ArrowInput> file) : IpcTable(std::move(file)) {
    arrow::ipc::IpcReadOptions options = options_for(0);
    options.included_fields.clear();
    options.ensure_native_endian = false;
    set_schema(input()->check(arrow::ipc::RecordBatchFileReader::Open(input(), options))->schema());
  }

 private:
  // Arrow tells a batch's length only by reading a field, so this takes one that is small.
  std::vector<Batch> find_batches() override {
    const arrow::FieldVector& fields = schema()->fields();
    const auto small = std::ranges::find_if(
        fields, [](const auto& field) { return arrow::is_primitive(field->type()->id()); });
    auto& reader = reader_of(small == fields.end() ? 0 : static_cast<int>(small - fields.begin()));
    std::vector<Batch> batches;
    for (int number = 0; number < reader.num_record_batches(); ++number) {
      batches.push_back({input()->check(reader.ReadRecordBatch(number))->num_rows()});
    }
    return batches;
  }

  std::shared_ptr<arrow::RecordBatch> read_field(const ChunkPlace& place,
                                                 const LeafPath& path) override {
    arrow::ipc::RecordBatchFileReader& reader = reader_of(path.members[0]);
    if (place.group >= to_size(reader.num_record_batches())) return nullptr;
    return input()->check(reader.ReadRecordBatch(static_cast<int>(place.group)));
  }

  arrow::ipc::RecordBatchFileReader& reader_of(int field) {
    auto& reader = readers_[field];
    if (!reader) {
      reader = input()->check(arrow::ipc::RecordBatchFileReader::Open(input(), options_for(field)));
    }
    return *reader;
  }

  std::unordered_map<int, std::shared_ptr<arrow::ipc::RecordBatchFileReader>> readers_;
};

}  // namespace

std::unique_ptr<TableFile> open_ipc_file(const std::shared_ptr<ArrowInput>& input) {
  return std::make_unique<IpcFile>(input);
}

}  // namespace stoker
