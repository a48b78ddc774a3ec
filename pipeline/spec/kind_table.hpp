#pragma once

// The table of built-in sources and ops. Each line names a public aggregate, `Name`, whose own file
// defines the constant `kinds::kName`. Pipeline files, the Python classes and their stubs all come
// from these lines. A constant without a line does not compile, and a line without a constant does
// not link. CONTRIBUTING.md walks through adding one.

// clang-format off

/// From stoker/sources.hpp. Their constants are `SourceKind`s, in data/sources/.
#define STOKER_SOURCES(X) \
  X(ImageFolder) \
  X(FileList) \
  X(Manifest) \
  X(WebDataset) \
  X(RecordIO) \
  X(TFRecord) \
  X(Npy) \
  X(Idx) \
  X(Cifar) \
  X(Tokens) \
  X(Megatron) \
  X(Parquet) \
  X(Arrow) \
  X(Coco) \
  X(Yolo)

/// From stoker/wrappers.hpp. Their constants are `WrapperKind`s, in workers/wrappers/.
#define STOKER_WRAPPERS(X) \
  X(Mixture) \
  X(Map) \
  X(Packed) \
  X(Filter)

/// From stoker/ops.hpp and the headers that it includes. Their constants are `OpKind`s, in pipeline/ops/.
#define STOKER_OPS(X) \
  X(DecodeImage) \
  X(Resize) \
  X(CenterCrop) \
  X(RandomCrop) \
  X(PadEdges) \
  X(RandomResizedCrop) \
  X(RandomFlip) \
  X(RandomVerticalFlip) \
  X(RandomShortestSize) \
  X(ScaleJitter) \
  X(FixedSizeCrop) \
  X(RandomZoomOut) \
  X(RandomIoUCrop) \
  X(ColorJitter) \
  X(RandomPhotometricDistort) \
  X(RandomGrayscale) \
  X(GaussianBlur) \
  X(RandomSolarize) \
  X(RandomPosterize) \
  X(RandomInvert) \
  X(RandomAutocontrast) \
  X(RandomEqualize) \
  X(RandomAdjustSharpness) \
  X(TrivialAugment) \
  X(RandAugment) \
  X(TimmRandAugment) \
  X(AutoAugment) \
  X(RandomRotation) \
  X(RandomAffine) \
  X(RandomErasing) \
  X(Normalize) \
  X(MapLevels) \
  X(DecodeAudio) \
  X(DecodeNpy) \
  X(ParseInt) \
  X(ParseFloat) \
  X(Cast) \
  X(AsBoxes) \
  X(AsKeypoints) \
  X(AsMasks) \
  X(ResizeToBatchShape) \
  X(SizeAndCrop) \
  X(PadImage) \
  X(Pad) \
  X(Concat)

/// From stoker/batch_ops.hpp. Their constants are `BatchOpKind`s, in pipeline/ops/.
#define STOKER_BATCH_OPS(X) \
  X(MixUp) \
  X(CutMix)

// clang-format on

/// Declares the constant for one line, and `of(aggregate)`, which finds it. Use it in `kinds`.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
#define STOKER_DECLARE_KIND(Kind, Name) \
  extern const Kind<Name> k##Name;      \
  inline const Kind<Name>& of(const Name& /*tag*/) { return k##Name; }
// NOLINTEND(bugprone-macro-parentheses)
