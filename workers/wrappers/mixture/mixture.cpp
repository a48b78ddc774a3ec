// A mixture has the samples of all its parts, one part after another. Which of them is drawn when
// is up to the order (see pipeline/order/mixture/).

#include <algorithm>

#include "base/system/faults.hpp"
#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "data/listings/open_index.hpp"
#include "data/sources/few_excerpts.hpp"
#include "data/storage/progress.hpp"
#include "data/storage/zero_runs.hpp"
#include "pipeline/index/part_digests.hpp"
#include "pipeline/spec/mixture_spec.hpp"
#include "workers/wrappers/mixture/common_columns.hpp"
#include "workers/wrappers/mixture/open_parts.hpp"
#include "workers/wrappers/opener.hpp"

namespace stoker {
namespace {

/// With more parts than this, several are listed at once, and less is read of each.
constexpr std::size_t kFewParts = 32;

constexpr std::size_t kRenumberedTable = PartDigests::kTable + 1;

class MixedSource final : public Wrapper {
 public:
  MixedSource(Opener& opener, const Mixture& spec, std::string where)
      : Wrapper(opener), spec_(spec), where_(std::move(where)), listed_(spec.parts.size()) {
    // A survey may ask any worker about a source inside a part, so the opener must know them all.
    for (std::size_t part = 0; part < spec.parts.size(); ++part) {
      const SourceSpec& source = sources_.emplace_back(source_of(spec.parts[part].source));
      if (is_wrapper(source) || has_own_code(source)) opener.open(source, place_of(part));
    }
  }

  std::vector<std::uint8_t> list(const std::function<void()>& alive) override {
    list_parts(alive);
    const std::vector<Listed> parts = std::exchange(listed_, std::vector<Listed>(listed_.size()));
    std::vector<std::string> names;
    std::vector<Bytes> indexes;
    std::vector<Catalog> catalogs;
    std::vector<PartDigests> identities;
    Hash fingerprint;
    Hash content;
    Hash versions;
    Index::Digests times{.listed = INT64_MAX};
    for (const Listed& part : parts) {
      const Index index(indexes.emplace_back(part.index));
      const Index::Digests& digests = index.digests();
      fingerprint.add(names.emplace_back(spec_.parts[names.size()].name)).add(digests.fingerprint);
      content.add(part.digests.few_excerpts).add(digests.content);
      versions.add(digests.versions);
      if (digests.listed > 0) times.listed = std::min(times.listed, digests.listed);
      times.last_written = std::max({times.last_written, digests.last_written, part.last_written});
      catalogs.push_back(index.catalog());
      identities.push_back(part.digests);
    }

    CommonColumns common = find_common_columns(spec_, catalogs, column_use(), where_);
    IndexBuilder index;
    index.join(names, indexes);
    index.set_table(PartDigests::kTable, std::move(identities));
    index.set_table(kRenumberedTable, std::move(common.renumbered));
    std::vector<std::uint8_t> bytes = index.finish(common.catalog);
    set_digests(bytes, {fingerprint.value(), content.value(), versions.value(),
                        times.listed == INT64_MAX ? 0 : times.listed, times.last_written});
    return bytes;
  }

  std::string file_of(const Index& index, std::int64_t sample) override {
    const auto [part, own] = find(index, sample);
    const PartReader& reader = parts(index).use(part);
    return reader.source().file_of(reader.index(), own);
  }

 private:
  struct Listed {
    std::vector<std::uint8_t> index;  ///< Empty until it is listed.
    PartDigests digests{};
    std::int64_t last_written = 0;
  };

  struct InPart {
    std::size_t part = 0;
    std::int64_t sample = 0;
  };

  /// What was last located in a column.
  struct Held {
    SampleType type;
    Buffer buffer;
  };

  [[nodiscard]] std::string place_of(std::size_t part) const { return place_of_part(where_, part); }
  [[nodiscard]] bool has_many_parts() const { return sources_.size() > kFewParts; }

  // A survey or a fault of storage makes the listing start again. The parts listed so far are kept.
  void list_parts(const std::function<void()>& alive) {
    ColumnUse use = column_use();
    std::erase(use.named, kPartColumn);
    opener().expect_parts({sources_, std::move(use), /*with_excerpts=*/!has_many_parts()});
    std::vector<std::size_t> together;
    for (std::size_t part = 0; part < sources_.size(); ++part) {
      if (!listed_[part].index.empty()) continue;
      if (has_many_parts() && !has_own_code(sources_[part])) {
        together.push_back(part);
      } else {
        list_part(part, alive);
      }
    }
    Progress progress(fmt::format("the {} parts of a mixture", sources_.size()), alive);
    in_parallel(together.size(), progress.advance(), [&](std::size_t i, const Advance& advance) {
      list_part(together[i], [&] { advance(0); });
    });
  }

