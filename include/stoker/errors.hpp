#pragma once

#include <cstdint>
#include <stdexcept>
#include <string_view>

#include "stoker/export.hpp"

namespace stoker {

/// The base of every error that Stoker throws. Thrown as itself for a misuse of the interface.
///
/// The message is one line of valid UTF-8: control characters and stray bytes that came from file
/// names are written as `\xNN`.
class STOKER_API Error : public std::runtime_error {
 public:
  explicit Error(std::string_view message);
};

/// The pipeline, the options or a saved state is wrong, or names data that is not there.
class STOKER_API PipelineError : public Error {
 public:
  using Error::Error;
};

/// A sample cannot be read or decoded, or does not fit its batch.
class STOKER_API SampleError : public Error {
 public:
  SampleError(std::string_view message, std::int64_t index) : Error(message), index_(index) {}

  /// The sample's index in the whole source, as `Loader::key` takes it.
  [[nodiscard]] std::int64_t index() const noexcept { return index_; }

 private:
  std::int64_t index_;
};

/// Workers cannot start, or one sample keeps crashing or hanging them.
class STOKER_API WorkerError : public Error {
 public:
  using Error::Error;
};

/// The GPU is missing, unusable or out of memory.
class STOKER_API DeviceError : public Error {
 public:
  using Error::Error;
};

/// `Options::interrupt` ended a wait. Nothing is lost: the wait can be started again.
class STOKER_API Interrupted : public Error {
 public:
  Interrupted() : Error("interrupted") {}
};

}  // namespace stoker
