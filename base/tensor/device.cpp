#include "stoker/device.hpp"

#include "base/text/parse.hpp"
#include "base/text/text.hpp"
#include "stoker/errors.hpp"

namespace stoker {

Device::Device(std::string_view text) {
  constexpr std::string_view prefix = "cuda:";
  const int index =
      text.starts_with(prefix) ? parse_number<int>(text.substr(prefix.size())).value_or(-1) : -1;
  if (text == "cpu") {
    *this = cpu();
  } else if (text == "cuda" || index >= 0) {
    *this = cuda(index);
  } else if (text != "auto") {
    throw PipelineError(
        fmt::format(R"(device: expected "auto", "cpu", "cuda" or "cuda:N", found "{}")", text));
  }
}

std::string Device::to_string() const {
  if (type_ == Type::automatic) return "auto";
  if (type_ == Type::cpu) return "cpu";
  return index_ < 0 ? "cuda" : fmt::format("cuda:{}", index_);
}

}  // namespace stoker
