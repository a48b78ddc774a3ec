#pragma once

// Users' sources and ops as a worker runs them, with their types erased. `worker_main` makes these
// from plain structs; a binding for another language implements them itself.
//
// One thread makes all the calls. While a sample is made, `BadData` marks it as bad, `IoFault` is
// retried, and any other exception is raised in the loop as a `SampleError`. Before that, any
// exception becomes a `PipelineError`.

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "stoker/arguments.hpp"
#include "stoker/datum.hpp"
#include "stoker/export.hpp"
#include "stoker/random.hpp"

namespace stoker {

/// The name and the type of each value in a sample.
using Columns = std::vector<std::pair<std::string, DatumType>>;

/// One value for each column, in their order.
using Sample = std::vector<Datum>;

/// A whole sample, by column. A column that the sample lacks is not in it.
using NamedSample = std::map<std::string, Datum, std::less<>>;

/// The columns that the function of a `Map` or a `Filter` is given.
struct FunctionInput {
  Columns columns;
  std::vector<std::string> text;  ///< Those whose bytes are known to be text.
};

class STOKER_API UserCode {
 public:
  virtual ~UserCode() = default;

  virtual void describe(Arguments& argument) = 0;

  /// Called once in each worker, when the arguments are set and before all that follows.
  virtual void open() {}
};

class STOKER_API UserSource : public UserCode {
 public:
  virtual Columns columns() = 0;
  virtual std::int64_t size() = 0;

  /// Must depend only on its arguments. `random` is keyed by the seed, the source's name, the
  /// index, the epoch and the position.
  virtual Sample read(std::int64_t index, Random& random) = 0;

  // One worker calls the following for every sample, before any is read. If a function gives
  // nothing for sample 0, it is not called for the others.

  /// The sample's name, in messages and in `Loader::key`.
  virtual std::optional<std::string> key(std::int64_t /*index*/) { return {}; }

  /// The class, from 0, for balanced weights.
  virtual std::optional<std::int64_t> label(std::int64_t /*index*/) { return {}; }
  virtual std::vector<std::string> classes() { return {}; }

  /// The length of the first axis, in a column where that varies. Token batches need it.
  virtual std::optional<std::int64_t> length(std::int64_t /*index*/, std::string_view /*column*/) {
    return {};
  }

  /// The value in a column of scalars, so that it can give weights or lengths.
  virtual std::optional<double> number(std::int64_t /*index*/, std::string_view /*column*/) {
    return {};
  }
};

/// The iterator of one lane of a stream, for one epoch.
class STOKER_API UserLane {
 public:
  virtual ~UserLane() = default;

  /// Nothing at the end. After `BadData` the lane goes on with its next item, and after `IoFault`
  /// it is started again. `random` is keyed by the seed, the source's name, the lane, the epoch and
  /// the item's number. At least `more` calls follow before any `save`, unless the lane is dropped.
  virtual std::optional<Sample> next(Random& random, std::int64_t more) = 0;

  /// What `load` needs to bring a new iterator to this point. Without it, the lane is replayed.
  virtual std::optional<std::string> save() { return {}; }
  virtual void load(std::string_view /*saved*/) {}
};

/// A stream that runs in the workers. A lane's items must depend only on its number and the epoch.
class STOKER_API UserStream : public UserCode {
 public:
  struct Output {
    Columns columns;
    std::vector<std::string> classes{};
    std::string memo{};  ///< Whatever else it has learned, for `recall`.
  };

  virtual std::int64_t lanes() = 0;

  /// What the items hold. One worker calls it.
  virtual Output output() = 0;

  /// Called in each worker before `begin`.
  virtual void recall(std::string_view /*memo*/) {}

  /// `random` is keyed like that of an item.
  virtual std::unique_ptr<UserLane> begin(std::int64_t lane, std::int64_t epoch,
                                          Random& random) = 0;
};

class STOKER_API UserOp : public UserCode {
 public:
  /// The type of what `apply` returns. An exception refuses the pipeline.
  virtual DatumType result(const DatumType& input) { return input; }

  /// Must depend only on its arguments. `random` is keyed in the same way as for a built-in op.
  virtual Datum apply(Datum value, Random& random) = 0;
};

class STOKER_API UserFunction : public UserCode {
 public:
  /// Called at least once in each worker, before any sample is given to the function.
  virtual void prepare(const FunctionInput& /*input*/) {}
};

class STOKER_API UserMap : public UserFunction {
 public:
  struct Example {
    std::string location;  ///< For messages.
    NamedSample sample;
  };

  /// Each call gives another of the source's samples, until enough have been tried.
  using Examples = std::function<std::optional<Example>()>;

  struct Output {
    Columns columns;
    std::string memo{};  ///< Whatever else it has learned from the examples, for `recall`.
  };

  /// What `apply` returns. One worker calls it.
  virtual Output output(const Columns& input, const Examples& examples) = 0;

  /// Called in each worker before `apply`.
  virtual void recall(std::string_view /*memo*/) {}

  /// Must depend only on its arguments. `random` is keyed by the seed, the map's place in the
  /// pipeline, the index, the epoch and the position.
  virtual NamedSample apply(NamedSample sample, Random& random) = 0;

  /// Text that changes whenever the results may, other than through the function's arguments or a
  /// built-in source's data. Unless it is empty, the lengths that a survey finds are cached.
  virtual std::string identity() { return {}; }
};

class STOKER_API UserFilter : public UserFunction {
 public:
  /// Must depend only on its arguments. `random` is keyed by the index, and not by the seed.
  virtual bool passes(const NamedSample& sample, Random& random) = 0;
};

/// A source, an op or a function that a worker program offers.
struct Extension {
  using MakeSource = std::function<std::unique_ptr<UserSource>()>;
  using MakeOp = std::function<std::unique_ptr<UserOp>()>;
  using MakeStream = std::function<std::unique_ptr<UserStream>()>;
  using MakeMap = std::function<std::unique_ptr<UserMap>()>;
  using MakeFilter = std::function<std::unique_ptr<UserFilter>()>;

  std::string name;
  std::variant<MakeSource, MakeOp, MakeStream, MakeMap, MakeFilter> make;
};

/// Serves the loader that started this program, and returns the exit status. It is in
/// `stoker::worker`, and not in `stoker::stoker`.
STOKER_API int worker_main(int argc, char** argv, const std::vector<Extension>& extensions);

}  // namespace stoker
