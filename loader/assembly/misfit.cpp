#include "loader/assembly/misfit.hpp"

#include <algorithm>
#include <vector>

#include "base/text/text.hpp"
#include "loader/collators/collator.hpp"

namespace stoker {

std::string describe_misfit(const FieldPlan& field, const TensorType& found, std::string_view other,
                            const TensorType& expected) {
  const auto size = [](const TensorType& image) {
    return format_size(image.shape.extents[1], image.shape.extents[0]);
  };
  if (field.image && !field.pad_image && size(found) != size(expected)) {
    return fmt::format(
        "its image is {}, but that of {} is {}; end fields.{}.ops "
        "with one size for all, by a crop or by a resize to a height and a width, or with "
        "pad_image",
        size(found), other, size(expected), field.name);
  }
  const bool only_lengths_differ = found.shape.rank == expected.shape.rank &&
                                   std::ranges::equal(std::span(found.shape.extents).subspan(1),
                                                      std::span(expected.shape.extents).subspan(1));
  const char* const advice = !only_lengths_differ ? "rows may differ only in their first axis, "
                                                    "unless batch_size is 1"
                             : found.dtype != expected.dtype
                                 ? "give them one type with cast"
                                 : "end the field's ops with pad or concat";
  return fmt::format("its field \"{}\" is {}, but that of {} is {}; {}", field.name,
                     to_string(found), other, to_string(expected), advice);
}

void TypeCensus::add(std::int64_t sample, const TensorType& type) {
  if (field_->fixed || field_->form == FieldPlan::Form::host_bytes) return;
  Group& group = groups_[to_string(common_type(*field_, type))];
  if (group.samples++ > 0 && group.first_sample < sample) return;
  group.first_sample = sample;
  group.first_type = type;
}

std::string TypeCensus::misfits(const Index& index) const {
  if (groups_.size() < 2) return {};
  std::vector<Group> groups;
  groups.reserve(groups_.size());
  std::int64_t samples = 0;
  for (const auto& [name, group] : groups_) {
    groups.push_back(group);
    samples += group.samples;
  }
  std::ranges::sort(groups, {}, &Group::first_sample);
  const auto usual = std::ranges::max_element(groups, {}, &Group::samples);
  const Group& odd = groups[usual == groups.begin() ? 1 : 0];
  return fmt::format("{} of {} samples cannot share a batch with the others; the first is {}: {}",
                     samples - usual->samples, samples, index.location(odd.first_sample),
                     describe_misfit(*field_, odd.first_type, index.location(usual->first_sample),
                                     usual->first_type));
}

}  // namespace stoker
