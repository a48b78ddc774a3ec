// A window is full once it has enough tokens. Its rows are then planned, and the emptiest is held
// back and carried into the next window, so that windows do not each end with a row of padding.
//
// A snapshot is taken as a window starts to fill: of the documents' iterator, and of what was
// carried. To resume, that window is filled again, and the rows that were given are skipped.

#include "stoker/stream_packer.hpp"

#include <algorithm>
#include <numeric>

#include "base/math/permutation.hpp"
#include "base/math/random.hpp"
#include "base/tensor/packing.hpp"
#include "base/text/text.hpp"
#include "pipeline/packing/best_fit.hpp"
#include "pipeline/packing/row_builder.hpp"
#include "pipeline/packing/row_plan.hpp"
#include "pipeline/packing/stream_window.hpp"
#include "stoker/errors.hpp"
#include "stoker/faults.hpp"

namespace stoker {
namespace {

/// A window has about this many tokens, within these numbers of rows.
constexpr std::int64_t kWindowTokens = 1 << 19;
constexpr std::int64_t kLeastWindowRows = 16;
constexpr std::int64_t kMostWindowRows = 1024;

/// The first windows are smaller, so that the first row comes soon.
constexpr std::int64_t kWindowDoublings = 3;

/// Documents are drawn in runs, which costs a stream in another language less than one at a time.
constexpr std::int64_t kDocumentsInRun = 16;

/// Empty documents fill no window, so an endless stream of them would never give a row.
constexpr std::int64_t kMostEmptyInRun = 100'000;

using PlannedRow = std::vector<DocumentPart>;

Schema schema_of_documents(const Columns& columns) {
  Schema schema;
  for (const auto& [name, type] : columns) {
    Column& column = schema.emplace_back(Column{name});
    if (!type.is_tensor) continue;
    column.kind = type.dtype ? Column::Kind::any_shape : Column::Kind::any_tensor;
    column.dtype = type.dtype.value_or(DType::uint8);
    if (!type.dtype || !type.shape || type.shape->size() > Shape::kMaxRank) continue;
    column.kind = Column::Kind::tensor;
    for (const std::int64_t extent : *type.shape) {
      if (extent < 0 && column.shape.rank > 0) column.kind = Column::Kind::any_shape;
      column.shape.extents[column.shape.rank++] = static_cast<std::int32_t>(extent);
    }
  }
  return schema;
}

std::vector<PlannedRow> split_documents(std::span<const HeldDocument> documents,
                                        std::int32_t length) {
  std::vector<PlannedRow> rows;
  std::int32_t room = 0;
  for (std::int64_t number = 0; number < std::ssize(documents); ++number) {
    const std::int32_t whole = documents[to_size(number)].length;
    for (std::int32_t begin = 0; begin < whole;) {
      if (room == 0) {
        rows.emplace_back();
        room = length;
      }
      const std::int32_t taken = std::min(room, whole - begin);
      rows.back().push_back({number, whole, begin, taken});
      begin += taken;
      room -= taken;
    }
  }
  return rows;
}

std::vector<PlannedRow> fit_documents(std::span<const HeldDocument> documents, std::int32_t length,
                                      std::uint64_t key) {
  std::vector<std::int32_t> rests;
  for (const HeldDocument& document : documents) rests.push_back(document.length % length);
  const Fitted fitted = best_fit(rests, length);
  std::vector<PlannedRow> rows(to_size(fitted.rows));
  for (std::int64_t number = 0; number < std::ssize(documents); ++number) {
    const std::int32_t whole = documents[to_size(number)].length;
    const std::int32_t rest = rests[to_size(number)];
    for (std::int32_t begin = 0; begin < whole - rest; begin += length) {
      rows.push_back({{number, whole, begin, length}});
    }
    if (rest == 0) continue;
    rows[to_size(fitted.row_of[to_size(number)])].push_back({number, whole, whole - rest, rest});
  }
  std::vector<PlannedRow> shuffled;
  shuffled.reserve(rows.size());
  for (std::int64_t row = 0; row < std::ssize(rows); ++row) {
    shuffled.push_back(std::move(rows[to_size(permute(key, std::ssize(rows), row))]));
  }
  return shuffled;
}

std::int32_t tokens_in(const PlannedRow& row) {
  return std::accumulate(row.begin(), row.end(), 0, [](std::int32_t sum, const DocumentPart& part) {
    return sum + part.length;
  });
}

}  // namespace

class [[gnu::visibility("hidden")]] StreamPacker::Windows {
 public:
  Windows(const Packed& spec, const Columns& columns)
      : method_(spec.method),
        length_(static_cast<std::int32_t>(spec.length)),
        key_(hash_of_packing(spec)),
        given_columns_(columns.size()),
        row_(packed_columns(spec, schema_of_documents(columns), {}, "source")),
        schema_(schema_of_rows(row_.columns())) {
    rules_.add(key_);
    for (const PackedColumn& packed : row_.columns()) {
      rules_.add(packed.column.name).add(name_of(packed.stored)).add(packed.elements);
    }
  }

