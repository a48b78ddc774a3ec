#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/arguments.hpp"
#include "stoker/dtype.hpp"

namespace stoker {

/// A loader is refused if its source would leave anything out: a part that is missing or empty, a
/// link to nowhere, a format that cannot be read. The error gives the word, such as `"empty"` or
/// `".heic"`, that goes in the source's `leave_out` to say that this is meant.
using LeaveOut = std::vector<std::string>;

/// A loader is also refused if its data looks wrong: a file that comes twice, a long run of zeros,
/// tokens of another width. The error gives the word that goes in `accept` to read it as it is.
using Accept = std::vector<std::string>;

/// A folder with one folder of images for each class, listed in torchvision's order.
/// Columns: `image` (the file's bytes) and `label` (int64).
struct ImageFolder {
  std::filesystem::path path{};

  /// The class folders to read, in label order. Empty means all of them, sorted by name.
  std::vector<std::string> classes{};

  LeaveOut leave_out{};
  Accept accept{};

  static constexpr std::string_view name = "image_folder";
  void describe(Arguments& argument) {
    argument.required("path", path);
    argument("classes", classes);
    argument("leave_out", leave_out);
    argument("accept", accept);
  }
};

/// Files that a program has listed. Each is read as it is when its sample is loaded, and one that
/// is missing then is a bad sample. Columns: `file` (its bytes) and, with `labels`, `label`
/// (int64).
struct FileList {
  /// The names of the files, separated by zero bytes as `find -print0` writes them.
  std::filesystem::path path{};

  /// A little-endian int64 for each name, with no header.
  std::optional<std::filesystem::path> labels{};

  /// Where relative names start. By default, the folder of `path`.
  std::optional<std::filesystem::path> root{};

  static constexpr std::string_view name = "file_list";
  void describe(Arguments& argument) {
    argument.required("path", path);
    argument("labels", labels);
    argument("root", root);
  }
};

/// A table with a row for each sample: CSV, TSV, JSON Lines, or `file label` lines, whose columns
/// are `path` and `label`. Numbers and arrays of numbers become tensors, and other cells bytes.
struct Manifest {
  enum class Decimal : std::uint8_t { automatic, point, comma };
  enum class Quotes : std::uint8_t { automatic, enclose, text };

  /// The rows of several files follow one another, and their columns are matched by name.
  Paths path{};

  /// The columns that name files. They give the files' bytes.
  std::vector<std::string> files{};

  /// The columns of class names. They give int64 labels, or if their cells are lists of names, a
  /// float32 0 or 1 for each class.
  std::vector<std::string> labels{};

  /// The classes of the first of `labels`, in label order. Empty means those found, sorted.
  std::vector<std::string> classes{};

  /// The same for others of `labels`, by column.
  std::map<std::string, std::vector<std::string>> other_classes{};

  /// The columns that stay text even if they look like numbers.
  std::vector<std::string> text{};

  /// Where the relative names in `files` start. By default, the folder of the row's manifest.
  std::optional<std::filesystem::path> root{};

  /// `automatic` is a comma only where semicolons separate the cells, and some number has one.
  Decimal decimal = Decimal::automatic;

  /// A name that `iconv -l` lists. By default, what a byte-order mark declares, or else UTF-8.
  std::optional<std::string> encoding{};

  /// The character between cells. " " means `file label` lines, and "\n" a single column.
  std::optional<std::string> delimiter{};

  /// Whether a quote at the start of a cell encloses it, as in RFC 4180, or is part of its text.
  Quotes quotes = Quotes::automatic;

  /// The line of the header, from 1.
  std::optional<std::int64_t> header{};

  /// The columns that are floats even if their numbers are whole.
  std::vector<std::string> floats{};

  /// Suffixes to try, in order, on a name in `files` for which no file exists.
  std::vector<std::string> suffixes{};

  /// The separator between the classes in a cell of `labels`, as in "cat|dog". "" means that each
  /// cell is one class. By default, only lists in brackets hold several.
  std::optional<std::string> label_separator{};

  LeaveOut leave_out{};
  Accept accept{};

  static constexpr std::string_view name = "manifest";
  void describe(Arguments& argument) {
    argument.required("path", path);
    argument("files", files);
    argument("labels", labels);
    argument("classes", classes);
    argument("other_classes", other_classes);
    argument("text", text);
    argument("root", root);
    argument("decimal", decimal);
    argument("encoding", encoding);
    argument("delimiter", delimiter);
    argument("quotes", quotes);
    argument("header", header);
    argument("floats", floats);
    argument("suffixes", suffixes);
    argument("label_separator", label_separator);
    argument("leave_out", leave_out);
    argument("accept", accept);
  }
};

inline std::span<const std::string_view> names_of(Manifest::Decimal /*tag*/) {
  static constexpr auto names = std::to_array<std::string_view>({"auto", "point", "comma"});
  return names;
}

inline std::span<const std::string_view> names_of(Manifest::Quotes /*tag*/) {
  static constexpr auto names = std::to_array<std::string_view>({"auto", "enclose", "text"});
  return names;
}

/// Tar shards, in which adjacent members with one key are a sample.
/// Columns: the members' suffixes, such as `jpg` and `cls` (bytes).
struct WebDataset {
  Paths path{};

