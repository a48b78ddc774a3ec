#pragma once

// Plain structs cross as dicts, of which python/stoker/_records.py makes dataclasses.

#include "stoker/options.hpp"
#include "stoker/state.hpp"
#include "stoker/stats.hpp"
#include "values.hpp"

namespace stoker::python {

Arguments members(Shard& shard);
Arguments members(State& state);
Arguments members(Stats& stats);

template <class Record>
nb::dict from_record(Record record) {
  return to_dict(members(record));
}

/// Like `from_record`, but a mixture's "parts" are a function that gives them.
nb::dict from_deferred(DeferredState state);

template <class Record>
Record to_record(const nb::dict& given, std::string_view owner) {
  Record record;
  assign(members(record), given, owner);
  return record;
}

}  // namespace stoker::python