  [[nodiscard]] const Schema& schema() const { return schema_; }

  std::optional<Sample> next(const Documents& documents) {
    while (given_ >= std::ssize(rows_) + std::ssize(giving_.faults)) {
      if (has_ended_ && filling_.tokens == 0) return std::nullopt;
      while (!is_full()) draw(documents);
      plan();
    }
    while (!is_full() && filling_.tokens < given_ * length_) draw(documents);
    const std::size_t number = to_size(given_++);
    if (number >= rows_.size()) throw BadData(giving_.faults[number - rows_.size()]);
    return build(rows_[number]);
  }

  [[nodiscard]] std::optional<std::string> save() const {
    if (!giving_.start) return std::nullopt;
    PackingSnapshot snapshot = *giving_.start;
    snapshot.given = given_;
    return snapshot.to_text();
  }

  void load(const PackingSnapshot& snapshot) {
    if (snapshot.rules != rules_.value()) {
      throw Error("the state's snapshot is of a stream that was packed with other arguments");
    }
    const std::vector<PackedColumn>& columns = row_.columns();
    if (snapshot.carried.size() % columns.size() != 0 || snapshot.window < 0 ||
        snapshot.given < 0) {
      throw Error(kDamagedPacking);
    }
    filling_ = {snapshot.window};
    for (std::size_t at = 0; at < snapshot.carried.size();) {
      const std::size_t length = snapshot.carried[at].size() / columns.front().stored_step();
      HeldDocument document{static_cast<std::int32_t>(std::min(length, to_size(length_)))};
      for (const PackedColumn& packed : columns) {
        const std::string& bytes = snapshot.carried[at++];
        if (bytes.size() != to_size(document.length) * packed.stored_step()) {
          throw Error(kDamagedPacking);
        }
        document.columns.push_back(Datum::from_bytes(bytes));
      }
      hold(std::move(document));
    }
    to_skip_ = snapshot.given;
  }

 private:
  [[nodiscard]] bool is_full() const {
    const std::int64_t rows =
        std::clamp(kWindowTokens / length_, kLeastWindowRows, kMostWindowRows) >>
        std::max<std::int64_t>(0, kWindowDoublings - filling_.number);
    return has_ended_ ||
           (filling_.drawn % kDocumentsInRun == 0 && filling_.tokens >= rows * length_);
  }

  void draw(const Documents& documents) {
    if (filling_.drawn == 0) take_snapshot(documents);
    const std::int64_t tokens_before = filling_.tokens;
    try {
      std::optional<Sample> sample =
          documents.next(kDocumentsInRun - 1 - (filling_.drawn % kDocumentsInRun));
      has_ended_ = !sample;
      if (sample) hold(checked(std::move(*sample)));
    } catch (const BadData& fault) {
      filling_.faults.emplace_back(fault.what());
      filling_.tokens += length_;
    }
    ++filling_.drawn;
    empty_in_run_ = has_ended_ || filling_.tokens > tokens_before ? 0 : empty_in_run_ + 1;
    if (empty_in_run_ > kMostEmptyInRun) {
      throw Error(fmt::format(
          R"(more than {} documents in a row have an empty "{}", so the stream may never fill a )"
          "row; if that is meant, drop them with a filter",
          kMostEmptyInRun, schema_.front().name));
    }
  }

  void take_snapshot(const Documents& documents) {
    std::optional<std::string> saved = documents.save();
    if (!saved) return;
    filling_.start = PackingSnapshot{rules_.value(), filling_.number, 0, std::move(*saved)};
    for (const HeldDocument& document : filling_.documents) {
      for (const Datum& column : document.columns) {
        filling_.start->carried.emplace_back(column.text());
      }
    }
  }

