// TFRecord's framing, and tf.Example. An input that begins with "|" is records' data between bars,
// which gets the right checksums here; any other is a file.

#include <bit>
#include <boost/crc.hpp>

#include "data/sources/source.hpp"
#include "tests/fuzz/source_trial.hpp"

namespace {

std::string checked(const std::string& data) {
  const std::uint32_t crc =
      boost::crc<32, 0x1edc6f41, ~0U, ~0U, true, true>(data.data(), data.size());
  return data + fuzz::raw(std::rotr(crc, 15) + 0xa282ead8U);
}

std::string record(const std::string& data) {
  return checked(fuzz::raw<std::uint64_t>(data.size())) + checked(data);
}

std::string field(int number, const std::string& data) {
  return std::string{static_cast<char>((number * 8) + 2), static_cast<char>(data.size())} + data;
}

std::string feature(const std::string& name, int type, const std::string& list) {
  return field(1, field(1, name) + field(2, field(type, list)));
}

}  // namespace

std::vector<std::string> fuzz::seeds() {
  const std::string first =
      field(1, feature("s", 1, field(1, "abc")) + feature("f", 2, field(1, raw(1.0F) + raw(2.0F))) +
                   feature("label", 3, field(1, "\x81\x01")));
  const std::string second =
      field(1, feature("f", 2, "\x0d" + raw(1.0F)) + feature("label", 3, "\x08\x05"));
  std::string objects = feature("image/encoded", 1, field(1, "P5 2 1 255 ab")) +
                        feature("image/object/mask", 1, field(1, "P5 2 1 255 cd")) +
                        feature("image/object/class/text", 1, field(1, "a\"b")) +
                        feature("image/object/class/label", 3, "\x08\x05");
  for (const std::string edge : {"xmin", "ymin", "xmax", "ymax"}) {
    objects += feature("image/object/bbox/" + edge, 2, field(1, raw(0.5F)));
  }
  // This message is too long for a length of one byte.
  const std::string length = {static_cast<char>(objects.size() | 128U),
                              static_cast<char>(objects.size() >> 7U)};
  return {"|\n" + length + objects, "|" + first + "|" + second, record(first) + record(second)};
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::set_cache(false);
  std::string_view rest = fuzz::as_text(data, size);
  std::string file;
  while (rest.starts_with('|')) {
    const std::string_view one = rest.substr(1, rest.find('|', 1) - 1);
    file += record(std::string(one));
    rest.remove_prefix(one.size() + 1);
  }
  fuzz::try_source(stoker::TFRecord{fuzz::scratch_file("a.tfrecord", file.append(rest))});
  return 0;
}
