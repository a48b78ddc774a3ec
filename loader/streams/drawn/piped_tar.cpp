#include "loader/streams/drawn/piped_tar.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>
#include <utility>

#include "base/system/faults.hpp"
#include "base/tensor/packing.hpp"
#include "base/text/characters.hpp"
#include "data/sources/shards/sample_members.hpp"
#include "data/sources/shards/tar_stream.hpp"
#include "data/storage/pipe.hpp"

namespace stoker {
namespace {

constexpr std::string_view kTarKeyColumn = "__key__";

/// The columns that the pipeline names. Nothing if a function is given all that a sample has.
std::optional<std::vector<std::string>> columns_read_by(const PipelineSpec& pipeline) {
  if (is_wrapper(pipeline.source)) {
    SourceSpec nearest = pipeline.source;
    while (is_wrapper(inner_sources(nearest).front())) nearest = inner_sources(nearest).front();
    const auto* const map = std::get_if<Map>(&nearest);
    if (map == nullptr || map->columns.empty()) return std::nullopt;
    return map->columns;
  }
  std::vector<std::string> names;
  for (const FieldSpec& field : pipeline.fields) {
    std::istringstream alternatives(field.from);
    for (std::string name; std::getline(alternatives, name, ';');) names.push_back(name);
  }
  return names;
}

/// Its columns are those that the pipeline names, and those of the first sample.
class PipedTar final : public Producer {
 public:
  PipedTar(const WebDataset& source, const PipelineSpec& pipeline)
      : omissions_(source.leave_out, source.accept),
        paths_(source.path.values),
        limits_(pipeline.limits),
        read_(columns_read_by(pipeline)) {}

  void begin(std::int64_t /*epoch*/, int stop) override { stop_ = stop; }

  Item next() override {
    values_.clear();
    sample_ = next_sample();
    if (!sample_) return {};
    if (columns_.empty()) learn_columns();
    try {
      require_known_suffixes();
      for (TarColumn& column : columns_) values_.push_back(value_of(column));
    } catch (const BadData& fault) {
      replace_with(Value::Kind::bad, fault);
    } catch (const UserFault& fault) {
      replace_with(Value::Kind::unfit, fault);
    }
    return values_;
  }

  [[nodiscard]] ItemQueue::Traits traits() const override {
    ItemQueue::Traits traits{.text = {std::string(kTarKeyColumn)}};
    for (const TarColumn& column : columns_) {
      traits.columns.emplace_back(column.name, DatumType::bytes());
    }
    return traits;
  }

 private:
  using Value = ItemQueue::Value;

  struct TarColumn {
    std::string name;
    bool is_read = false;
    std::vector<std::uint8_t> inflated{};
  };

  std::optional<TarSample> next_sample() {
    const auto blame = [&](const std::exception& fault) {
      return PipelineError(fmt::format("source.path: {}: {}", paths_[at_].string(), fault.what()));
    };
    try {
      for (; at_ < paths_.size(); ++at_, stream_.reset()) {
        if (!stream_) stream_.emplace(open_pipe(paths_[at_], stop_), omissions_, limits_);
        if (auto sample = stream_->next()) return sample;
      }
    } catch (const BadData& fault) {
      throw blame(fault);
    } catch (const IoFault& fault) {
      throw blame(fault);
    }
    return std::nullopt;
  }

  [[nodiscard]] bool has_column(std::string_view name) const {
    return std::ranges::count(columns_, name, &TarColumn::name) > 0;
  }

  void learn_columns() {
    const auto add = [&](const std::string& name, bool is_read) {
      if (!has_column(name)) columns_.push_back({name, is_read});
    };
    for (const std::string& name : read_.value_or(std::vector<std::string>())) {
      add(lower_case(name), true);
    }
    for (const auto& [suffix, bytes] : sample_->files) {
      add(suffix, !read_);
      if (suffix.ends_with(kGzipSuffix)) {
        add(suffix.substr(0, suffix.size() - kGzipSuffix.size()), !read_);
      }
    }
  }

  void require_known_suffixes() const {
    for (const auto& [suffix, bytes] : sample_->files) {
      if (read_ || has_column(suffix)) continue;
      throw UserFault(fmt::format(
          R"(it has "{}", which the pipe's first sample lacks; name the map's columns)", suffix));
    }
  }

  [[nodiscard]] const TarSample::File* file_with(std::string_view suffix) const {
    const auto found = std::ranges::find(sample_->files, suffix, &TarSample::File::suffix);
    return found == sample_->files.end() ? nullptr : &*found;
  }

  // A column that nothing reads is there only to be named in messages, so it gets no bytes.
  Value value_of(TarColumn& column) const {
    if (column.name == kTarKeyColumn) return {Value::Kind::present, bytes_of(sample_->key)};
    if (const auto* const file = file_with(column.name)) {
      return {Value::Kind::present, column.is_read ? Bytes(file->bytes) : Bytes()};
    }
    const auto* const packed = file_with(column.name + std::string(kGzipSuffix));
    if (packed == nullptr || !column.is_read) return {};
    inflate_member(packed->bytes, column.inflated, [&](std::uint64_t size) {
      if (std::cmp_less_equal(size, limits_.sample_bytes)) return;
      throw BadData(
          fmt::format("it inflates to more than limits.sample_bytes ({})", limits_.sample_bytes));
    });
    return {Value::Kind::present, column.inflated};
  }

  void replace_with(Value::Kind kind, const std::exception& fault) {
    message_ = fmt::format("{}: {}", sample_->key, fault.what());
    values_ = {{kind, bytes_of(message_)}};
  }

  Omissions omissions_;
  std::vector<std::filesystem::path> paths_;
  Limits limits_;
  std::optional<std::vector<std::string>> read_;
  int stop_ = -1;
  std::size_t at_ = 0;
  std::optional<TarStream> stream_;

  std::vector<TarColumn> columns_;
  std::optional<TarSample> sample_;
  std::string message_;
  std::vector<Value> values_;
};

}  // namespace

bool is_piped_tar(const SourceSpec& source) {
  const auto* const tar = std::get_if<WebDataset>(&source);
  return tar != nullptr && std::ranges::any_of(tar->path.values, is_pipe);
}

std::unique_ptr<Producer> open_piped_tar(const WebDataset& source, const PipelineSpec& pipeline) {
  return std::make_unique<PipedTar>(source, pipeline);
}

}  // namespace stoker