  [[nodiscard]] HeldDocument checked(Sample sample) const {
    if (sample.size() != given_columns_) {
      throw Error(fmt::format("a document has {} columns, and the stream has {}", sample.size(),
                              given_columns_));
    }
    HeldDocument document;
    for (const PackedColumn& packed : row_.columns()) {
      Datum& value = sample[packed.from];
      const std::int64_t length = value.shape().empty() ? -1 : value.shape()[0];
      if (value.dtype() != packed.stored || length < 0 || length > INT32_MAX ||
          value.bytes().size() != to_size(length) * packed.stored_step()) {
        throw Error(fmt::format(R"(a document's "{}" is not of the type that the stream declares)",
                                packed.column.name));
      }
      if (!document.columns.empty() && length != document.length) {
        throw BadData(fmt::format(R"(a document's "{}" has the length {}, and its "{}" has {})",
                                  schema_.front().name, document.length, packed.column.name,
                                  length));
      }
      document.length = static_cast<std::int32_t>(length);
      document.columns.push_back(std::move(value));
    }
    return document;
  }

  void hold(HeldDocument document) {
    filling_.tokens += document.length;
    if (document.length > 0) filling_.documents.push_back(std::move(document));
  }

  // At the end, the last window is kept if no other follows, since `save` needs its snapshot.
  void plan() {
    if (filling_.tokens == 0) return;
    giving_ = std::exchange(filling_, {filling_.number + 1});
    given_ = std::exchange(to_skip_, 0);
    rows_ = method_ == Packed::Method::split
                ? split_documents(giving_.documents, length_)
                : fit_documents(giving_.documents, length_,
                                Hash().add(key_).add(to_size(giving_.number)).value());
    const auto emptiest = std::ranges::min_element(rows_, {}, tokens_in);
    if (has_ended_ || rows_.empty() || tokens_in(*emptiest) == length_) return;
    for (const DocumentPart& part : *emptiest) {
      HeldDocument carried{part.length};
      for (std::size_t column = 0; column < row_.columns().size(); ++column) {
        carried.columns.push_back(Datum::from_bytes(text_of(bytes_in(part, column))));
      }
      hold(std::move(carried));
    }
    rows_.erase(emptiest);
  }

  [[nodiscard]] Bytes bytes_in(const DocumentPart& part, std::size_t column) const {
    const std::size_t step = row_.columns()[column].stored_step();
    const Bytes all = giving_.documents[to_size(part.document)].columns[column].bytes();
    return all.subspan(to_size(part.begin) * step, to_size(part.length) * step);
  }

  Sample build(const PlannedRow& row) {
    row_.clear();
    for (const DocumentPart& part : row) {
      row_.add(part.length, [&](std::size_t column, MutableBytes out) {
        copy_bytes(bytes_in(part, column), out.data());
      });
    }
    Sample sample;
    for (const Column& column : schema_) {
      const auto extents = std::span(column.shape.extents).first(column.shape.rank);
      Datum value(column.dtype, {extents.begin(), extents.end()});
      copy_bytes(row_.finish(sample.size()), value.bytes().data());
      sample.push_back(std::move(value));
    }
    return sample;
  }

  Packed::Method method_;
  std::int32_t length_;
  std::uint64_t key_;
  std::size_t given_columns_;
  RowBuilder row_;
  Schema schema_;
  Hash rules_;

  DocumentWindow filling_;
  DocumentWindow giving_;
  std::vector<PlannedRow> rows_;  ///< Of `giving_`.
  std::int64_t given_ = 0;
  std::int64_t to_skip_ = 0;
  std::int64_t empty_in_run_ = 0;
  bool has_ended_ = false;
};

StreamPacker::StreamPacker(const Packed& spec, const Columns& columns)
    : windows_(std::make_unique<Windows>(spec, columns)) {}

StreamPacker::~StreamPacker() = default;

Columns StreamPacker::columns() const {
  Columns columns;
  for (const Column& column : windows_->schema()) {
    const auto extents = std::span(column.shape.extents).first(column.shape.rank);
    columns.emplace_back(column.name,
                         DatumType::tensor(column.dtype, {extents.begin(), extents.end()}));
  }
  return columns;
}

std::optional<Sample> StreamPacker::next(const Documents& documents) {
  return windows_->next(documents);
}

std::optional<std::string> StreamPacker::save() const { return windows_->save(); }

void StreamPacker::load(std::string_view saved) { windows_->load(PackingSnapshot::parse(saved)); }

std::string StreamPacker::documents_in(std::string_view saved) {
  return PackingSnapshot::parse(saved).documents;
}

}  // namespace stoker
