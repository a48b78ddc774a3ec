#pragma once

// Finds and renews the keys for S3 and the tokens for GCS. No message here quotes a secret, nor
// anything that might hold one: a command, its output, or a line of a file.

#include <cstdint>
#include <exception>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/system/clock.hpp"

namespace stoker {

/// Names and their values.
struct NamedSettings {
  /// The first of these that is set and not empty, or an empty string.
  [[nodiscard]] std::string get(std::initializer_list<std::string_view> names) const;

  friend bool operator==(const NamedSettings&, const NamedSettings&) = default;

  std::map<std::string, std::string, std::less<>> values;
};

/// A copy of the environment's variables that bear on URLs, which is safe to read on any thread.
NamedSettings network_environment();

/// The file of authorities that the environment names for TLS, or an empty string.
std::string authorities_in(const NamedSettings& environment);

struct Credentials {
  [[nodiscard]] bool is_anonymous() const { return key.empty() && token.empty(); }

  std::string key{};
  std::string secret{};
  std::string token{};

  /// In seconds since 1970.
  std::optional<std::int64_t> expires{};

  /// Where they are from, as in "the profile \"default\"".
  std::string origin{};

  /// False if looking again would give the same.
  bool can_change = true;
};

/// Keeps credentials, and looks for new ones shortly before they expire, or when a server refuses
/// them. It is for one thread at a time. Looking may block, and throws IoFault.
class RenewedCredentials {
 public:
  explicit RenewedCredentials(std::function<Credentials()> find) : find_(std::move(find)) {}

  const Credentials& current();

  /// How many times it has looked.
  [[nodiscard]] std::uint64_t renewal() const { return renewal_; }

  /// A server has refused those of that renewal. Returns whether there are others now. It looks
  /// once for all the requests that carried them, and not if it has within `least_age` seconds.
  bool replace(std::uint64_t refused, double least_age = 0);

 private:
  void renew();

  std::function<Credentials()> find_;
  std::optional<Credentials> credentials_;
  std::exception_ptr failure_;  ///< Of the last look.
  std::uint64_t renewal_ = 0;
  std::uint64_t changed_in_ = 0;  ///< The last renewal that found others.
  Stopwatch since_look_;
  double renew_after_ = std::numeric_limits<double>::infinity();
};

/// The output of a shell command. `what` names it in the IoFault if it fails.
std::string output_of_command(const std::string& command, std::string_view what);

/// The keys of the profile that the environment chooses, from both of AWS's files.
NamedSettings aws_profile(const NamedSettings& environment);

Credentials find_aws_credentials(const NamedSettings& environment);
Credentials find_google_credentials(const NamedSettings& environment);

}  // namespace stoker