  void list_part(std::size_t part, const std::function<void()>& alive) try {
    const SharedZeroChecks shared(has_many_parts() ? sources_.size() : 1);
    const std::string where = place_of(part);
    const std::shared_ptr<Source> source = opener().open(sources_[part], where);
    if (!std::holds_alternative<UserSpec>(sources_[part])) source->show_life_with(alive);
    Listed listed{opener().list(*source, sources_[part], where, alive)};
    const Index index = open_index(listed.index, alive);
    if (index.catalog().is_stream) throw PipelineError(std::string(kStreamAsPart));
    listed.digests = {.fingerprint = index.fingerprint(), .content = index.content()};

    SourceSpec innermost = sources_[part];
    const Index* own = &index;
    for (; is_wrapper(innermost); own = &own->inner()) innermost = inner_sources(innermost).front();
    if (!std::holds_alternative<UserSpec>(innermost)) {
      const FewExcerpts few = read_few_excerpts(innermost, *own, alive);
      listed.digests.few_excerpts = few.hash;
      listed.last_written = few.last_written;
      // What the user's code makes, such as the lengths of documents, shows in no excerpt.
      if (has_many_parts() && !has_own_code(sources_[part])) listed.digests.content = 0;
    }
    listed_[part] = std::move(listed);
  } catch (const ListingFault& fault) {
    throw ListingFault(about(part, fault));
  } catch (const PipelineError& error) {
    throw PipelineError(about(part, error));
  }

  [[nodiscard]] std::string about(std::size_t part, const std::exception& error) const {
    return fmt::format(R"(the part "{}": {})", spec_.parts[part].name, error.what());
  }

  static InPart find(const Index& index, std::int64_t sample) {
    const std::size_t part = index.group(sample);
    return {part, sample - index.group_start(part)};
  }

  static bool is_part_column(const Index& index, std::size_t column) {
    return column + 1 == index.catalog().schema.size();
  }

  OpenParts& parts(const Index& index) {
    if (open_) return *open_;
    held_.resize(index.catalog().schema.size());
    return open_.emplace(sources_.size(), [this, &index](std::size_t part) {
      std::shared_ptr<Source> source = opener().open(sources_[part], place_of(part));
      if (!std::holds_alternative<UserSpec>(sources_[part])) {
        source->show_life_with([this] { show_life(); });
      }
      return OpenParts::Opened{
          std::make_unique<PartReader>(index.part(part), std::move(source), index.catalog(),
                                       index.table<std::uint8_t>(kRenumberedTable)),
          /*may_close=*/!has_own_code(sources_[part])};
    });
  }

  void turn_to(const Index& index, std::int64_t sample, Place place) override {
    const auto [part, own] = find(index, sample);
    const PartReader& reader = parts(index).use(part);
    reader.source().turn_to(reader.index(), own, place);
  }

  [[nodiscard]] const SampleType* sample_type(std::size_t column) const override {
    return column + 1 < held_.size() ? &held_[column].type : nullptr;
  }

  bool has(const Index& index, std::int64_t sample, std::size_t column) override {
    const auto [part, own] = find(index, sample);
    return is_part_column(index, column) || parts(index).use(part).has(own, column);
  }

  Value open(const Index& index, std::int64_t sample, std::size_t column) override {
    const auto [part, own] = find(index, sample);
    if (is_part_column(index, column)) return Value(static_cast<std::int64_t>(part));
    PartReader& reader = parts(index).use(part);
    return reader.open(own, column, held_[column].type, held_[column].buffer);
  }

  void hint(const Index& index, std::int64_t sample, std::size_t column) override {
    const auto [part, own] = find(index, sample);
    if (!is_part_column(index, column)) parts(index).at(part).prefetch(own, column);
  }

  Mixture spec_;
  std::string where_;
  std::vector<SourceSpec> sources_;
  std::vector<Listed> listed_;
  std::optional<OpenParts> open_;
  std::vector<Held> held_;
};

}  // namespace

const WrapperKind<Mixture> kinds::kMixture{wrap_as<MixedSource>};

}  // namespace stoker
