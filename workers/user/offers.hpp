#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "base/text/text.hpp"
#include "pipeline/spec/pipeline_spec.hpp"
#include "stoker/errors.hpp"
#include "stoker/extension.hpp"
#include "workers/user/user_calls.hpp"

namespace stoker {

/// Finds what a pipeline names among the extensions of one sort that a program offers.
template <class Make>
class Offers {
 public:
  struct Sort {
    Role role;
    std::string_view noun;     ///< What the program has, such as "source".
    std::string_view unknown;  ///< What a pipeline names, such as "type".
  };

  /// `advice` ends the message about an unknown name.
  Offers(std::span<const Extension> extensions, Sort sort, std::string advice)
      : sort_(sort), advice_(std::move(advice)), names_(built_in_names(sort.role)) {
    for (const Extension& extension : extensions) {
      const bool is_offered = std::holds_alternative<Make>(extension.make);
      if (!is_offered && !(sort.role == Role::source && is_source(extension))) continue;
      if (std::ranges::count(names_, extension.name) > 0) {
        throw PipelineError(fmt::format(
            R"(the worker program has two {}s named "{}", counting those built in; rename yours)",
            sort.noun, extension.name));
      }
      names_.emplace_back(extension.name);
      if (is_offered) offers_.push_back(&extension);
    }
  }

  [[nodiscard]] bool has(const UserSpec& spec) const {
    return std::ranges::count(offers_, spec.name, &Extension::name) > 0;
  }

  /// Makes the user's code that `spec` names, and opens it.
  [[nodiscard]] auto make(const UserSpec& spec, const std::string& where) const {
    const auto found = std::ranges::find(offers_, spec.name, &Extension::name);
    if (found == offers_.end()) {
      throw PipelineError(fmt::format(R"({}: unknown {} "{}"; {} ({}))", where, sort_.unknown,
                                      spec.name.substr(0, kLongestName),
                                      suggestion(spec.name, names_), advice_));
    }
    const std::string named = fmt::format("{} ({})", where, spec.name);
    auto code = ask(named, std::get<Make>((*found)->make));
    Arguments arguments;
    ask(named, [&] { code->describe(arguments); });
    read_arguments(spec, sort_.role, arguments, where);
    ask(named, [&] { code->open(); });
    return code;
  }

 private:
  static constexpr std::size_t kLongestName = 100;

  /// Streams share their names with the other sources.
  static bool is_source(const Extension& extension) {
    return std::holds_alternative<Extension::MakeSource>(extension.make) ||
           std::holds_alternative<Extension::MakeStream>(extension.make);
  }

  Sort sort_;
  std::string advice_;
  std::vector<std::string_view> names_;
  std::vector<const Extension*> offers_;
};

}  // namespace stoker
