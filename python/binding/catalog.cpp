// The structs that Python makes classes of. Their `describe` gives the keywords and the defaults.

#include "catalog.hpp"

#include <algorithm>
#include <functional>

#include "stoker/errors.hpp"
#include "stoker/pipeline.hpp"
#include "stoker/sources.hpp"
#include "values.hpp"

namespace stoker::python {
namespace {

struct Kind {
  const char* name;
  const char* base;  ///< Its base class in `stoker._described`, or null if it has no class.
  const char* summary;

  /// Shows the arguments of a struct that has its defaults.
  void (*inspect)(const std::function<void(const Arguments&)>& use);
  Description (*describe)(const nb::dict& given, std::string_view owner);
};

template <class T>
Kind kind(const char* name, const char* base = nullptr, const char* summary = "") {
  const auto inspect = [](const std::function<void(const Arguments&)>& use) {
    T value{};
    Arguments arguments;
    value.describe(arguments);
    use(arguments);
  };
  Kind made{name, base, summary, inspect, nullptr};
  if constexpr (Described<T>) {
    made.describe = [](const nb::dict& given, std::string_view owner) {
      return Description(struct_from<T>(given, owner));
    };
  }
  return made;
}

// What a pipeline holds of a Python dataset or function, which itself travels in stoker/_code.
struct PythonDataset {
  static constexpr std::string_view name = "python";

  void describe(Arguments& /*argument*/) {}
};

struct PythonFunction {
  static constexpr std::string_view name = "python";
  int function = 0;

  void describe(Arguments& argument) { argument.required("function", function); }
};

// After a change here, tools/write_stubs.py renews python/stoker/_catalog.pyi.
const auto& kinds() {
  static const auto all = std::to_array({
      kind<ImageFolder>("ImageFolder", "Source",
                        "A folder with a folder of images for each class."),
      kind<Manifest>("Manifest", "Source", "A CSV, TSV or JSON Lines table of samples."),
      kind<WebDataset>("WebDataset", "Source", "Tar shards, whose suffixes are the columns."),
      kind<RecordIO>("RecordIO", "Source", "MXNet's image records."),
      kind<TFRecord>("TFRecord", "Source", "TensorFlow's records of `tf.Example`."),
      kind<Npy>("Npy", "Source", "NumPy files, of which a sample is one row of each."),
      kind<Idx>("Idx", "Source", "The format of MNIST."),
      kind<Cifar>("Cifar", "Source", "CIFAR-10 or CIFAR-100, as downloaded."),
      kind<Tokens>("Tokens", "Source", "Windows over flat files of tokens."),

      kind<DecodeImage>("DecodeImage", "Op", "Turns a file's bytes into pixels, H x W x C."),
      kind<Resize>("Resize", "Op", "Resizes to (height, width), or the shorter side to a length."),
      kind<CenterCrop>("CenterCrop", "Op", "Crops the centre."),
      kind<RandomCrop>("RandomCrop", "Op", "Pads, then crops at a uniformly drawn place."),
      kind<RandomResizedCrop>("RandomResizedCrop", "Op", "Resizes a random window to `size`."),
      kind<RandomFlip>("RandomFlip", "Op", "Mirrors left to right."),
      kind<RandomVerticalFlip>("RandomVerticalFlip", "Op", "Mirrors top to bottom."),
      kind<ColorJitter>("ColorJitter", "Op", "Changes brightness, contrast, saturation and hue."),
      kind<RandomGrayscale>("RandomGrayscale", "Op", "Sets every channel to the luma."),
      kind<GaussianBlur>("GaussianBlur", "Op", "Blurs by a drawn amount."),
      kind<RandomSolarize>("RandomSolarize", "Op", "Inverts the levels from `threshold` up."),
      kind<TrivialAugment>("TrivialAugment", "Op", "torchvision's `TrivialAugmentWide`."),
      kind<RandAugment>("RandAugment", "Op", "Several colour and affine operations in turn."),
      kind<RandomErasing>("RandomErasing", "Op", "Overwrites a random rectangle."),
      kind<Normalize>("Normalize", "Op", "Computes `(x / 255 - mean) / std`."),
      kind<DecodeAudio>("DecodeAudio", "Op", "Turns a sound file into float32, frames x channels."),
      kind<DecodeNpy>("DecodeNpy", "Op", "Turns a `.npy` file into its array."),
      kind<ParseInt>("ParseInt", "Op", "Turns the text of a whole number into int64."),
      kind<ParseFloat>("ParseFloat", "Op", "Turns the text of a number into float32."),
      kind<Cast>("Cast", "Op", "Converts to another type of element."),
      kind<Pad>("Pad", "Op", "Pads each row's first axis, and adds the field `NAME_length`."),
      kind<Concat>("Concat", "Op", "Joins a batch's rows, and adds the field `NAME_offsets`."),

      kind<MixUp>("MixUp", "BatchOp", "Makes each image a weighted sum of itself and another."),
      kind<CutMix>("CutMix", "BatchOp", "Pastes a rectangle of another image into each."),

      kind<Split>("Split", "Described", "A part of a seeded split of the source."),
      kind<BlockShuffle>("BlockShuffle", "Described", "Shuffles blocks of consecutive samples."),
      kind<Limits>("Limits", "Described", "A sample past one of these is a bad sample."),

      kind<PythonDataset>("Dataset"),
      kind<PythonFunction>("Function"),
  });
  return all;
}

const Kind& kind_named(nb::handle name) {
  const auto wanted = value_from<std::string>(name, "name");
  for (const Kind& known : kinds()) {
    if (known.name == wanted) return known;
  }
  throw Error("there is no class " + wanted);
}

nb::list list_catalog() {
  nb::list classes;
  for (const Kind& known : kinds()) {
    if (known.base == nullptr) continue;
    nb::list parameters;
    known.inspect([&](const Arguments& arguments) {
      for (const auto& [key, target, required] : arguments.entries()) {
        parameters.append(nb::make_tuple(to_text(key), to_text(annotation(target)), required));
      }
    });
    classes.append(nb::make_tuple(known.name, known.base, known.summary, parameters));
  }
  return classes;
}

nb::dict complete(nb::handle name, const nb::dict& given) {
  const Kind& known = kind_named(name);
  nb::dict all;
  known.inspect([&](const Arguments& arguments) {
    assign(arguments, given, known.name);
    all = to_dict(arguments);
  });
  return all;
}

}  // namespace

Description description_from(nb::handle described) {
  const Kind& known = kind_named(nb::object(described[0]));
  if (known.describe == nullptr) throw Error(std::string(known.name) + " is no source or op");
  return known.describe(nb::cast<nb::dict>(described[1]), known.name);
}

void bind_catalog(nb::module_& module) {
  module.def("catalog", list_catalog);
  module.def("complete", complete);
}

}  // namespace stoker::python
