#pragma once

// What the file of a source around a source defines.

#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "data/sources/source.hpp"

namespace stoker {

class Opener;

/// Thrown by a wrapper's `list` if it must first learn something about every sample. All workers
/// then call `answer`, and the listing starts again, with `conclude` in the place of that `list`.
struct SurveyNeeded : std::exception {
  std::string where;                ///< The wrapper's place in the pipeline.
  std::string activity;             ///< For the progress lines, such as "filtering".
  std::vector<std::uint8_t> draft;  ///< The index of the samples to ask about.
  std::size_t answer_bytes = 1;
};

/// A source that takes its samples from another. Its index holds that source's, as `Index::inner`.
class Wrapper : public Source {
 public:
  std::string file_of(const Index& index, std::int64_t sample) override;

  /// Fills in one sample's answer in a survey. Throws IoFault or UserFault.
  virtual void answer(const Index& draft, std::int64_t sample, MutableBytes out);

  /// The index, from every sample's answer. Throws PipelineError.
  virtual std::vector<std::uint8_t> conclude(const Index& draft, Bytes answers);

  /// Hints that `answer` or `turn_to` is coming.
  virtual void announce(const Index& /*index*/, std::int64_t /*sample*/) {}

 protected:
  /// For one that opens its inner sources itself, and so overrides all that reads `inner`.
  explicit Wrapper(Opener& opener);

  /// `where` is the place of the inner source in the pipeline. The opener must outlive this.
  Wrapper(Opener& opener, SourceSpec inner, std::string where);

  [[nodiscard]] Opener& opener() const { return opener_; }
  [[nodiscard]] Source& inner() const { return *inner_; }
  [[nodiscard]] std::vector<std::uint8_t> list_inner(const std::function<void()>& alive) const;

  /// A second reader of the inner source, for use while listing. `inner` serves only one index.
  [[nodiscard]] std::shared_ptr<Source> open_spare(const std::function<void()>& alive) const;

  // By default a wrapper's columns are those of the inner source, with the same numbers.
  void turn_to(const Index& index, std::int64_t sample, Place place) override;
  [[nodiscard]] const SampleType* sample_type(std::size_t column) const override;
  bool has(const Index& index, std::int64_t sample, std::size_t column) override;
  Value open(const Index& index, std::int64_t sample, std::size_t column) override;
  void hint(const Index& index, std::int64_t sample, std::size_t column) override;

 private:
  Opener& opener_;
  SourceSpec spec_;
  std::string where_;
  std::shared_ptr<Source> inner_;
};

/// Starts the index of some of the samples of `inner`, or by default of all of them. The labels,
/// values and lengths are theirs.
IndexBuilder with_samples_of(const Index& inner,
                             std::optional<std::vector<std::int64_t>> members = {});

/// Finishes a wrapper's index. Its digests are those of `inner`, with `own` in the fingerprint.
std::vector<std::uint8_t> finish_around(const IndexBuilder& index, const Catalog& catalog,
                                        const Index& inner, std::optional<Hash> own = {});

template <class Spec>
struct WrapperKind {
  /// Must not touch any file. `where` is its place in the pipeline, such as "source".
  std::unique_ptr<Wrapper> (*open)(Opener& opener, const Spec& spec, const std::string& where);
};

/// The usual `open`: constructs a `Reader` from the same arguments.
template <class Reader, class Spec>
std::unique_ptr<Wrapper> wrap_as(Opener& opener, const Spec& spec, const std::string& where) {
  return std::make_unique<Reader>(opener, spec, where);
}

namespace kinds {
#define STOKER_DECLARE_WRAPPER(Name) STOKER_DECLARE_KIND(WrapperKind, Name)
STOKER_WRAPPERS(STOKER_DECLARE_WRAPPER)
}  // namespace kinds

}  // namespace stoker
