#include "workers/program/toolkit.hpp"

#include <algorithm>
#include <cstdio>

#include "base/system/backoff.hpp"
#include "base/system/faults.hpp"
#include "base/text/text.hpp"
#include "data/sources/source.hpp"
#include "pipeline/plan/plan.hpp"
#include "stoker/errors.hpp"
#include "workers/program/sound_survey.hpp"
#include "workers/user/user_calls.hpp"
#include "workers/user/user_source.hpp"

namespace stoker {
namespace {

/// Finds what a pipeline names among the sources, or the ops, that a program offers.
template <class Make, Role Which>
class Offers {
 public:
  Offers(std::span<const Extension> extensions, std::string_view advice) : advice_(advice) {
    for (const Extension& extension : extensions) {
      if (!std::holds_alternative<Make>(extension.make)) continue;
      if (std::ranges::count(names_, extension.name) > 0) {
        throw PipelineError(fmt::format(
            R"(the worker program has two {}s named "{}", counting those built in; rename yours)",
            Which == Role::source ? "source" : "op", extension.name));
      }
      names_.emplace_back(extension.name);
      offers_.push_back(&extension);
    }
  }

  /// Makes the user's source or op that `spec` names, and opens it.
  [[nodiscard]] auto make(const UserSpec& spec, const std::string& where) const {
    const auto found = std::ranges::find(offers_, spec.name, &Extension::name);
    if (found == offers_.end()) {
      throw PipelineError(fmt::format(
          R"({}: unknown {} "{}"; {} ({}))", where, Which == Role::source ? "type" : "op",
          spec.name.substr(0, kLongestName), suggestion(spec.name, names_), advice_));
    }
    const std::string named = fmt::format("{} ({})", where, spec.name);
    auto code = ask(named, std::get<Make>((*found)->make));
    Arguments arguments;
    ask(named, [&] { code->describe(arguments); });
    read_arguments(spec, Which, arguments, where);
    ask(named, [&] { code->open(); });
    return code;
  }

 private:
  static constexpr std::size_t kLongestName = 100;

  std::string_view advice_;
  std::vector<std::string_view> names_ = built_in_names(Which);
  std::vector<const Extension*> offers_;
};

bool decodes_sound(const PipelineSpec& spec) {
  return std::ranges::any_of(spec.fields, [](const FieldSpec& field) {
    return std::ranges::any_of(
        field.ops, [](const OpSpec& op) { return std::holds_alternative<DecodeAudio>(op); });
  });
}

}  // namespace

Toolkit::Toolkit(const PipelineSpec& spec, std::span<const Extension> extensions,
                 std::string_view advice)
    : spec_(spec) {
  // Workers end by a signal, which would lose what users' code has printed to a file or a pipe.
  if (!extensions.empty()) std::setvbuf(stdout, nullptr, _IOLBF, 0);
  const Offers<Extension::MakeSource, Role::source> sources(extensions, advice);
  const Offers<Extension::MakeOp, Role::op> ops(extensions, advice);
  for (const FieldSpec& field : spec.fields) {
    for (std::size_t at = 0; at < field.ops.size(); ++at) {
      const auto* const op = std::get_if<UserSpec>(&field.ops[at]);
      if (op == nullptr) continue;
      const std::string where = fmt::format("fields.{}.ops[{}]", field.name, at);
      ops_.push_back(ops.make(*op, where));
      places_.push_back(fmt::format("{} ({})", where, op->name));
    }
  }
  const auto* const own = std::get_if<UserSpec>(&spec.source);
  source_ = own == nullptr ? open_source(spec.source, spec.limits)
                           : adapt(sources.make(*own, "source"), own->name, spec);
}

std::vector<std::uint8_t> Toolkit::list(double timeout, const std::function<void()>& alive) const {
  Backoff backoff(timeout);
  const Stopwatch clock;
  for (bool first_try = true;; first_try = false) {
    try {
      return list_once(alive);
    } catch (const ListingFault&) {
      const auto pause = backoff.pause_after(first_try, clock.seconds());
      if (!pause) throw;
      pause_while(*pause, timeout, [&] {
        alive();
        return true;
      });
    }
  }
}

std::vector<std::uint8_t> Toolkit::list_once(const std::function<void()>& alive) const {
  std::vector<std::uint8_t> index = source_->list(alive);
  if (!std::holds_alternative<UserSpec>(spec_.source)) add_excerpts(spec_.source, index, alive);
  if (ops_.empty() && !decodes_sound(spec_)) return index;
  add_user_op_types(index, user_op_types_for(Index(index), alive));
  return index;
}

std::vector<std::uint8_t> Toolkit::user_op_types_for(const Index& index,
                                                     const std::function<void()>& alive) const {
  std::vector<ValueType> results;
  const Plan plan =
      compile(spec_, index.catalog().schema, [&](std::size_t number, const ValueType& input) {
        const std::string& where = places_[number];
        const DatumType result =
            ask(where, [&] { return ops_[number]->result(public_type(input)); });
        return results.emplace_back(declared_type(result, where));
      });
  // A built-in source can read through only one Index object, and tasks will use another. So the
  // survey opens the source a second time.
  const auto spare = std::holds_alternative<UserSpec>(spec_.source)
                         ? nullptr
                         : open_source(spec_.source, spec_.limits);
  return pack_user_op_types(results,
                            survey_sound(plan, spare ? *spare : *source_, index, ops_, alive));
}

}  // namespace stoker
