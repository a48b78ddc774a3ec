#include "workers/wrappers/wrapper.hpp"

#include <stdexcept>

#include "workers/wrappers/opener.hpp"

namespace stoker {

Wrapper::Wrapper(Opener& opener) : Source(opener.pipeline().limits), opener_(opener) {}

Wrapper::Wrapper(Opener& opener, SourceSpec inner, std::string where)
    : Source(opener.pipeline().limits),
      opener_(opener),
      spec_(std::move(inner)),
      where_(std::move(where)),
      inner_(opener.open(spec_, where_)) {
  if (!std::holds_alternative<UserSpec>(spec_)) inner_->show_life_with([this] { show_life(); });
}

std::vector<std::uint8_t> Wrapper::list_inner(const std::function<void()>& alive) const {
  return opener_.list(*inner_, spec_, where_, alive);
}

std::shared_ptr<Source> Wrapper::open_spare(const std::function<void()>& alive) const {
  std::shared_ptr<Source> spare = opener_.open(spec_, where_);
  if (spare != inner_) spare->show_life_with(alive);
  return spare;
}

std::string Wrapper::file_of(const Index& index, std::int64_t sample) {
  return inner_->file_of(index.inner(), index.inner_sample(sample));
}

void Wrapper::answer(const Index& /*draft*/, std::int64_t /*sample*/, MutableBytes /*out*/) {
  throw std::logic_error("this source asks for no survey");
}

std::vector<std::uint8_t> Wrapper::conclude(const Index& /*draft*/, Bytes /*answers*/) {
  throw std::logic_error("this source asks for no survey");
}

void Wrapper::turn_to(const Index& index, std::int64_t sample, Place place) {
  inner_->turn_to(index.inner(), index.inner_sample(sample), place);
}

const Source::SampleType* Wrapper::sample_type(std::size_t column) const {
  return inner_->sample_type(column);
}

bool Wrapper::has(const Index& index, std::int64_t sample, std::size_t column) {
  return inner_->has(index.inner(), index.inner_sample(sample), column);
}

Value Wrapper::open(const Index& index, std::int64_t sample, std::size_t column) {
  return inner_->locate(index.inner(), index.inner_sample(sample), {&column, 1}).value;
}

void Wrapper::hint(const Index& index, std::int64_t sample, std::size_t column) {
  inner_->prefetch(index.inner(), index.inner_sample(sample), column);
}

IndexBuilder with_samples_of(const Index& inner, std::optional<std::vector<std::int64_t>> members) {
  const std::size_t columns = inner.catalog().schema.size();
  IndexBuilder index;
  if (!members) {
    index.keep_labels();
    for (std::size_t column = 0; column < columns; ++column) {
      index.keep_values(column, column);
      index.keep_lengths(column, column);
    }
    index.wrap(inner);
    return index;
  }
  const auto gather = [&]<class T>(std::span<const T> all) {
    Spill<T> some;
    if (all.empty()) return some;
    for (const std::int64_t sample : *members) some.push_back(all[to_size(sample)]);
    return some;
  };
  index.set_labels(gather(inner.labels()));
  for (std::size_t column = 0; column < columns; ++column) {
    index.set_values(column, gather(inner.values(column)));
    index.set_lengths(column, gather(inner.lengths(column)));
  }
  index.wrap(inner, std::move(members));
  return index;
}

std::vector<std::uint8_t> finish_around(const IndexBuilder& index, const Catalog& catalog,
                                        const Index& inner, std::optional<Hash> own) {
  std::vector<std::uint8_t> bytes = index.finish(catalog);
  Index::Digests digests = inner.digests();
  if (own) digests.fingerprint = own->add(digests.fingerprint).value();
  set_digests(bytes, digests);
  return bytes;
}

}  // namespace stoker
