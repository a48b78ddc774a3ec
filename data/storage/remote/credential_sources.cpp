// Where the tools of AWS and Google keep credentials. Nothing here asks a metadata service.

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/system/faults.hpp"
#include "base/text/characters.hpp"
#include "base/text/json.hpp"
#include "base/text/parse.hpp"
#include "base/text/text.hpp"
#include "base/text/text_file.hpp"
#include "data/storage/remote/credentials.hpp"
#include "data/storage/remote/http_call.hpp"
#include "data/storage/remote/wire_text.hpp"

namespace stoker {
namespace {

constexpr std::int64_t kTokenSeconds = 3600;

/// A command's token comes without its time of expiry.
constexpr std::int64_t kCommandTokenSeconds = 900;

std::int64_t seconds_since_1970() { return nanoseconds_since_1970() / 1'000'000'000; }

std::optional<std::string> file_if_there(const std::string& path) {
  if (std::error_code unknown; !std::filesystem::exists(path, unknown)) return std::nullopt;
  try {
    return read_document(path);
  } catch (const PipelineError& error) {
    throw LastingFault(fmt::format("{}: {}", path, error.what()));
  }
}

/// The strings and numbers of a JSON object. None if it is anything else.
NamedSettings members_in_json(std::string_view text) {
  NamedSettings members;
  try {
    const Json json = parse_json(text);
    if (!json.is_object()) return members;
    for (const auto& [name, value] : json.items()) {
      if (value.is_string()) members.values[name] = value.get<std::string>();
      if (value.is_number()) members.values[name] = dump_json(value, -1);
    }
  } catch (const PipelineError&) {  // NOLINT(bugprone-empty-catch): its message quotes the text
  }
  return members;
}

/// Adds the keys in one section of an INI file, nested ones too. Returns whether it has the
/// section.
bool add_ini_section(std::string_view text, std::string_view section, NamedSettings& keys) {
  bool found = false;
  for (bool is_inside = false; !text.empty();) {
    const std::string_view line = trimmed(take_line(text));
    if (line.starts_with('#') || line.starts_with(';')) continue;
    if (line.starts_with('[')) {
      is_inside = trimmed(line.substr(1, line.find(']') - 1)) == section;
      found |= is_inside;
    } else if (const std::size_t mark = line.find('='); is_inside && mark != kNotFound) {
      keys.values[lower_case(trimmed(line.substr(0, mark)))] = trimmed(line.substr(mark + 1));
    }
  }
  return found;
}

std::string aws_profile_name(const NamedSettings& environment) {
  const std::string name = environment.get({"AWS_PROFILE", "AWS_DEFAULT_PROFILE"});
  return name.empty() ? "default" : name;
}

/// Runs a command that prints credentials as AWS's `credential_process` does.
Credentials from_aws_process(const std::string& command, const std::string& origin) {
  const NamedSettings printed = members_in_json(output_of_command(command, origin));
  Credentials found{printed.get({"AccessKeyId"}), printed.get({"SecretAccessKey"}),
                    printed.get({"SessionToken"}), parse_iso_time(printed.get({"Expiration"})),
                    origin};
  if (printed.get({"Version"}) != "1" || found.key.empty() != found.secret.empty()) {
    throw LastingFault(fmt::format(
        "{} did not print JSON with a Version of 1, an AccessKeyId and a SecretAccessKey", origin));
  }
  found.can_change = !found.is_anonymous();
  return found;
}

std::string service_account_form(const NamedSettings& account, const std::string& token_url) {
  const std::int64_t now = seconds_since_1970();
  const Json claims = {{"iss", account.get({"client_email"})},
                       {"scope", "https://www.googleapis.com/auth/devstorage.read_only"},
                       {"aud", token_url},
                       {"iat", now},
                       {"exp", now + kTokenSeconds}};
  const std::string message =
      base64_url(R"({"alg":"RS256","typ":"JWT"})") + "." + base64_url(dump_json(claims, -1));
  return fmt::format("grant_type={}&assertion={}.{}",
                     percent_encoded("urn:ietf:params:oauth:grant-type:jwt-bearer"), message,
                     base64_url(rsa_signature(account.get({"private_key"}), message)));
}

std::string token_form(const NamedSettings& account, const std::string& token_url) {
  const std::string type = account.get({"type"});
  if (type == "service_account") return service_account_form(account, token_url);
  if (type != "authorized_user") {
    throw LastingFault(
        "it is not JSON of the type service_account or authorized_user (for other kinds, set "
        "STOKER_GCS_TOKEN_COMMAND to \"gcloud auth print-access-token\")");
  }
  std::string form = "grant_type=refresh_token";
  for (const std::string_view name : {"client_id", "client_secret", "refresh_token"}) {
    form += fmt::format("&{}={}", name, percent_encoded(account.get({name})));
  }
  return form;
}

Credentials from_google_account(const NamedSettings& account, const NamedSettings& environment) {
  std::string token_url = account.get({"token_uri"});
  if (token_url.empty()) token_url = "https://oauth2.googleapis.com/token";
  HttpCall call({.url = token_url,
                 .form = token_form(account, token_url),
                 .authorities = authorities_in(environment)});
  call.perform();
  const int status = call.response().status;
  const NamedSettings answer = members_in_json(call.response().body);
  const std::string token = answer.get({"access_token"});
  if (status != 200 || token.empty()) {
    const std::string problem =
        fmt::format("{} gave no token for it (HTTP {})", UrlParts(token_url).origin(), status);
    if (status >= 500 || status == 429) throw IoFault(problem);
    throw LastingFault(problem);
  }
  const auto seconds = parse_number<std::int32_t>(answer.get({"expires_in"}));
  return {.token = token, .expires = seconds_since_1970() + seconds.value_or(kTokenSeconds)};
}

}  // namespace

NamedSettings aws_profile(const NamedSettings& environment) {
  const auto file = [&](std::string_view variable, std::string_view name) {
    const std::string path = environment.get({variable});
    return file_if_there(path.empty() ? fmt::format("{}/.aws/{}", environment.get({"HOME"}), name)
                                      : path)
        .value_or("");
  };
  const std::string name = aws_profile_name(environment);
  const std::string config = file("AWS_CONFIG_FILE", "config");
  NamedSettings profile;
  bool found = name == "default";
  if (found) add_ini_section(config, name, profile);
  found |= add_ini_section(config, "profile " + name, profile);
  found |= add_ini_section(file("AWS_SHARED_CREDENTIALS_FILE", "credentials"), name, profile);
  if (found) return profile;
  throw LastingFault(fmt::format("AWS_PROFILE is \"{}\", and there is no such profile", name));
}

Credentials find_aws_credentials(const NamedSettings& environment) {
  if (const std::string key = environment.get({"AWS_ACCESS_KEY_ID"}); !key.empty()) {
    const std::string secret = environment.get({"AWS_SECRET_ACCESS_KEY"});
    if (secret.empty())
      throw LastingFault("AWS_ACCESS_KEY_ID is set, but not AWS_SECRET_ACCESS_KEY");
    return {key, secret, environment.get({"AWS_SESSION_TOKEN"}), {}, "AWS_ACCESS_KEY_ID", false};
  }
  const NamedSettings profile = aws_profile(environment);
  const std::string origin = fmt::format("the profile \"{}\"", aws_profile_name(environment));
  const bool needs_sdk = !profile.get({"role_arn", "sso_session", "sso_start_url"}).empty();
  if (const std::string key = profile.get({"aws_access_key_id"}); !key.empty() && !needs_sdk) {
    return {key,
            profile.get({"aws_secret_access_key"}),
            profile.get({"aws_session_token"}),
            {},
            origin};
  }
  if (const std::string command = profile.get({"credential_process"});
      !command.empty() && !needs_sdk) {
    return from_aws_process(command, "the credential_process of " + origin);
  }
  if (const std::string command = environment.get({"STOKER_AWS_CREDENTIAL_PROCESS"});
      !command.empty()) {
    return from_aws_process(command, "the command in STOKER_AWS_CREDENTIAL_PROCESS");
  }
  // The Python package sets this.
  if (const std::string command = environment.get({"STOKER_AWS_BOTOCORE"}); !command.empty()) {
    return from_aws_process(command, "the command \"python -m stoker._botocore\"");
  }
  if (!needs_sdk) return {};
  throw LastingFault(fmt::format(
      "{} takes a role or single sign-on (install botocore if you use Python, or else set "
      "STOKER_AWS_CREDENTIAL_PROCESS to \"aws configure export-credentials\")",
      origin));
}

Credentials find_google_credentials(const NamedSettings& environment) {
  if (std::string token = environment.get({"GOOGLE_OAUTH_ACCESS_TOKEN"}); !token.empty()) {
    return {.token = std::move(token), .origin = "GOOGLE_OAUTH_ACCESS_TOKEN", .can_change = false};
  }
  if (const std::string command = environment.get({"STOKER_GCS_TOKEN_COMMAND"}); !command.empty()) {
    const std::string origin = "the command in STOKER_GCS_TOKEN_COMMAND";
    const std::string token(trimmed(output_of_command(command, origin)));
    if (token.empty()) throw LastingFault(origin + " printed no token");
    return {
        .token = token, .expires = seconds_since_1970() + kCommandTokenSeconds, .origin = origin};
  }
  const std::string named = environment.get({"GOOGLE_APPLICATION_CREDENTIALS"});
  std::string folder = environment.get({"CLOUDSDK_CONFIG"});
  if (folder.empty()) folder = environment.get({"HOME"}) + "/.config/gcloud";
  const std::string path = named.empty() ? folder + "/application_default_credentials.json" : named;
  const auto text = file_if_there(path);
  if (!text && named.empty()) return {};
  // The variable is sometimes set to the key itself by mistake, so it is not quoted.
  if (!text) throw LastingFault("GOOGLE_APPLICATION_CREDENTIALS does not name a file");
  try {
    Credentials found = from_google_account(members_in_json(*text), environment);
    found.origin = path;
    return found;
  } catch (const IoFault&) {
    rethrow_naming(path);
  }
}

}  // namespace stoker
