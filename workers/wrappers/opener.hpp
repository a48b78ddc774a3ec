#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>

#include "workers/user/offers.hpp"
#include "workers/wrappers/survey_sheet.hpp"
#include "workers/wrappers/wrapper.hpp"

namespace stoker {

class LaneSource;

/// Opens and lists the sources of a pipeline, at any depth. Each is known by `where`, its place in
/// the pipeline, such as "source.source". Throws PipelineError.
class Opener {
 public:
  /// The places of the wrappers that a pipeline may get around its source, from the inside out.
  static constexpr const char* kNamesPlace = "__key__";
  static constexpr const char* kSizesPlace = "batch_shapes";

  /// `advice` ends the message about an unknown name. The spec and the extensions must outlive it.
  Opener(const PipelineSpec& spec, std::span<const Extension> extensions, std::string_view advice);

  [[nodiscard]] const PipelineSpec& pipeline() const { return spec_; }

  /// The place of the source that fields read, and of the one that gives that its samples.
  [[nodiscard]] std::string outermost_place() const;
  [[nodiscard]] std::string place_of_samples() const;

  /// A source reads through only one Index object, so each call gives a new one. But the user's own
  /// code is opened once for each place, and shared.
  std::shared_ptr<Source> open(const SourceSpec& spec, const std::string& where);
  UserMap& map(const Description& function, const std::string& where);
  UserFilter& filter(const Description& function, const std::string& where);

  /// The stream with lanes that has been opened, ready to draw. `index` is the whole pipeline's.
  /// Throws Error if there is none.
  [[nodiscard]] LaneSource& lanes(const Index& index) const;

  /// Opens a wrapper again, for a survey that it has asked for.
  std::unique_ptr<Wrapper> reopen(const std::string& where);

  /// Lists a source that `open` gave, with the excerpts of a built-in one. Throws SurveyNeeded too.
  std::vector<std::uint8_t> list(Source& source, const SourceSpec& spec, const std::string& where,
                                 const std::function<void()>& alive);

  /// What a mixture tells before it lists its parts. Those that have been opened before, and have
  /// none of the user's code, may then be opened and listed on several threads.
  struct Parts {
    std::span<const SourceSpec> sources;
    ColumnUse use;
    bool with_excerpts = true;  ///< A part with the user's code always has them.
  };
  void expect_parts(Parts parts) { parts_ = std::move(parts); }

  /// For an index that goes to other users: it will refer to no file in this user's cache.
  void keep_index_whole() { may_map_ = false; }

  /// A packed row is read without its bad documents, and adds a message here for each. Whoever
  /// delivers the row must report them.
  [[nodiscard]] std::vector<std::string>& left_out() { return left_out_; }

  /// Takes a finished survey, for the next listing.
  void add_survey(SurveySheet sheet);
  void drop_surveys() { surveys_.clear(); }

 private:
  struct OpenStream {
    std::unique_ptr<UserStream> stream;
    std::string name;                        ///< Of the innermost stream.
    std::optional<std::uint64_t> packing{};  ///< A hash of how it is packed.
  };

  [[nodiscard]] ColumnUse use_at(const std::string& where) const;

  /// Whether it is a stream with lanes, or maps, filters and a packing around one.
  [[nodiscard]] bool has_lanes(const SourceSpec& spec) const;
  std::shared_ptr<LaneSource> open_lanes(const SourceSpec& spec, const std::string& where);
  OpenStream open_stream(SourceSpec spec, std::string where);

  const PipelineSpec& spec_;
  bool may_map_ = true;
  Parts parts_;
  Offers<Extension::MakeSource> source_offers_;
  Offers<Extension::MakeStream> stream_offers_;
  Offers<Extension::MakeMap> map_offers_;
  Offers<Extension::MakeFilter> filter_offers_;
  std::shared_ptr<LaneSource> lanes_;
  std::vector<std::string> left_out_;

  // All by place.
  std::map<std::string, std::shared_ptr<Source>> user_sources_;
  std::map<std::string, std::unique_ptr<UserMap>> maps_;
  std::map<std::string, std::unique_ptr<UserFilter>> filters_;
  std::map<std::string, SourceSpec> wrappers_;
  std::map<std::string, SurveySheet> surveys_;
};

/// For a row that is bad as a whole, from the messages about its documents.
std::string as_one_message(std::span<const std::string> messages);

}  // namespace stoker
