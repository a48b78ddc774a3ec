#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/column_reader.h>
#include <parquet/metadata.h>

#include <algorithm>

#include "base/system/faults.hpp"
#include "data/arrow/cell_reader.hpp"
#include "data/arrow/formats.hpp"

namespace stoker {
namespace {

/// A row group is decoded in batches of about this size, so a huge one needs no more memory than
/// its pages do.
constexpr std::int64_t kBatchBytes = 4 << 20;
constexpr std::int64_t kMostBatchRows = 4096;

parquet::ReaderProperties reading_properties() {
  parquet::ReaderProperties properties(arrow::system_memory_pool());
  properties.enable_buffered_stream();
  properties.set_buffer_size(1 << 20);
  properties.set_page_checksum_verification(true);
  return properties;
}

class ParquetFile final : public TableFile {
 public:
  explicit ParquetFile(std::shared_ptr<ArrowInput> input) : input_(std::move(input)) {
    parquet::ArrowReaderProperties properties(/*use_threads=*/false);
    properties.set_pre_buffer(false);
    parquet::arrow::FileReaderBuilder builder;
    input_->check(builder.Open(input_, reading_properties()));
    builder.memory_pool(arrow::system_memory_pool())->properties(properties);
    reader_ = input_->check(builder.Build());
    input_->check(reader_->GetSchema(&schema_));
    metadata_ = reader_->parquet_reader()->metadata();
    leaves_ = leaves_of(*schema_);
    if (std::ssize(leaves_) != metadata_->num_columns()) {
      throw BadData("the file is damaged: its schema does not match its columns");
    }
  }

  TableOutline outline() override {
    TableOutline outline = outline_of(*schema_, leaves_);
    input_->guard([&] {
      for (int number = 0; number < metadata_->num_row_groups(); ++number) {
        const auto group = metadata_->RowGroup(number);
        outline.groups.push_back(group->num_rows());
        for (int leaf = 0; leaf < metadata_->num_columns(); ++leaf) {
          outline.ranges.push_back(range_of(*group->ColumnChunk(leaf), leaf));
        }
      }
    });
    return outline;
  }

  void read(const ChunkPlace& place, const TakeCell& take) override {
    std::int64_t left = place.rows;
    bool goes_on = true;
    const TakeCell counting = [&](const Cell& cell) { return goes_on = --left >= 0 && take(cell); };
    input_->guard([&] {
      const auto leaf = static_cast<int>(place.leaf);
      const auto chunk = metadata_->RowGroup(static_cast<int>(place.group))->ColumnChunk(leaf);
      if (const ChunkRange range = range_of(*chunk, leaf); range.may_be_verbatim != 0) {
        read_in_place({place.group, place.leaf, place.rows, range}, counting);
      } else {
        decode(place, chunk->total_uncompressed_size(), counting);
      }
    });
    if (left < 0 || (left > 0 && goes_on)) {
      throw BadData("the file is damaged: a column does not have the rows that its footer states");
    }
  }

 private:
  [[nodiscard]] ChunkRange range_of(const parquet::ColumnChunkMetaData& chunk, int leaf) const {
    std::int64_t begin = chunk.data_page_offset();
    if (chunk.has_dictionary_page() && chunk.dictionary_page_offset() > 0) {
      begin = std::min(begin, chunk.dictionary_page_offset());
    }
    const std::int64_t size = chunk.total_compressed_size();
    if (begin < 0 || size < 0 || size > input_->size() - begin) {
      throw BadData("the file is damaged: its footer places a column outside the file");
    }
    const parquet::ColumnDescriptor& column = *metadata_->schema()->Column(leaf);
    const Leaf::Kind kind = leaves_[to_size(leaf)].leaf.kind;
    const bool is_plain = (kind == Leaf::Kind::bytes || kind == Leaf::Kind::text) &&
                          column.physical_type() == parquet::Type::BYTE_ARRAY &&
                          column.max_repetition_level() == 0 && !chunk.has_dictionary_page() &&
                          chunk.compression() == arrow::Compression::UNCOMPRESSED;
    return {to_size(begin), to_size(size) & INT64_MAX, is_plain ? 1U : 0U};
  }

  /// Arrow's column reader, unlike its reader of arrays, points into the page that it read last.
  void read_in_place(const ChunkPlace& place, const TakeCell& take) {
    const parquet::ColumnDescriptor* const column =
        metadata_->schema()->Column(static_cast<int>(place.leaf));
    input_->check(input_->Seek(static_cast<std::int64_t>(place.range.offset)));
    input_->remember(1);
    auto pages = parquet::PageReader::Open(input_, place.rows, arrow::Compression::UNCOMPRESSED,
#if ARROW_VERSION_MAJOR >= 25
                                           reading_properties(), *column);
#else
                                           reading_properties());
#endif
    const auto reader = std::static_pointer_cast<parquet::ByteArrayReader>(
        parquet::ColumnReader::Make(column, std::move(pages), arrow::system_memory_pool()));
    std::vector<std::int16_t> levels(kMostBatchRows, column->max_definition_level());
    std::vector<parquet::ByteArray> values(kMostBatchRows);
    while (reader->HasNext()) {
      std::int64_t found = 0;
      const std::int64_t rows =
          reader->ReadBatch(kMostBatchRows, levels.data(), nullptr, values.data(), &found);
      const auto read = std::span(levels).first(to_size(rows));
      if (rows == 0 || std::ranges::count(read, column->max_definition_level()) != found) return;
      for (auto value = values.begin(); const std::int16_t level : read) {
        Cell cell;
        if (level == column->max_definition_level()) {
          const Bytes bytes(value->ptr, value->len);
          cell = {Cell::State::value, bytes, input_->offset_of(bytes)};
          ++value;
        }
        if (!take(cell)) return;
      }
    }
  }

  void decode(const ChunkPlace& place, std::int64_t bytes, const TakeCell& take) {
    const auto group = static_cast<int>(place.group);
    const LeafPath& path = leaves_.at(place.leaf);
    std::vector<int> wanted;
    for (std::size_t leaf = 0; leaf < leaves_.size(); ++leaf) {
      const bool is_beside = path.is_in_extension && leaves_[leaf].members[0] == path.members[0];
      if (leaf == place.leaf || is_beside) wanted.push_back(static_cast<int>(leaf));
    }
    const std::int64_t row_bytes = bytes / std::max<std::int64_t>(place.rows, 1);
    reader_->set_batch_size(std::clamp<std::int64_t>(
        kBatchBytes / std::max<std::int64_t>(row_bytes, 1), 1, kMostBatchRows));
    const auto batches = input_->check(reader_->GetRecordBatchReader({group}, wanted));
    while (const auto batch = input_->check(batches->Next())) {
      input_->check(batch->Validate());
      if (!CellReader(path, batch->column(0), *input_).give_all(take)) return;
    }
  }

  std::shared_ptr<ArrowInput> input_;
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
  std::vector<LeafPath> leaves_;
};

}  // namespace

std::unique_ptr<TableFile> open_parquet(const std::shared_ptr<ArrowInput>& input) {
  return std::make_unique<ParquetFile>(input);
}

}  // namespace stoker
