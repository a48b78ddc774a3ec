// Pickles, as CIFAR's batches and lists of classes; and its binary batches.

#include "data/sources/source.hpp"
#include "tests/fuzz/source_trial.hpp"

using namespace std::string_literals;

namespace {

/// In an input, "@@" stands for the pixels of one image, which would only soak up mutations.
std::string with_pixels(std::string_view input) {
  std::string file(input);
  const std::size_t mark = file.find("@@");
  return mark == std::string::npos ? file : file.replace(mark, 2, 3072, 'p');
}

}  // namespace

std::vector<std::string> fuzz::seeds() {
  const std::string dtype =
      "cnumpy\ndtype\nq\x01U\x02u1K\0K\x01\x87R(K\x03U\x01|NNNJ\xff\xff\xff\xffK\0tbq\x02"s;
  const std::string shape = "K\x01M\0\x0c\x86"s;
  const std::string pixels = "T\0\x0c\0\0@@"s;
  const std::string start = "\x80\x02}(U\x04"s + "data";
  const std::string rebuilt = "cnumpy\n_reconstruct\n)R(K\x01" + shape + dtype + "\x89";
  const std::string names = "U\x0blabel_names]U\x03owlaU\x03"s + "elka";
  return {start + rebuilt + pixels + "tbU\x06labels](K\x01" + "e" + names + "u.",
          start + rebuilt +
              "c_codecs\nencode\nX\0\x0c\0\0@@U\x06latin1\x86RtbU\x06labels]\x8a\x01\x01"s + "au.",
          start + "\x8c\x01n\x8c\x0b_frombuffer\x93(" + pixels + dtype + shape + "U\x01" +
              "CtR\x94U\x0b" + "fine_labels]cn\nscalar\nh\x02" + "C\x01\x05\x86Rau.",
          "\x01\x02@@"};
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::set_cache(true);
  const std::string file = with_pixels(fuzz::as_text(data, size));
  const std::filesystem::path batch = fuzz::scratch_file("python/train", file);
  fuzz::scratch_file("python/meta", file);
  fuzz::try_source(stoker::Cifar{batch.parent_path()});
  fuzz::try_source(stoker::Cifar{fuzz::scratch_file("train.bin", file)});
  return 0;
}
