#include "workers/wrappers/opener.hpp"

#include <algorithm>

#include "base/system/clock.hpp"
#include "base/text/json.hpp"
#include "pipeline/packing/packed_columns.hpp"
#include "pipeline/spec/mixture_spec.hpp"
#include "workers/user/drawn_source.hpp"
#include "workers/user/lanes/lane_source.hpp"
#include "workers/user/user_source.hpp"
#include "workers/wrappers/column_use.hpp"
#include "workers/wrappers/filtered_stream.hpp"
#include "workers/wrappers/name_columns.hpp"
#include "workers/wrappers/packed/packed_stream.hpp"
#include "workers/wrappers/picture_sizes.hpp"

namespace stoker {
namespace {

template <class Code, class Make>
Code& function_at(std::map<std::string, std::unique_ptr<Code>>& opened, const Offers<Make>& offers,
                  const Description& function, const std::string& where) {
  std::unique_ptr<Code>& code = opened[where];
  if (!code) code = offers.make(function_of(function), member_path(where, "function"));
  return *code;
}

}  // namespace

Opener::Opener(const PipelineSpec& spec, std::span<const Extension> extensions,
               std::string_view advice)
    : spec_(spec),
      source_offers_(extensions, {Role::source, "source", "type"}, std::string(advice)),
      stream_offers_(extensions, {Role::source, "source", "type"}, std::string(advice)),
      map_offers_(extensions, {Role::function, "function", "function for a map"},
                  std::string(advice)),
      filter_offers_(extensions, {Role::function, "function", "function for a filter"},
                     std::string(advice)) {}

std::string Opener::outermost_place() const {
  return spec_.order.batch_shapes ? kSizesPlace : place_of_samples();
}

std::string Opener::place_of_samples() const {
  return reads_name_columns(spec_) ? kNamesPlace : "source";
}

std::shared_ptr<Source> Opener::open(const SourceSpec& spec, const std::string& where) {
  if (where == kNamesPlace) return with_name_columns(*this);
  if (where == kSizesPlace) return reopen(where);
  if (const auto found = user_sources_.find(where); found != user_sources_.end()) {
    return found->second;
  }
  if (!std::holds_alternative<Map>(spec) && has_lanes(spec)) {
    return user_sources_[where] = lanes_ = open_lanes(spec, where);
  }
  if (const auto* const own = std::get_if<UserSpec>(&spec)) {
    if (own->name == Drawn::name) return open_drawn_source(*own, spec_.limits, where);
    return user_sources_[where] = adapt(source_offers_.make(*own, where), own->name, spec_);
  }
  if (!is_wrapper(spec)) {
    std::shared_ptr<Source> source = open_source(spec, spec_.limits);
    // Reading needs only this. The rest is for `list`, since a mixture tells it only then.
    source->prepare({.named = {}, .turns_pictures = turns_pictures(spec_.fields)});
    return source;
  }
  wrappers_.try_emplace(where, spec);
  return reopen(where);
}

ColumnUse Opener::use_at(const std::string& where) const {
  const std::optional<PartPlace> part = part_around(where);
  return part ? use_inside(parts_.sources[part->number], part->place, parts_.use, where)
              : use_of_columns(spec_, where);
}

bool Opener::has_lanes(const SourceSpec& spec) const {
  if (const auto* const own = std::get_if<UserSpec>(&spec)) return stream_offers_.has(*own);
  if (const auto* const around = std::get_if<Map>(&spec)) {
    return has_lanes(source_of(around->source));
  }
  if (const auto* const around = std::get_if<Packed>(&spec)) {
    return has_lanes(source_of(around->source));
  }
  const auto* const around = std::get_if<Filter>(&spec);
  return around != nullptr && has_lanes(source_of(around->source));
}

std::shared_ptr<LaneSource> Opener::open_lanes(const SourceSpec& spec, const std::string& where) {
  OpenStream opened = open_stream(spec, where);
  return std::make_shared<LaneSource>(std::move(opened.stream), opened.name, spec_, opened.packing);
}

// NOLINTNEXTLINE(misc-no-recursion): a pipeline has only a few sources around sources.
Opener::OpenStream Opener::open_stream(SourceSpec spec, std::string where) {
  std::vector<StreamStep> steps;
  for (; is_wrapper(spec) && !std::holds_alternative<Packed>(spec);
       where = member_path(where, "source")) {
    if (const auto* const mapped = std::get_if<Map>(&spec)) {
      steps.push_back({&map(mapped->function, where), nullptr, function_of(mapped->function).name,
                       where, mapped->columns, mapped->classes});
    } else {
      const Filter& kept = std::get<Filter>(spec);
      steps.push_back({nullptr, &filter(kept.function, where), function_of(kept.function).name,
                       where, kept.columns});
    }
    spec = inner_sources(spec).front();
  }
  std::ranges::reverse(steps);
  OpenStream opened;
  if (const auto* const packed = std::get_if<Packed>(&spec)) {
    const std::string inside = member_path(where, "source");
    opened = open_stream(source_of(packed->source), inside);
    opened.stream = pack_stream(std::move(opened.stream),
                                {*packed, where, use_of_columns(spec_, inside).named,
                                 LaneSource::key(spec_, opened.name), [this] { lanes_->beat(); }});
    opened.packing = hash_of_packing(*packed);
  } else {
    const UserSpec& own = std::get<UserSpec>(spec);
    opened = {stream_offers_.make(own, where), own.name};
  }
  if (steps.empty()) return opened;
  opened.stream = filter_stream(std::move(opened.stream), LaneSource::key(spec_, opened.name),
                                std::move(steps));
  return opened;
}

LaneSource& Opener::lanes(const Index& index) const {
  if (!lanes_) throw Error("the source has no lanes");
  if (!lanes_->is_prepared()) {
    const Index* own = reads_name_columns(spec_) ? &index.inner() : &index;
    for (std::size_t around = 0; around < wrappers_.size(); ++around) own = &own->inner();
    lanes_->prepare(*own);
  }
  return *lanes_;
}

std::unique_ptr<Wrapper> Opener::reopen(const std::string& where) {
  if (where == kSizesPlace) return with_picture_sizes(*this);
  return std::visit(
      [&]<class Spec>(const Spec& spec) -> std::unique_ptr<Wrapper> {
        if constexpr (kIsWrapper<Spec>) return kinds::of(spec).open(*this, spec, where);
        return nullptr;
      },
      wrappers_.at(where));
}

UserMap& Opener::map(const Description& function, const std::string& where) {
  return function_at(maps_, map_offers_, function, where);
}

UserFilter& Opener::filter(const Description& function, const std::string& where) {
  return function_at(filters_, filter_offers_, function, where);
}

std::vector<std::uint8_t> Opener::list(Source& source, const SourceSpec& spec,
                                       const std::string& where,
                                       const std::function<void()>& alive) {
  if (const auto found = surveys_.find(where); found != surveys_.end()) {
    return reopen(where)->conclude(found->second.draft(), found->second.answers());
  }
  if (where == kNamesPlace || where == kSizesPlace) return source.list(alive);
  const std::optional<PartPlace> part = part_around(where);
  source.prepare(use_at(where));
  source.listings().settings().may_map = may_map_;
  std::vector<std::uint8_t> index = source.list(alive);
  if (is_wrapper(spec) || std::holds_alternative<UserSpec>(spec)) return index;
  if (!part || parts_.with_excerpts || has_own_code(parts_.sources[part->number])) {
    add_excerpts(spec, index, alive);
  } else {
    Index::Digests digests = Index(index).digests();
    digests.listed = nanoseconds_since_1970();
    set_digests(index, digests);
  }
  return index;
}

void Opener::add_survey(SurveySheet sheet) {
  const std::string where = sheet.where();
  surveys_.insert_or_assign(where, std::move(sheet));
}

std::string as_one_message(std::span<const std::string> messages) {
  std::string text;
  for (const std::string& message : messages) text += (text.empty() ? "" : "; ") + message;
  return text;
}

}  // namespace stoker
