#include "workers/program/toolkit.hpp"

#include <algorithm>
#include <cstdio>
#include <tuple>

#include "base/system/backoff.hpp"
#include "base/system/faults.hpp"
#include "base/text/text.hpp"
#include "data/listings/open_index.hpp"
#include "data/sources/source.hpp"
#include "data/storage/remote/listing_memory.hpp"
#include "data/storage/remote/network_wait.hpp"
#include "pipeline/order/sample_filter.hpp"
#include "pipeline/plan/plan.hpp"
#include "stoker/errors.hpp"
#include "workers/program/sound_survey.hpp"
#include "workers/user/user_calls.hpp"

namespace stoker {
namespace {

bool decodes_sound(const PipelineSpec& spec) {
  return std::ranges::any_of(spec.fields, [](const FieldSpec& field) {
    return std::ranges::any_of(
        field.ops, [](const OpSpec& op) { return std::holds_alternative<DecodeAudio>(op); });
  });
}

/// The loader reads these arrays whole. Any wait for them belongs in a worker, which can be
/// stopped.
void fetch_for_planning(const PipelineSpec& spec, const Index& index) try {
  for (const FieldSpec& field : spec.fields) {
    for (const std::size_t column : columns_named(index.catalog().schema, field.from)) {
      std::ignore = index.lengths(column);
    }
  }
  const SampleFilter filter(spec, index);
} catch (const PipelineError&) {  // NOLINT(bugprone-empty-catch): the loader reports it
} catch (const LastingFault& fault) {
  throw PipelineError(fmt::format("source: {}", fault.what()));
} catch (const IoFault& fault) {
  throw ListingFault(fmt::format("source: {}", fault.what()));
}

}  // namespace

Toolkit::Toolkit(const PipelineSpec& spec, std::span<const Extension> extensions,
                 std::string_view advice)
    : spec_(spec), opener_(spec, extensions, advice) {
  // Workers end by a signal, which would lose what users' code has printed to a file or a pipe.
  if (!extensions.empty()) std::setvbuf(stdout, nullptr, _IOLBF, 0);
  const Offers<Extension::MakeOp> ops(extensions, {Role::op, "op", "op"}, std::string(advice));
  for (const FieldSpec& field : spec.fields) {
    for (std::size_t at = 0; at < field.ops.size(); ++at) {
      const auto* const op = std::get_if<UserSpec>(&field.ops[at]);
      if (op == nullptr) continue;
      const std::string where = fmt::format("fields.{}.ops[{}]", field.name, at);
      ops_.push_back(ops.make(*op, where));
      places_.push_back(fmt::format("{} ({})", where, op->name));
    }
  }
  source_ = open();
}

std::shared_ptr<Source> Toolkit::open() {
  return opener_.open(spec_.source, opener_.outermost_place());
}

std::vector<std::uint8_t> Toolkit::list(double timeout, const std::function<void()>& alive) {
  Backoff backoff(timeout);
  const Stopwatch clock;
  for (bool first_try = true;; first_try = false) {
    try {
      const NetworkWait wait({alive, timeout, std::make_shared<ListingMemory>()});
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

std::vector<std::uint8_t> Toolkit::list_once(const std::function<void()>& alive) {
  std::vector<std::uint8_t> index =
      opener_.list(*source_, spec_.source, opener_.outermost_place(), alive);
  const Index listed = open_index(index, alive);
  if (listed.file_bytes() > 0) fetch_for_planning(spec_, listed);
  if (ops_.empty() && !decodes_sound(spec_)) return index;
  add_user_op_types(index, user_op_types_for(listed, alive));
  return index;
}

std::vector<std::uint8_t> Toolkit::user_op_types_for(const Index& index,
                                                     const std::function<void()>& alive) {
  std::vector<ValueType> results(ops_.size());
  const Plan plan =
      compile(spec_, index.catalog().schema, [&](std::size_t number, const ValueType& input) {
        const std::string& where = places_[number];
        const DatumType result =
            ask(where, [&] { return ops_[number]->result(public_type(input)); });
        return results[number] = declared_type(result, where);
      });
  // A built-in source can read through only one Index object, and tasks will use another. So the
  // survey opens the source a second time.
  return pack_user_op_types(results, survey_sound(plan, *open(), index, ops_, alive));
}

}  // namespace stoker
