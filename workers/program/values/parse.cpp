#include "base/text/parse.hpp"

#include <fmt/core.h>

#include <cstring>

#include "base/system/faults.hpp"
#include "base/text/characters.hpp"
#include "workers/program/values/lazy_value.hpp"

namespace stoker {
namespace {

/// Text is read as a `Parsed`, as Python would, and then becomes an `Element`.
template <class Parsed, class Element>
class ParsedValue final : public LazyValue {
 public:
  ParsedValue(LazyValue& input, WorkerContext context) : LazyValue(context), input_(input) {}

 private:
  void begin(Place /*place*/) override {
    const std::string_view text = trimmed(text_of(input_.bytes()));
    const bool has_plus = text.starts_with('+') && !text.starts_with("+-");
    const auto number = parse_number<Parsed>(text.substr(has_plus ? 1 : 0));
    if (!number) {
      throw BadData(fmt::format(
          "expected {}, found {}",
          std::is_integral_v<Parsed> ? "one whole number that fits in int64" : "one number",
          shown(text)));
    }
    number_ = static_cast<Element>(*number);
    set_type({DTypeOf<Element>::value});
  }

  void make(MutableBytes out) override { std::memcpy(out.data(), &number_, sizeof number_); }

  LazyValue& input_;
  Element number_ = 0;
};

}  // namespace

OwnedValue make_value(const ParseInt& /*step*/, LazyValue& input, WorkerContext context) {
  return std::make_unique<ParsedValue<std::int64_t, std::int64_t>>(input, context);
}

OwnedValue make_value(const ParseFloat& /*step*/, LazyValue& input, WorkerContext context) {
  return std::make_unique<ParsedValue<double, float>>(input, context);
}

}  // namespace stoker
