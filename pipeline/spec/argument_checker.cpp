#include "pipeline/spec/argument_checker.hpp"

#include <algorithm>
#include <utility>

#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "pipeline/index/index.hpp"

namespace stoker {

void ArgumentChecker::set_current_op(std::string where, std::string_view name) {
  where_ = std::move(where);
  name_ = name;
}

std::string ArgumentChecker::place_of(std::string_view key) const {
  return fmt::format("{} ({})", key.empty() ? where_ : member_path(where_, key), name_);
}

void ArgumentChecker::refuse(std::string_view key, std::string_view problem) const {
  stoker::refuse(place_of(key), problem);
}

void ArgumentChecker::require_between(std::string_view key, double value, double least,
                                      double greatest) const {
  if (value >= least && value <= greatest) return;
  refuse(key, fmt::format("expected {} to {}, found {}", least, greatest, value));
}

void ArgumentChecker::require_range(std::string_view key, std::array<double, 2> range, double least,
                                    double greatest) const {
  if (range[0] >= least && range[0] <= range[1] && range[1] <= greatest) return;
  refuse(key, fmt::format("expected the least and then the greatest, from {} to {}, found [{}, {}]",
                          least, greatest, range[0], range[1]));
}

std::array<double, 2> ArgumentChecker::range_of(std::string_view key,
                                                const OneOrMore<double>& given) const {
  if (given.values.size() > 2) refuse(key, "expected one number, or the least and the greatest");
  return {given.values.front(), given.values.back()};
}

std::size_t find_field(const PipelineSpec& spec, const std::string& name, std::string_view where) {
  const std::vector<std::string_view> known = names_in(spec.fields);
  const auto found = std::ranges::find(known, name);
  if (found != known.end()) return static_cast<std::size_t>(found - known.begin());
  refuse(where, fmt::format(R"(there is no field "{}"; {})", printable(name.substr(0, 100)),
                            suggestion(name, known)));
}

std::string_view op_name(const OpSpec& op) {
  return std::visit([](const auto& one) -> std::string_view { return one.name; }, op);
}

}  // namespace stoker