  LeaveOut leave_out{};
  Accept accept{};

  static constexpr std::string_view name = "webdataset";
  void describe(Arguments& argument) {
    argument.required("path", path);
    argument("leave_out", leave_out);
    argument("accept", accept);
  }
};

/// MXNet's image records, with or without their `.idx`.
/// Columns: `image` (bytes) and `label` (float32).
struct RecordIO {
  Paths path{};

  LeaveOut leave_out{};
  Accept accept{};

  static constexpr std::string_view name = "recordio";
  void describe(Arguments& argument) {
    argument.required("path", path);
    argument("leave_out", leave_out);
    argument("accept", accept);
  }
};

/// TensorFlow's records of `tf.Example`. Columns: the features (bytes, int64 or float32).
struct TFRecord {
  Paths path{};

  LeaveOut leave_out{};
  Accept accept{};

  static constexpr std::string_view name = "tfrecord";
  void describe(Arguments& argument) {
    argument.required("path", path);
    argument("leave_out", leave_out);
    argument("accept", accept);
  }
};

/// NumPy arrays, of which a sample is one row of each.
struct Npy {
  /// Each column's file, or its files to be joined along the first axis.
  std::map<std::string, Paths> columns{};

  LeaveOut leave_out{};
  Accept accept{};

  static constexpr std::string_view name = "npy";
  void describe(Arguments& argument) {
    argument.required("columns", columns);
    argument("leave_out", leave_out);
    argument("accept", accept);
  }
};

/// The format of MNIST. Columns: `image` (H x W x C) and, with `labels`, `label` (int64).
struct Idx {
  std::filesystem::path images{};
  std::optional<std::filesystem::path> labels{};

  LeaveOut leave_out{};
  Accept accept{};

  static constexpr std::string_view name = "idx";
  void describe(Arguments& argument) {
    argument.required("images", images);
    argument("labels", labels);
    argument("leave_out", leave_out);
    argument("accept", accept);
  }
};

/// CIFAR-10 or CIFAR-100: the binary or the Python download, packed or unpacked.
/// Columns: `image` (uint8, 32 x 32 x 3) and `label` (int64).
struct Cifar {
  enum class Split : std::uint8_t { train, test };
  enum class Labels : std::uint8_t { fine, coarse };

  std::filesystem::path path{};
  Split split = Split::train;
  Labels labels = Labels::fine;

  LeaveOut leave_out{};
  Accept accept{};

  static constexpr std::string_view name = "cifar";
  void describe(Arguments& argument) {
    argument.required("path", path);
    argument("split", split);
    argument("labels", labels);
    argument("leave_out", leave_out);
    argument("accept", accept);
  }
};

inline std::span<const std::string_view> names_of(Cifar::Split /*tag*/) {
  static constexpr auto names = std::to_array<std::string_view>({"train", "test"});
  return names;
}

inline std::span<const std::string_view> names_of(Cifar::Labels /*tag*/) {
  static constexpr auto names = std::to_array<std::string_view>({"fine", "coarse"});
  return names;
}

/// Files of tokens with no index. A sample is a window of `length` tokens, or with `separator` a
/// document. Column: `tokens`.
struct Tokens {
  Paths path{};

  /// Required, since the files do not record it. A pipeline refuses this default.
  DType dtype = static_cast<DType>(Arguments::Choice::kUnset);

  /// Required, unless there is a `separator`.
  std::int64_t length = 0;

  /// From the start of one window to the next. By default, `length`.
  std::optional<std::int64_t> stride{};

  LeaveOut leave_out{};
  Accept accept{};

  /// The token that ends each document, such as GPT-2's 50256.
  std::optional<std::int64_t> separator{};

  static constexpr std::string_view name = "tokens";
  void describe(Arguments& argument) {
    argument.required("path", path);
    argument.required("dtype", dtype);
    argument("length", length);
    argument("stride", stride);
    argument("leave_out", leave_out);
    argument("accept", accept);
    argument("separator", separator);
  }
};

/// Megatron's `.bin` and `.idx` files, of which a sample is one document. Columns: `tokens`, and
/// `sequence_lengths` (int32) and, if the files are multimodal, `sequence_modes` (int8).
struct Megatron {
  /// Prefixes, either file of a pair, patterns of these, or folders.
  Paths path{};

  LeaveOut leave_out{};
  Accept accept{};

