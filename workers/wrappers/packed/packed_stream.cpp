#include "workers/wrappers/packed/packed_stream.hpp"

#include <algorithm>

#include "base/system/faults.hpp"
#include "base/text/json.hpp"
#include "base/text/parse.hpp"
#include "base/text/text.hpp"
#include "pipeline/packing/packed_columns.hpp"
#include "stoker/drawn.hpp"
#include "stoker/stream_packer.hpp"
#include "workers/user/user_calls.hpp"
#include "workers/user/user_source.hpp"

namespace stoker {
namespace {

class PackedLane final : public UserLane {
 public:
  PackedLane(std::unique_ptr<UserLane> lane, const LanePacking& packing, const Columns& columns,
             Hash key, std::int64_t epoch)
      : lane_(std::move(lane)), packer_(packing.spec, columns) {
    documents_.next = [this, &packing, key, epoch](std::int64_t more) {
      packing.alive();
      Random random(key.value(), epoch, drawn_++);
      return lane_->next(random, more);
    };
    documents_.save = [this] {
      const std::optional<std::string> saved = lane_->save();
      return saved ? std::optional(fmt::format("{} {}", drawn_, *saved)) : std::nullopt;
    };
  }

  std::optional<Sample> next(Random& /*random*/, std::int64_t /*more*/) override {
    return packer_.next(documents_);
  }

  std::optional<std::string> save() override { return packer_.save(); }

  void load(std::string_view saved) override {
    packer_.load(saved);
    const std::string documents = StreamPacker::documents_in(saved);
    const std::size_t blank = documents.find(' ');
    const auto drawn = parse_number<std::int64_t>(std::string_view(documents).substr(0, blank));
    if (!drawn || blank == std::string::npos) {
      throw UserFault("the state's snapshot is not of a lane");
    }
    drawn_ = *drawn;
    lane_->load(std::string_view(documents).substr(blank + 1));
  }

 private:
  std::unique_ptr<UserLane> lane_;
  StreamPacker packer_;
  StreamPacker::Documents documents_;
  std::int64_t drawn_ = 0;
};

class PackedStream final : public UserStream {
 public:
  PackedStream(std::unique_ptr<UserStream> stream, LanePacking packing)
      : stream_(std::move(stream)), packing_(std::move(packing)) {}

  void describe(Arguments& /*argument*/) override {}
  std::int64_t lanes() override { return stream_->lanes(); }

  // The documents' columns reach the other workers as the index of a stream.
  Output output() override {
    const Output output = stream_->output();
    const Schema schema = schema_of(output.columns, packing_.where);
    choose_columns(schema);
    Packer memo;
    memo.array(list_stream({}, schema, 1));
    memo.array(output.memo);
    return {
        StreamPacker(packing_.spec, columns_).columns(), {}, std::string(text_of(memo.finish()))};
  }

  void recall(std::string_view memo) override {
    const std::vector<std::uint8_t> aligned(memo.begin(), memo.end());
    Unpacker in(aligned);
    choose_columns(Index(in.array<std::uint8_t>()).catalog().schema);
    stream_->recall(in.text());
  }

  std::unique_ptr<UserLane> begin(std::int64_t lane, std::int64_t epoch, Random& random) override {
    return std::make_unique<PackedLane>(stream_->begin(lane, epoch, random), packing_, columns_,
                                        Hash(packing_.key).add(to_size(lane)), epoch);
  }

 private:
  void choose_columns(const Schema& schema) {
    const auto chosen = packed_columns(packing_.spec, schema, packing_.read, packing_.where);
    packing_.spec.columns.clear();
    for (const PackedColumn& packed : chosen) packing_.spec.columns.push_back(packed.column.name);
    columns_.clear();
    for (const Column& column : schema) {
      columns_.emplace_back(column.name, public_type(ValueType::of(column)));
    }
  }

  std::unique_ptr<UserStream> stream_;
  LanePacking packing_;
  Columns columns_;  ///< Of the documents.
};

class DrawnRows final : public Wrapper {
 public:
  DrawnRows(Opener& opener, const Packed& spec, const std::string& where)
      : Wrapper(opener, source_of(spec.source), member_path(where, "source")),
        spec_(spec),
        where_(where) {
    check_packed(spec, where);
  }

  std::vector<std::uint8_t> list(const std::function<void()>& alive) override {
    const std::vector<std::uint8_t> bytes = list_inner(alive);
    const Index rows(bytes);
    const Schema& schema = rows.catalog().schema;
    const auto has_row = [&](std::string_view name, DType dtype) {
      const std::size_t column = column_named(schema, name);
      return column < schema.size() && schema[column].dtype == dtype &&
             schema[column].shape == Shape::of({static_cast<std::int32_t>(spec_.length)});
    };
    if (!has_row(kPositionIds, DType::int64) || !has_row(kSegmentIds, DType::int32)) {
      refuse(where_,
             "the loader deals this stream's items to batches before a worker sees them, so they "
             "must be packed as they are drawn; in C++, draw the rows of a StreamPacker, and in "
             "Python, give Packed the iterable itself");
    }
    return finish_around(with_samples_of(rows), rows.catalog(), rows,
                         Hash().add(hash_of_packing(spec_)));
  }

 private:
  Packed spec_;
  std::string where_;
};

}  // namespace

std::unique_ptr<UserStream> pack_stream(std::unique_ptr<UserStream> stream, LanePacking packing) {
  check_packed(packing.spec, packing.where);
  return std::make_unique<PackedStream>(std::move(stream), std::move(packing));
}

bool is_around_drawn(const Packed& spec) {
  SourceSpec source = source_of(spec.source);
  while (is_wrapper(source)) source = inner_sources(source).front();
  const auto* const own = std::get_if<UserSpec>(&source);
  return own != nullptr && own->name == Drawn::name;
}

std::unique_ptr<Wrapper> open_drawn_rows(Opener& opener, const Packed& spec,
                                         const std::string& where) {
  return std::make_unique<DrawnRows>(opener, spec, where);
}

}  // namespace stoker
