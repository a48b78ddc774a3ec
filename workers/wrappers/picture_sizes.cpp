// Sizes come from two columns, or else from a survey that reads each picture's header.
//
// The survey's answers are cached. That of a picture in a local file of its own holds as long as
// the file's stamp, which each later survey compares. Any other holds as long as the source's
// digests, so a source of shards or objects needs no second survey.

#include "workers/wrappers/picture_sizes.hpp"

#include <algorithm>
#include <cstring>

#include "base/system/faults.hpp"
#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "data/listings/open_index.hpp"
#include "data/storage/keyed_entry.hpp"
#include "pipeline/plan/shape_groups.hpp"
#include "workers/wrappers/opener.hpp"
#include "workers/wrappers/size_reader.hpp"

namespace stoker {
namespace {

constexpr std::string_view kSizesKind = "sizes1";

/// Nothing tells whether the user's function has changed, so it is tried on this many samples.
constexpr std::int64_t kProbedSizes = 32;

struct SizeAnswer {
  static constexpr std::uint64_t kUnread = 0;
  static constexpr std::uint64_t kWithSource = 1;

  Extent size;
  std::uint64_t stamp = kUnread;  ///< One of those two, or the hash of a file's stamp.
};

/// Where a source's answers are in the cache, and what those marked `kWithSource` depend on.
struct SizesOrigin {
  std::uint64_t key = 0;  ///< 0 if they are not cached.
  std::uint64_t version = 0;
};

// The index's further tables. The second is only in a survey's draft.
constexpr std::size_t kOriginTable = 2;
constexpr std::size_t kEarlierTable = 3;

std::uint64_t stamp_of(const Value& value) {
  const StoredFile* const file = value.whole_file();
  if (file == nullptr || file->stamp().tag != 0) return SizeAnswer::kWithSource;
  const FileStamp& stamp = file->stamp();
  return Hash().add(stamp.size).add(to_size(stamp.modified)).add(to_size(stamp.changed)).value() |
         2U;
}

bool is_users_source(const SourceSpec& spec) {
  return std::holds_alternative<UserSpec>(spec) ||
         std::ranges::any_of(inner_sources(spec), is_users_source);
}

std::vector<Extent> sizes_in_columns(const Index& index, const std::vector<std::string>& columns) {
  const auto heights = require_values(index, "batch_shapes.sizes", columns[0]);
  const auto widths = require_values(index, "batch_shapes.sizes", columns[1]);
  const auto is_side = [](double side) { return side >= 1 && side <= kMaxSide; };
  std::vector<Extent> sizes(heights.size());
  for (std::size_t sample = 0; sample < sizes.size(); ++sample) {
    if (!is_side(heights[sample]) || !is_side(widths[sample])) continue;
    sizes[sample] = {static_cast<int>(widths[sample]), static_cast<int>(heights[sample])};
  }
  if (std::ranges::max(sizes, {}, &Extent::width).width == 0) {
    refuse("batch_shapes.sizes",
           fmt::format(R"(no sample has a size in "{}" and "{}")", columns[0], columns[1]));
  }
  return sizes;
}

class SizedSource final : public Wrapper {
 public:
  explicit SizedSource(Opener& opener)
      : Wrapper(opener, opener.pipeline().source, opener.place_of_samples()),
        pipeline_(opener.pipeline()),
        spec_(pipeline_.order.batch_shapes.value()),
        field_(pipeline_.fields[find_grouped_field(pipeline_).value()]) {}

  std::vector<std::uint8_t> list(const std::function<void()>& alive) override {
    const std::vector<std::uint8_t> bytes = list_inner(alive);
    const Index listed = open_index(bytes, alive);
    if (listed.catalog().is_stream) {
      refuse("batch_shapes",
             "it groups pictures by sizes that a stream does not know before they are read; use "
             "pad_image alone, or a source with a length");
    }
    if (!spec_.sizes.empty()) return finish(listed, sizes_in_columns(listed, spec_.sizes), {});

    const SizesOrigin origin = origin_of(listed, alive);
    std::vector<SizeAnswer> earlier = cached_answers(listed, origin, alive);
    const auto holds = [](const SizeAnswer& one) { return one.stamp == SizeAnswer::kWithSource; };
    if (!earlier.empty() && std::ranges::all_of(earlier, holds)) {
      return finish(listed, sizes_in(bytes_of(earlier)), origin);
    }
    IndexBuilder draft;
    draft.wrap(listed);
    draft.set_table(kOriginTable, std::vector{origin});
    SurveyNeeded survey;
    survey.where = Opener::kSizesPlace;
    survey.activity = earlier.empty() ? "reading sizes" : "checking sizes";
    draft.set_table(kEarlierTable, std::move(earlier));
    survey.draft = finish_around(draft, listed.catalog(), listed);
    survey.answer_bytes = sizeof(SizeAnswer);
    throw std::move(survey);
  }

  void answer(const Index& draft, std::int64_t sample, MutableBytes out) override {
    const SizeAnswer found = measure(reader(draft), sample, earlier_answer(draft, sample));
    std::memcpy(out.data(), &found, sizeof found);
  }

  void announce(const Index& draft, std::int64_t sample) override {
    if (earlier_answer(draft, sample).stamp == SizeAnswer::kUnread) reader(draft).prefetch(sample);
  }

