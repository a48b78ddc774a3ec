// The ops that parse a value: decode_npy, parse_int and parse_float. Each input is given to all.

#include "base/system/faults.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "workers/program/values/lazy_value.hpp"

namespace {

using namespace stoker;

class Given final : public LazyValue {
 public:
  Given(Bytes given, WorkerContext context) : LazyValue(context), given_(given) {}

 private:
  void begin(Place /*place*/) override { set_size(given_.size()); }
  void make(MutableBytes out) override { copy_bytes(given_, out.data()); }

  Bytes given_;
};

std::string npy(const std::string& descr, const std::string& fortran, const std::string& shape) {
  using namespace std::string_literals;
  const std::string header =
      "{'descr': '" + descr + "', 'fortran_order': " + fortran + ", 'shape': " + shape + ", }\n";
  return "\x93NUMPY\x01\x00"s + static_cast<char>(header.size()) + '\0' + header +
         std::string(96, '\x01');
}

}  // namespace

std::vector<std::string> fuzz::seeds() {
  return {npy("<u2", "False", "(12,)"),
          npy(">c8", "False", "(2, 3)"),
          npy(">i2", "True", "(2, 3, 2)"),
          npy("<f8", "False", "()"),
          npy("|u1", "True", "(3, 0)"),
          " +9223372036854775807\n",
          "-1.5e-3",
          "inf"};
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const Limits limits{.sample_bytes = 1 << 20};
  Meter meter;
  const WorkerContext context{limits, meter};
  Given input({data, size}, context);
  input.open({});
  const auto attempt = [&](const auto& step) {
    const OwnedValue value = make_value(step, input, context);
    try {
      value->open({});
      fuzz::require(value->bytes().size() <= std::max<std::size_t>(size, 8),
                    "a value is a number, or no larger than its file");
    } catch (const BadData&) {  // NOLINT(bugprone-empty-catch): as it should be
    }
  };
  attempt(DecodeNpy{});
  attempt(ParseInt{});
  attempt(ParseFloat{});
  return 0;
}
