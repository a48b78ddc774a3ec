#include "pipeline/order/mixture/mixture_order.hpp"

#include <algorithm>
#include <numeric>

#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "pipeline/index/part_digests.hpp"
#include "pipeline/order/mixture/mixture_batcher.hpp"
#include "pipeline/order/subset.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

constexpr std::int64_t kMostTracks = 1 << 20;

void require_mixable(const OrderSpec& order) {
  if (!order.weights.empty()) {
    refuse("weights", "a mixture draws by the weights of its parts, so samples cannot have others");
  }
  if (order.batch_tokens) {
    refuse("batch_tokens",
           "it sorts samples by length, so a mixture's proportions would not hold, and no state "
           "could say how far each part has got; pack the parts, and give a batch_size");
  }
  for (const Selection& selection : order.subset) {
    if (std::holds_alternative<Split>(selection)) continue;
    refuse("subset",
           "a mixture takes a split, which applies to each part, but no list of indices; filter "
           "the parts instead");
  }
}

/// A mixture's index, as seen through any maps and filters around it. They keep the samples' order.
class MixedSamples {
 public:
  explicit MixedSamples(const Index& outer) : outer_(outer), mixed_(&outer) {
    while (!mixed_->has_parts()) mixed_ = &mixed_->inner();
  }

  /// The outer number of a part's first sample. After the last part, the number of samples.
  [[nodiscard]] std::int64_t first_of(std::size_t part) const {
    const std::int64_t start = mixed_->group_start(part);
    if (!is_filtered()) return start;
    std::int64_t first = 0;
    for (std::int64_t end = outer_.size(); first < end;) {
      const std::int64_t middle = std::midpoint(first, end);
      if (in_mixture(middle) < start) {
        first = middle + 1;
      } else {
        end = middle;
      }
    }
    return first;
  }

  [[nodiscard]] const PartDigests& digests_of(std::size_t part) const {
    return mixed_->table<PartDigests>(PartDigests::kTable)[part];
  }

  /// The part's own, with which of its samples the filters have left, unless that is all.
  [[nodiscard]] std::uint64_t fingerprint_of(std::size_t part) const {
    const std::int64_t start = mixed_->group_start(part);
    const std::int64_t end = first_of(part + 1);
    std::int64_t sample = first_of(part);
    const std::uint64_t own = digests_of(part).fingerprint;
    if (end - sample == mixed_->group_start(part + 1) - start) return own;
    Hash hash = Hash().add(own);
    for (; sample < end; ++sample) hash.add(to_size(in_mixture(sample) - start));
    return hash.value();
  }

 private:
  [[nodiscard]] bool is_filtered() const { return outer_.size() != mixed_->size(); }

  [[nodiscard]] std::int64_t in_mixture(std::int64_t sample) const {
    for (const Index* index = &outer_; index != mixed_; index = &index->inner()) {
      sample = index->inner_sample(sample);
    }
    return sample;
  }

  const Index& outer_;
  const Index* mixed_;
};

std::string content_text(const PartDigests& digests) {
  std::string text;
  for (const std::uint64_t digest : {digests.few_excerpts, digests.content}) {
    if (digest != 0) text += fmt::format("{:016x}", digest);
  }
  return text;
}

std::shared_ptr<const Subset> members_of(const std::string& name, const SubsetSpec& subset,
                                         std::int64_t samples) try {
  if (samples == 0) refuse("source", "none of its samples passes the filter");
  return std::make_shared<const Subset>(subset, samples);
} catch (const PipelineError& error) {
  throw PipelineError(fmt::format(R"(the part "{}": {})", name, error.what()));
}

}  // namespace

Order make_mixture_order(const PipelineSpec& spec, const Mixture& mixture, const Index& index,
                         int rank, int world) {
  const OrderSpec& order = spec.order;
  require_mixable(order);
  State identity{.seed = spec.seed,
                 .shuffle = order.shuffle,
                 .fingerprint = std::string(Mixture::name),
                 .block = order.block,
                 .window = order.window.value_or(0)};

  const MixedSamples samples(index);
  std::vector<MixedDraws::Part> parts;
  std::vector<std::int64_t> starts;
  std::vector<std::int64_t> sizes;
  for (std::size_t part = 0; part < mixture.parts.size(); ++part) {
    const std::string& name = mixture.parts[part].name;
    const std::int64_t first = starts.emplace_back(samples.first_of(part));
    const auto members = members_of(name, order.subset, samples.first_of(part + 1) - first);
    identity.subset = members->identity();
    const PartDigests& digests = samples.digests_of(part);
    parts.push_back(
        {.identity = {.name = name,
                      .samples = sizes.emplace_back(members->size()),
                      .fingerprint = fmt::format("{:016x}", samples.fingerprint_of(part)),
                      .content = content_text(digests)},
         .has_excerpts = digests.few_excerpts != 0,
         .first = first,
         .sampler = Sampler({.subset = members,
                             .shuffle = order.shuffle,
                             .seed = Hash().add(spec.seed).add(name).value(),
                             .block = order.block,
                             .window = identity.window})});
  }

  const std::int64_t in_parts = std::reduce(sizes.begin(), sizes.end());
  const std::int64_t size = mixture.samples.value_or(in_parts);
  auto draws = std::make_shared<const MixedDraws>(std::move(parts),
                                                  Schedule(mixture, sizes, spec.seed), size);
  const FixedBatcher::Settings batching{size, spec.batch_size, spec.last_batch, rank, world};
  // The steps name their samples, so this sampler gives only the size of an epoch, and a window as
  // large as all the parts' together, by which downloads are planned.
  return {
      .sampler = Sampler({.subset = std::make_shared<const Subset>(SubsetSpec{}, size),
                          .block = order.block,
                          .window = std::min(identity.window * std::ssize(sizes), kMostTracks)}),
      .batcher = std::make_shared<const MixtureBatcher>(std::move(draws), batching,
                                                        order.window.has_value()),
      .identity = std::move(identity),
      .part_starts = std::move(starts),
      .samples_in_parts = in_parts};
}

}  // namespace stoker
