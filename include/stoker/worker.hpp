#pragma once

// A worker program with sources and ops of your own. Build it with CMake's `stoker_add_worker`:
//
//     int main(int argc, char** argv) { return st::worker_main<MySource, MyOp>(argc, argv); }

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "stoker/extension.hpp"
#include "stoker/faults.hpp"

namespace stoker {

/// A source of your own. It may also define `open` and the other members of `UserSource`, and may
/// return plain values where those return optionals.
template <class T>
concept SourceLike = Described<T> && std::default_initializable<T> &&
                     requires(T source, std::int64_t index, Random& random) {
                       { source.columns() } -> std::convertible_to<Columns>;
                       { source.size() } -> std::integral;
                       { source.read(index, random) } -> std::convertible_to<Sample>;
                     };

/// A stream of your own. Each lane is a copy of the opened object, which is told its lane and epoch
/// by `start`. It may also define `open`, `classes`, a number `lanes` (1 by default), and both
/// `std::string save()` and `load(std::string_view)`, which spare a resumed lane its replay.
template <class T>
concept StreamLike = Described<T> && std::default_initializable<T> && std::copy_constructible<T> &&
                     requires(T stream, std::int64_t lane, std::int64_t epoch, Random& random) {
                       { stream.columns() } -> std::convertible_to<Columns>;
                       stream.start(lane, epoch);
                       { stream.next(random) } -> std::convertible_to<std::optional<Sample>>;
                     };

/// An op of your own. It may also define `open` and `result`, as `UserOp` does.
template <class T>
concept OpLike =
    Described<T> && std::default_initializable<T> && requires(T op, Datum value, Random& random) {
      { op(std::move(value), random) } -> std::convertible_to<Datum>;
    };

/// A function of your own for `Map`. It may also define `open`, and must define
/// `Columns columns(Columns input)` if it adds, drops or changes the type of a column. With
/// `std::string identity()`, as in `UserMap`, its lengths are cached.
template <class T>
concept MapLike = Described<T> && std::default_initializable<T> &&
                  requires(T function, NamedSample sample, Random& random) {
                    { function(std::move(sample), random) } -> std::same_as<NamedSample>;
                  };

/// A function of your own for `Filter`. It may also define `open`.
template <class T>
concept FilterLike = Described<T> && std::default_initializable<T> &&
                     requires(T function, const NamedSample& sample, Random& random) {
                       { function(sample, random) } -> std::same_as<bool>;
                     };

namespace detail {

/// Detects an optional member function by its name alone, so that a wrong signature fails to
/// compile instead of being ignored. A data member, such as an argument `length`, does not match.
template <class Member>
  requires std::is_member_function_pointer_v<Member> ||
           std::is_function_v<std::remove_pointer_t<Member>>
void is_function(Member member);

template <class Base, class T>
class Erased : public Base {
 public:
  void describe(Arguments& argument) override { code_.describe(argument); }
  void open() override {
    if constexpr (requires { is_function(&T::open); }) code_.open();
  }

 protected:
  T& code() { return code_; }

 private:
  T code_{};
};

template <class T>
class ErasedSource final : public Erased<UserSource, T> {
 public:
  Columns columns() override { return code().columns(); }
  std::int64_t size() override { return static_cast<std::int64_t>(code().size()); }
  Sample read(std::int64_t index, Random& random) override { return code().read(index, random); }

  std::optional<std::string> key(std::int64_t index) override {
    if constexpr (requires { is_function(&T::key); })
      return std::optional<std::string>(code().key(index));
    return UserSource::key(index);
  }
  std::optional<std::int64_t> label(std::int64_t index) override {
    if constexpr (requires { is_function(&T::label); }) return code().label(index);
    return UserSource::label(index);
  }
  std::vector<std::string> classes() override {
    if constexpr (requires { is_function(&T::classes); }) return code().classes();
    return {};
  }
  std::optional<std::int64_t> length(std::int64_t index, std::string_view column) override {
    if constexpr (requires { is_function(&T::length); }) return code().length(index, column);
    return UserSource::length(index, column);
  }
  std::optional<double> number(std::int64_t index, std::string_view column) override {
    if constexpr (requires { is_function(&T::number); }) return code().number(index, column);
    return UserSource::number(index, column);
  }