  static constexpr std::string_view name = "megatron";
  void describe(Arguments& argument) {
    argument.required("path", path);
    argument("leave_out", leave_out);
    argument("accept", accept);
  }
};

/// Apache Parquet files. Each column, or member of a struct as `a.b`, is a column: numbers and
/// lists of them are tensors, and Hugging Face's images and audio are the bytes of their files.
struct Parquet {
  /// Files, patterns, or folders of them.
  Paths path{};

  /// Which split of a folder to read, such as "train". It is required if there are several.
  std::optional<std::string> split{};

  /// Which of the configurations in the folder's README.md to read. By default, the default one.
  std::optional<std::string> config{};

  /// The columns of text that name classes. They give int64 labels.
  std::vector<std::string> labels{};

  /// The classes of the first of `labels`, in label order. Empty means those found, sorted.
  std::vector<std::string> classes{};

  /// The same for others of `labels`, by column.
  std::map<std::string, std::vector<std::string>> other_classes{};

  LeaveOut leave_out{};
  Accept accept{};

  static constexpr std::string_view name = "parquet";
  void describe(Arguments& argument) {
    argument.required("path", path);
    argument("split", split);
    argument("config", config);
    argument("labels", labels);
    argument("classes", classes);
    argument("other_classes", other_classes);
    argument("leave_out", leave_out);
    argument("accept", accept);
  }
};

/// Apache Arrow's files and streams, such as Feather files, or a folder that Hugging Face's
/// `save_to_disk` wrote. The arguments and the columns are as for `Parquet`.
struct Arrow {
  Paths path{};
  std::optional<std::string> split{};
  std::optional<std::string> config{};
  std::vector<std::string> labels{};
  std::vector<std::string> classes{};
  std::map<std::string, std::vector<std::string>> other_classes{};

  LeaveOut leave_out{};
  Accept accept{};

  static constexpr std::string_view name = "arrow";
  void describe(Arguments& argument) {
    argument.required("path", path);
    argument("split", split);
    argument("config", config);
    argument("labels", labels);
    argument("classes", classes);
    argument("other_classes", other_classes);
    argument("leave_out", leave_out);
    argument("accept", accept);
  }
};

/// The view of a picture with an EXIF orientation that its annotations were drawn on. `automatic`
/// goes by the width and height in the annotations, and refuses a picture if those do not tell.
enum class DrawnOn : std::uint8_t { automatic, upright, stored };

inline std::span<const std::string_view> names_of(DrawnOn /*tag*/) {
  static constexpr auto names = std::to_array<std::string_view>({"auto", "upright", "stored"});
  return names;
}

/// COCO's JSON file of images and their objects. Columns: `image` (bytes), `image_id`, `height` and
/// `width`, and with a row for each object, `boxes` (float32 xyxy, in pixels), `labels` (the file's
/// category ids), `crowd`, `area`, and if the file has them, `keypoints` and `masks`.
struct Coco {
  std::filesystem::path path{};

  /// Where the images' file names start. By default, the usual places near `path` are tried.
  std::optional<std::filesystem::path> root{};

  /// Whether to keep the objects that are marked as crowds.
  bool crowds = true;

  /// Whether to keep the images that have no object.
  bool backgrounds = true;

  DrawnOn drawn_on = DrawnOn::automatic;

  LeaveOut leave_out{};
  Accept accept{};

  static constexpr std::string_view name = "coco";
  void describe(Arguments& argument) {
    argument.required("path", path);
    argument("root", root);
    argument("crowds", crowds);
    argument("backgrounds", backgrounds);
    argument("drawn_on", drawn_on);
    argument("leave_out", leave_out);
    argument("accept", accept);
  }
};

/// Images with YOLO's label files. Columns: `image` (bytes), `image_id`, and with a row for each
/// object, `boxes` (float32 xyxy, in pixels), `labels`, `crowd`, and if the files have them,
/// `keypoints` or `masks`.
struct Yolo {
  /// A dataset's folder or its `data.yaml`, a folder of images, or a text file that lists images.
  std::filesystem::path path{};

  /// Which split to read, such as "train". It is required if there are several.
  std::optional<std::string> split{};

  /// `{count, numbers in each}`, if the lines hold keypoints and no `data.yaml` says so.
  std::vector<int> keypoint_shape{};

  DrawnOn drawn_on = DrawnOn::upright;

  /// The label of the files' class 0. It is 1 for detectors that keep 0 for the background.
  int first_label = 0;

  LeaveOut leave_out{};
  Accept accept{};

  static constexpr std::string_view name = "yolo";
  void describe(Arguments& argument) {
    argument.required("path", path);
    argument("split", split);
    argument("keypoint_shape", keypoint_shape);
    argument("drawn_on", drawn_on);
    argument("first_label", first_label);
    argument("leave_out", leave_out);
    argument("accept", accept);
  }
};

}  // namespace stoker