  std::vector<std::uint8_t> conclude(const Index& draft, Bytes answers) override {
    const SizesOrigin origin = draft.table<SizesOrigin>(kOriginTable)[0];
    const auto earlier = draft.table<SizeAnswer>(kEarlierTable);
    if (origin.key != 0 && !std::ranges::equal(answers, bytes_of(earlier))) {
      std::vector<std::uint8_t> content(sizeof origin.version);
      std::memcpy(content.data(), &origin.version, sizeof origin.version);
      content.insert(content.end(), answers.begin(), answers.end());
      KeyedEntry(kSizesKind, origin.key).write(content, [](std::uint64_t /*bytes*/) {});
    }
    return finish(draft.inner(), sizes_in(answers), origin);
  }

 private:
  static SizeAnswer earlier_answer(const Index& draft, std::int64_t sample) {
    const auto earlier = draft.items<SizeAnswer>(kEarlierTable);
    return earlier.empty() ? SizeAnswer{} : earlier[to_size(sample)];
  }

  static std::vector<Extent> sizes_in(Bytes answers) {
    std::vector<Extent> sizes(answers.size() / sizeof(SizeAnswer));
    for (std::size_t sample = 0; sample < sizes.size(); ++sample) {
      std::memcpy(&sizes[sample], &answers[sample * sizeof(SizeAnswer)], sizeof(Extent));
    }
    return sizes;
  }

  // A sample that cannot be measured gets no size. It stays in the order, and its fault is reported
  // when it is loaded.
  static SizeAnswer measure(SizeReader& reader, std::int64_t sample, const SizeAnswer& earlier) {
    if (earlier.stamp == SizeAnswer::kWithSource) return earlier;
    SizeAnswer found;
    try {
      const Source::Located picture = reader.locate(sample);
      found.stamp = stamp_of(picture.value);
      if (found.stamp == earlier.stamp) return earlier;
      found.size = reader.size_of(picture);
    } catch (const BadData&) {  // NOLINT(bugprone-empty-catch)
    } catch (const LastingFault&) {
      found.stamp = SizeAnswer::kUnread;
    }
    return found;
  }

  static std::vector<SizeAnswer> cached_answers(const Index& index, SizesOrigin origin,
                                                const std::function<void()>& alive) {
    if (origin.key == 0) return {};
    std::uint64_t version = 0;
    std::vector<std::uint8_t> content;
    const auto room = [&](std::size_t at, std::size_t bytes) {
      content.resize(at + bytes);
      return MutableBytes(content).subspan(at);
    };
    const std::size_t size = sizeof version + (to_size(index.size()) * sizeof(SizeAnswer));
    const KeyedEntry entry(kSizesKind, origin.key);
    if (!entry.read(size, room, [&](std::uint64_t /*bytes*/) { alive(); })) return {};
    std::memcpy(&version, content.data(), sizeof version);
    std::vector<SizeAnswer> answers(to_size(index.size()));
    std::memcpy(answers.data(), &content[sizeof version], content.size() - sizeof version);
    for (SizeAnswer& one : answers) {
      if (version != origin.version && one.stamp == SizeAnswer::kWithSource) one = {};
    }
    return answers;
  }

  SizeReader& reader(const Index& draft) {
    if (!reader_) reader_.emplace(inner(), draft.inner(), field_, limits());
    return *reader_;
  }

  SizesOrigin origin_of(const Index& index, const std::function<void()>& alive) const {
    const std::shared_ptr<Source> spare = open_spare(alive);
    SizeReader reader(*spare, index, field_, limits());
    if (is_users_source(pipeline_.source)) return {};
    const std::uint64_t key =
        Hash().add(index.catalog().root).add(index.fingerprint()).add(reader.identity()).value();
    Hash version = Hash().add(index.content()).add(index.digests().versions);
    for (std::int64_t i = 0; i < kProbedSizes && has_own_code(pipeline_.source); ++i) {
      alive();
      const std::int64_t sample = i * index.size() / kProbedSizes;
      try {
        const Extent size = measure(reader, sample, {}).size;
        version.add(to_size(size.width)).add(to_size(size.height));
      } catch (const UserFault& fault) {
        refuse("source", fmt::format("{}: {}", index.location(sample), fault.what()));
      } catch (const IoFault& fault) {
        throw ListingFault(fmt::format("source: {}: {}", index.location(sample), fault.what()));
      }
    }
    return {key | 1U, version.value()};
  }

  [[nodiscard]] std::vector<std::uint8_t> finish(const Index& inner, std::vector<Extent> sizes,
                                                 SizesOrigin origin) const {
    IndexBuilder index = with_samples_of(inner);
    index.set_table(ShapeTables::kGroups, ShapeGroups(spec_).assign(sizes));
    index.set_table(ShapeTables::kSizes, std::move(sizes));
    index.set_table(kOriginTable, std::vector{origin});
    return finish_around(index, inner.catalog(), inner);
  }

  const PipelineSpec& pipeline_;
  const BatchShapes& spec_;
  const FieldSpec& field_;
  std::optional<SizeReader> reader_;
};

}  // namespace

std::unique_ptr<Wrapper> with_picture_sizes(Opener& opener) {
  return std::make_unique<SizedSource>(opener);
}

void forget_picture_sizes(const Index& index) {
  KeyedEntry(kSizesKind, index.table<SizesOrigin>(kOriginTable)[0].key).remove();
}

}  // namespace stoker