 private:
  using Erased<UserSource, T>::code;
};

template <class T>
class ErasedLane final : public UserLane {
 public:
  ErasedLane(T opened, std::int64_t lane, std::int64_t epoch) : code_(std::move(opened)) {
    code_.start(lane, epoch);
  }

  std::optional<Sample> next(Random& random, std::int64_t /*more*/) override {
    return code_.next(random);
  }
  std::optional<std::string> save() override {
    if constexpr (kSaves) return code_.save();
    return std::nullopt;
  }
  void load(std::string_view saved) override {
    if constexpr (kSaves) return code_.load(saved);
    throw std::runtime_error("the state has a snapshot of this lane, and the source has no load()");
  }

 private:
  static constexpr bool kSaves =
      requires { is_function(&T::save); } || requires { is_function(&T::load); };

  T code_;
};

template <class T>
class ErasedStream final : public Erased<UserStream, T> {
 public:
  std::int64_t lanes() override {
    if constexpr (requires { is_function(&T::lanes); }) {
      return static_cast<std::int64_t>(code().lanes());
    } else if constexpr (requires { &T::lanes; }) {
      return static_cast<std::int64_t>(code().lanes);
    }
    return 1;
  }
  UserStream::Output output() override {
    if constexpr (requires { is_function(&T::classes); }) {
      return {code().columns(), code().classes()};
    }
    return {code().columns()};
  }
  std::unique_ptr<UserLane> begin(std::int64_t lane, std::int64_t epoch,
                                  Random& /*random*/) override {
    return std::make_unique<ErasedLane<T>>(code(), lane, epoch);
  }

 private:
  using Erased<UserStream, T>::code;
};

template <class T>
class ErasedOp final : public Erased<UserOp, T> {
 public:
  DatumType result(const DatumType& input) override {
    if constexpr (requires { is_function(&T::result); }) return this->code().result(input);
    return input;
  }
  Datum apply(Datum value, Random& random) override {
    return this->code()(std::move(value), random);
  }
};

template <class T>
class ErasedMap final : public Erased<UserMap, T> {
 public:
  UserMap::Output output(const Columns& input, const UserMap::Examples& /*examples*/) override {
    if constexpr (requires { is_function(&T::columns); }) return {this->code().columns(input)};
    return {input};
  }
  NamedSample apply(NamedSample sample, Random& random) override {
    return this->code()(std::move(sample), random);
  }
  std::string identity() override {
    if constexpr (requires { is_function(&T::identity); }) return this->code().identity();
    return {};
  }
};

template <class T>
class ErasedFilter final : public Erased<UserFilter, T> {
 public:
  bool passes(const NamedSample& sample, Random& random) override {
    return this->code()(sample, random);
  }
};

template <SourceLike T>
Extension extension_of() {
  return {std::string(T::name), [] { return std::make_unique<ErasedSource<T>>(); }};
}

template <StreamLike T>
Extension extension_of() {
  return {std::string(T::name), [] { return std::make_unique<ErasedStream<T>>(); }};
}

template <OpLike T>
Extension extension_of() {
  return {std::string(T::name), [] { return std::make_unique<ErasedOp<T>>(); }};
}

template <MapLike T>
Extension extension_of() {
  return {std::string(T::name), [] { return std::make_unique<ErasedMap<T>>(); }};
}

template <FilterLike T>
Extension extension_of() {
  return {std::string(T::name), [] { return std::make_unique<ErasedFilter<T>>(); }};
}

}  // namespace detail

/// Serves the loader that started this program, with these sources, ops and functions beside the
/// built-in ones. Returns the exit status.
template <class... Code>
  requires((SourceLike<Code> || StreamLike<Code> || OpLike<Code> || MapLike<Code> ||
            FilterLike<Code>) &&
           ...)
int worker_main(int argc, char** argv) {
  return worker_main(argc, argv, {detail::extension_of<Code>()...});
}

}  // namespace stoker
