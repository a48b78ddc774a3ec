# Written by tools/write_stubs.py, which the build target `stubs` runs. Do not edit.
# fmt: off
# ruff: noqa: E501

from collections.abc import Mapping, Sequence
from typing import Literal, SupportsIndex

from stoker._described import BatchOp, Described, Op, Source
from stoker._records import AnyPath

__all__ = ["Arrow", "AsBoxes", "AsKeypoints", "AsMasks", "AutoAugment", "BlockShuffle", "BufferShuffle", "Cast", "CenterCrop", "Cifar", "Coco", "ColorJitter", "Concat", "CutMix", "DecodeAudio", "DecodeImage", "DecodeNpy", "FileList", "FixedSizeCrop", "GaussianBlur", "Idx", "ImageFolder", "Limits", "Manifest", "MapLevels", "Megatron", "MixUp", "Normalize", "Npy", "Pad", "PadEdges", "PadImage", "Parquet", "ParseFloat", "ParseInt", "RandAugment", "RandomAdjustSharpness", "RandomAffine", "RandomAutocontrast", "RandomCrop", "RandomEqualize", "RandomErasing", "RandomFlip", "RandomGrayscale", "RandomInvert", "RandomIoUCrop", "RandomPhotometricDistort", "RandomPosterize", "RandomResizedCrop", "RandomRotation", "RandomShortestSize", "RandomSolarize", "RandomVerticalFlip", "RandomZoomOut", "RecordIO", "Resize", "ResizeToBatchShape", "ScaleJitter", "SizeAndCrop", "Split", "TFRecord", "TimmRandAugment", "Tokens", "TrivialAugment", "WebDataset", "Yolo"]

class ImageFolder(Source):
    """A folder with a folder of images for each class."""
    path: str
    classes: Sequence[str]
    leave_out: Sequence[str]
    accept: Sequence[str]
    def __init__(self, path: AnyPath, classes: Sequence[str] = (), leave_out: Sequence[str] = (), accept: Sequence[str] = ()) -> None: ...

class FileList(Source):
    """Files and labels that a program has listed."""
    path: str
    labels: str | None
    root: str | None
    def __init__(self, path: AnyPath, labels: AnyPath | None = None, root: AnyPath | None = None) -> None: ...

class Manifest(Source):
    """CSV, TSV or JSON Lines tables of samples."""
    path: str | Sequence[str]
    files: Sequence[str]
    labels: Sequence[str]
    classes: Sequence[str]
    other_classes: Mapping[str, Sequence[str]]
    text: Sequence[str]
    root: str | None
    decimal: Literal["auto", "point", "comma"]
    encoding: str | None
    delimiter: str | None
    quotes: Literal["auto", "enclose", "text"]
    header: int | None
    floats: Sequence[str]
    suffixes: Sequence[str]
    label_separator: str | None
    leave_out: Sequence[str]
    accept: Sequence[str]
    def __init__(self, path: AnyPath | Sequence[AnyPath], files: Sequence[str] = (), labels: Sequence[str] = (), classes: Sequence[str] = (), other_classes: Mapping[str, Sequence[str]] = {}, text: Sequence[str] = (), root: AnyPath | None = None, decimal: Literal["auto", "point", "comma"] = "auto", encoding: str | None = None, delimiter: str | None = None, quotes: Literal["auto", "enclose", "text"] = "auto", header: SupportsIndex | None = None, floats: Sequence[str] = (), suffixes: Sequence[str] = (), label_separator: str | None = None, leave_out: Sequence[str] = (), accept: Sequence[str] = ()) -> None: ...

class WebDataset(Source):
    """Tar shards, whose suffixes are the columns."""
    path: str | Sequence[str]
    leave_out: Sequence[str]
    accept: Sequence[str]
    def __init__(self, path: AnyPath | Sequence[AnyPath], leave_out: Sequence[str] = (), accept: Sequence[str] = ()) -> None: ...

class RecordIO(Source):
    """MXNet's image records."""
    path: str | Sequence[str]
    leave_out: Sequence[str]
    accept: Sequence[str]
    def __init__(self, path: AnyPath | Sequence[AnyPath], leave_out: Sequence[str] = (), accept: Sequence[str] = ()) -> None: ...

class TFRecord(Source):
    """TensorFlow's records of `tf.Example`."""
    path: str | Sequence[str]
    leave_out: Sequence[str]
    accept: Sequence[str]
    def __init__(self, path: AnyPath | Sequence[AnyPath], leave_out: Sequence[str] = (), accept: Sequence[str] = ()) -> None: ...

class Npy(Source):
    """NumPy files, of which a sample is one row of each."""
    columns: Mapping[str, str | Sequence[str]]
    leave_out: Sequence[str]
    accept: Sequence[str]
    def __init__(self, columns: Mapping[str, AnyPath | Sequence[AnyPath]], leave_out: Sequence[str] = (), accept: Sequence[str] = ()) -> None: ...

class Idx(Source):
    """The format of MNIST."""
    images: str
    labels: str | None
    leave_out: Sequence[str]
    accept: Sequence[str]
    def __init__(self, images: AnyPath, labels: AnyPath | None = None, leave_out: Sequence[str] = (), accept: Sequence[str] = ()) -> None: ...

class Cifar(Source):
    """CIFAR-10 or CIFAR-100, as downloaded."""
    path: str
    split: Literal["train", "test"]
    labels: Literal["fine", "coarse"]
    leave_out: Sequence[str]
    accept: Sequence[str]
    def __init__(self, path: AnyPath, split: Literal["train", "test"] = "train", labels: Literal["fine", "coarse"] = "fine", leave_out: Sequence[str] = (), accept: Sequence[str] = ()) -> None: ...

class Tokens(Source):
    """Windows over flat files of tokens, or the documents in them."""
    path: str | Sequence[str]
    dtype: Literal["uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64", "float16", "bfloat16", "float32", "float64"]
    length: int
    stride: int | None
    leave_out: Sequence[str]
    accept: Sequence[str]
    separator: int | None
    def __init__(self, path: AnyPath | Sequence[AnyPath], dtype: Literal["uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64", "float16", "bfloat16", "float32", "float64"], length: SupportsIndex = 0, stride: SupportsIndex | None = None, leave_out: Sequence[str] = (), accept: Sequence[str] = (), separator: SupportsIndex | None = None) -> None: ...

class Megatron(Source):
    """The documents in Megatron's `.bin` and `.idx` files."""
    path: str | Sequence[str]
    leave_out: Sequence[str]
    accept: Sequence[str]
    def __init__(self, path: AnyPath | Sequence[AnyPath], leave_out: Sequence[str] = (), accept: Sequence[str] = ()) -> None: ...

class Parquet(Source):
    """Parquet files, or a folder of them such as a Hugging Face dataset."""
    path: str | Sequence[str]
    split: str | None
    config: str | None
    labels: Sequence[str]
    classes: Sequence[str]
    other_classes: Mapping[str, Sequence[str]]
    leave_out: Sequence[str]
    accept: Sequence[str]
    def __init__(self, path: AnyPath | Sequence[AnyPath], split: str | None = None, config: str | None = None, labels: Sequence[str] = (), classes: Sequence[str] = (), other_classes: Mapping[str, Sequence[str]] = {}, leave_out: Sequence[str] = (), accept: Sequence[str] = ()) -> None: ...

class Arrow(Source):
    """Arrow or Feather files, or a folder that Hugging Face's `save_to_disk` wrote."""
    path: str | Sequence[str]
    split: str | None
    config: str | None
    labels: Sequence[str]
    classes: Sequence[str]
    other_classes: Mapping[str, Sequence[str]]
    leave_out: Sequence[str]
    accept: Sequence[str]
    def __init__(self, path: AnyPath | Sequence[AnyPath], split: str | None = None, config: str | None = None, labels: Sequence[str] = (), classes: Sequence[str] = (), other_classes: Mapping[str, Sequence[str]] = {}, leave_out: Sequence[str] = (), accept: Sequence[str] = ()) -> None: ...

class Coco(Source):
    """Images with boxes, keypoints and masks, from COCO's JSON."""
    path: str
    root: str | None
    crowds: bool
    backgrounds: bool
    drawn_on: Literal["auto", "upright", "stored"]
    leave_out: Sequence[str]
    accept: Sequence[str]
    def __init__(self, path: AnyPath, root: AnyPath | None = None, crowds: bool = True, backgrounds: bool = True, drawn_on: Literal["auto", "upright", "stored"] = "auto", leave_out: Sequence[str] = (), accept: Sequence[str] = ()) -> None: ...

class Yolo(Source):
    """Images with boxes, keypoints or masks, from YOLO's label files."""
    path: str
    split: str | None
    keypoint_shape: Sequence[int]
    drawn_on: Literal["auto", "upright", "stored"]
    first_label: int
    leave_out: Sequence[str]
    accept: Sequence[str]
    def __init__(self, path: AnyPath, split: str | None = None, keypoint_shape: Sequence[SupportsIndex] = (), drawn_on: Literal["auto", "upright", "stored"] = "upright", first_label: SupportsIndex = 0, leave_out: Sequence[str] = (), accept: Sequence[str] = ()) -> None: ...

class DecodeImage(Op):
    """Turns a file's bytes into pixels, H x W x C."""
    mode: Literal["rgb", "gray", "unchanged"]
    exif: bool
    strict: bool
    def __init__(self, mode: Literal["rgb", "gray", "unchanged"] = "rgb", exif: bool = False, strict: bool = False) -> None: ...

class Resize(Op):
    """Resizes to (height, width), or the shorter side to a length."""
    size: int | Sequence[int]
    interpolation: Literal["bilinear", "bicubic", "nearest", "random", "lanczos"]
    max_size: int | None
    def __init__(self, size: SupportsIndex | Sequence[SupportsIndex], interpolation: Literal["bilinear", "bicubic", "nearest", "random", "lanczos"] = "bilinear", max_size: SupportsIndex | None = None) -> None: ...

class CenterCrop(Op):
    """Crops the centre."""
    size: int | Sequence[int]
    def __init__(self, size: SupportsIndex | Sequence[SupportsIndex]) -> None: ...

class RandomCrop(Op):
    """Pads, then crops at a uniformly drawn place."""
    size: int | Sequence[int]
    padding: int | Sequence[int]
    pad_if_needed: bool
    fill: int | Sequence[int]
    padding_mode: Literal["constant", "edge", "reflect", "symmetric"]
    def __init__(self, size: SupportsIndex | Sequence[SupportsIndex], padding: SupportsIndex | Sequence[SupportsIndex] = 0, pad_if_needed: bool = False, fill: SupportsIndex | Sequence[SupportsIndex] = 0, padding_mode: Literal["constant", "edge", "reflect", "symmetric"] = "constant") -> None: ...

class PadEdges(Op):
    """torchvision's `Pad`: adds pixels around the image."""
    padding: int | Sequence[int]
    fill: int | Sequence[int]
    padding_mode: Literal["constant", "edge", "reflect", "symmetric"]
    def __init__(self, padding: SupportsIndex | Sequence[SupportsIndex], fill: SupportsIndex | Sequence[SupportsIndex] = 0, padding_mode: Literal["constant", "edge", "reflect", "symmetric"] = "constant") -> None: ...

class RandomResizedCrop(Op):
    """Resizes a random window to `size`."""
    size: int | Sequence[int]
    scale: Sequence[float]
    ratio: Sequence[float]
    interpolation: Literal["bilinear", "bicubic", "nearest", "random", "lanczos"]
    def __init__(self, size: SupportsIndex | Sequence[SupportsIndex], scale: Sequence[float] = (0.08, 1.0), ratio: Sequence[float] = (0.75, 1.3333333333333333), interpolation: Literal["bilinear", "bicubic", "nearest", "random", "lanczos"] = "bilinear") -> None: ...

class RandomFlip(Op):
    """Mirrors left to right."""
    p: float
    def __init__(self, p: float = 0.5) -> None: ...

class RandomVerticalFlip(Op):
    """Mirrors top to bottom."""
    p: float
    def __init__(self, p: float = 0.5) -> None: ...

class RandomShortestSize(Op):
    """Resizes the shorter side to a length drawn from a list."""
    min_size: int | Sequence[int]
    max_size: int | None
    interpolation: Literal["bilinear", "bicubic", "nearest", "random", "lanczos"]
    def __init__(self, min_size: SupportsIndex | Sequence[SupportsIndex], max_size: SupportsIndex | None = None, interpolation: Literal["bilinear", "bicubic", "nearest", "random", "lanczos"] = "bilinear") -> None: ...

class ScaleJitter(Op):
    """Resizes to fit `target_size`, times a drawn factor."""
    target_size: int | Sequence[int]
    scale_range: Sequence[float]
    interpolation: Literal["bilinear", "bicubic", "nearest", "random", "lanczos"]
    def __init__(self, target_size: SupportsIndex | Sequence[SupportsIndex], scale_range: Sequence[float] = (0.1, 2.0), interpolation: Literal["bilinear", "bicubic", "nearest", "random", "lanczos"] = "bilinear") -> None: ...

class FixedSizeCrop(Op):
    """Crops at a drawn place, or pads the right and the bottom, to reach `size`."""
    size: int | Sequence[int]
    fill: int | Sequence[int]
    padding_mode: Literal["constant", "edge", "reflect", "symmetric"]
    def __init__(self, size: SupportsIndex | Sequence[SupportsIndex], fill: SupportsIndex | Sequence[SupportsIndex] = 0, padding_mode: Literal["constant", "edge", "reflect", "symmetric"] = "constant") -> None: ...

class RandomZoomOut(Op):
    """Puts the image at a drawn place on a larger canvas."""
    fill: int | Sequence[int]
    side_range: Sequence[float]
    p: float
    def __init__(self, fill: SupportsIndex | Sequence[SupportsIndex] = 0, side_range: Sequence[float] = (1.0, 4.0), p: float = 0.5) -> None: ...

class RandomIoUCrop(Op):
    """Crops a drawn window that overlaps one of the boxes enough."""
    min_scale: float
    max_scale: float
    min_aspect_ratio: float
    max_aspect_ratio: float
    sampler_options: Sequence[float]
    trials: int
    boxes: str | None
    def __init__(self, min_scale: float = 0.3, max_scale: float = 1.0, min_aspect_ratio: float = 0.5, max_aspect_ratio: float = 2.0, sampler_options: Sequence[float] = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0), trials: SupportsIndex = 40, boxes: str | None = None) -> None: ...

class ColorJitter(Op):
    """Changes brightness, contrast, saturation and hue."""
    brightness: float | Sequence[float]
    contrast: float | Sequence[float]
    saturation: float | Sequence[float]
    hue: float | Sequence[float]
    p: float
    def __init__(self, brightness: float | Sequence[float] = 0.0, contrast: float | Sequence[float] = 0.0, saturation: float | Sequence[float] = 0.0, hue: float | Sequence[float] = 0.0, p: float = 1.0) -> None: ...

class RandomPhotometricDistort(Op):
    """SSD's changes of brightness, contrast, saturation, hue and the order of channels."""
    brightness: Sequence[float]
    contrast: Sequence[float]
    saturation: Sequence[float]
    hue: Sequence[float]
    p: float
    def __init__(self, brightness: Sequence[float] = (0.875, 1.125), contrast: Sequence[float] = (0.5, 1.5), saturation: Sequence[float] = (0.5, 1.5), hue: Sequence[float] = (-0.05, 0.05), p: float = 0.5) -> None: ...

class RandomGrayscale(Op):
    """Sets every channel to the luma."""
    p: float
    def __init__(self, p: float = 0.1) -> None: ...

class GaussianBlur(Op):
    """Blurs by a drawn amount."""
    kernel_size: int | Sequence[int]
    sigma: float | Sequence[float]
    p: float
    def __init__(self, kernel_size: SupportsIndex | Sequence[SupportsIndex], sigma: float | Sequence[float] = (0.1, 2.0), p: float = 1.0) -> None: ...

class RandomSolarize(Op):
    """Inverts the levels from `threshold` up."""
    threshold: float
    p: float
    def __init__(self, threshold: float, p: float = 0.5) -> None: ...

class RandomPosterize(Op):
    """Keeps the highest `bits` bits of each value."""
    bits: int
    p: float
    def __init__(self, bits: SupportsIndex, p: float = 0.5) -> None: ...

class RandomInvert(Op):
    """Inverts every level."""
    p: float
    def __init__(self, p: float = 0.5) -> None: ...

class RandomAutocontrast(Op):
    """Stretches each channel to all the levels."""
    p: float
    def __init__(self, p: float = 0.5) -> None: ...

class RandomEqualize(Op):
    """Flattens each channel's histogram."""
    p: float
    def __init__(self, p: float = 0.5) -> None: ...

class RandomAdjustSharpness(Op):
    """Sharpens, or with a factor below 1, smooths."""
    sharpness_factor: float
    p: float
    def __init__(self, sharpness_factor: float, p: float = 0.5) -> None: ...

class TrivialAugment(Op):
    """torchvision's `TrivialAugmentWide`."""
    num_magnitude_bins: int
    interpolation: Literal["bilinear", "bicubic", "nearest", "random", "lanczos"]
    fill: int | Sequence[int]
    p: float
    version: int
    def __init__(self, num_magnitude_bins: SupportsIndex = 31, interpolation: Literal["bilinear", "bicubic", "nearest", "random", "lanczos"] = "nearest", fill: SupportsIndex | Sequence[SupportsIndex] = 0, p: float = 1.0, version: SupportsIndex = 2) -> None: ...

class RandAugment(Op):
    """Several colour and affine operations in turn."""
    num_ops: int
    magnitude: int
    num_magnitude_bins: int
    interpolation: Literal["bilinear", "bicubic", "nearest", "random", "lanczos"]
    fill: int | Sequence[int]
    p: float
    version: int
    def __init__(self, num_ops: SupportsIndex = 2, magnitude: SupportsIndex = 9, num_magnitude_bins: SupportsIndex = 31, interpolation: Literal["bilinear", "bicubic", "nearest", "random", "lanczos"] = "nearest", fill: SupportsIndex | Sequence[SupportsIndex] = 0, p: float = 1.0, version: SupportsIndex = 2) -> None: ...

class TimmRandAugment(Op):
    """timm's RandAugment: several colour and affine operations, of a noisy magnitude."""
    num_ops: int
    magnitude: float
    magnitude_std: float
    uniform_magnitude: bool
    magnitude_max: float
    increasing: bool
    op_p: float
    interpolation: Literal["bilinear", "bicubic", "nearest", "random", "lanczos"]
    fill: int | Sequence[int]
    p: float
    def __init__(self, num_ops: SupportsIndex = 2, magnitude: float = 10.0, magnitude_std: float = 0.0, uniform_magnitude: bool = False, magnitude_max: float = 10.0, increasing: bool = False, op_p: float = 0.5, interpolation: Literal["bilinear", "bicubic", "nearest", "random", "lanczos"] = "random", fill: SupportsIndex | Sequence[SupportsIndex] = 128, p: float = 1.0) -> None: ...

class AutoAugment(Op):
    """Two colour or affine operations from a learned policy."""
    policy: Literal["imagenet", "cifar10", "svhn"]
    interpolation: Literal["bilinear", "bicubic", "nearest", "random", "lanczos"]
    fill: int | Sequence[int]
    p: float
    version: int
    def __init__(self, policy: Literal["imagenet", "cifar10", "svhn"] = "imagenet", interpolation: Literal["bilinear", "bicubic", "nearest", "random", "lanczos"] = "nearest", fill: SupportsIndex | Sequence[SupportsIndex] = 0, p: float = 1.0, version: SupportsIndex = 2) -> None: ...

class RandomRotation(Op):
    """Rotates anticlockwise by a uniformly drawn angle."""
    degrees: float | Sequence[float]
    interpolation: Literal["bilinear", "bicubic", "nearest", "random", "lanczos"]
    center: Sequence[float]
    fill: int | Sequence[int]
    p: float
    def __init__(self, degrees: float | Sequence[float], interpolation: Literal["bilinear", "bicubic", "nearest", "random", "lanczos"] = "nearest", center: Sequence[float] = (), fill: SupportsIndex | Sequence[SupportsIndex] = 0, p: float = 1.0) -> None: ...

class RandomAffine(Op):
    """Rotates, shifts, scales and shears by uniformly drawn amounts."""
    degrees: float | Sequence[float]
    translate: Sequence[float]
    scale: Sequence[float]
    shear: float | Sequence[float]
    interpolation: Literal["bilinear", "bicubic", "nearest", "random", "lanczos"]
    fill: int | Sequence[int]
    center: Sequence[float]
    p: float
    def __init__(self, degrees: float | Sequence[float], translate: Sequence[float] = (0.0, 0.0), scale: Sequence[float] = (1.0, 1.0), shear: float | Sequence[float] = 0.0, interpolation: Literal["bilinear", "bicubic", "nearest", "random", "lanczos"] = "nearest", fill: SupportsIndex | Sequence[SupportsIndex] = 0, center: Sequence[float] = (), p: float = 1.0) -> None: ...

class RandomErasing(Op):
    """Overwrites a random rectangle."""
    p: float
    scale: Sequence[float]
    ratio: Sequence[float]
    value: float | Sequence[float] | str
    def __init__(self, p: float = 0.5, scale: Sequence[float] = (0.02, 0.33), ratio: Sequence[float] = (0.3, 3.3), value: float | Sequence[float] | str = 0.0) -> None: ...

class Normalize(Op):
    """Computes `(x / 255 - mean) / std`."""
    mean: float | Sequence[float]
    std: float | Sequence[float]
    dtype: Literal["uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64", "float16", "bfloat16", "float32", "float64"]
    layout: Literal["nchw", "nhwc", "channels_last"]
    def __init__(self, mean: float | Sequence[float] = (0.485, 0.456, 0.406), std: float | Sequence[float] = (0.229, 0.224, 0.225), dtype: Literal["uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64", "float16", "bfloat16", "float32", "float64"] = "float32", layout: Literal["nchw", "nhwc", "channels_last"] = "nchw") -> None: ...

class MapLevels(Op):
    """Replaces each level from 0 to 255 with its entry in a table."""
    table: Sequence[float]
    dtype: Literal["uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64", "float16", "bfloat16", "float32", "float64"]
    layout: Literal["nchw", "nhwc", "channels_last"]
    def __init__(self, table: Sequence[float], dtype: Literal["uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64", "float16", "bfloat16", "float32", "float64"] = "float32", layout: Literal["nchw", "nhwc", "channels_last"] = "nchw") -> None: ...

class DecodeAudio(Op):
    """Turns a sound file into float32, frames x channels."""
    sample_rate: int | None
    channels: int | None
    def __init__(self, sample_rate: SupportsIndex | None = None, channels: SupportsIndex | None = None) -> None: ...

class DecodeNpy(Op):
    """Turns a `.npy` file into its array."""
    def __init__(self) -> None: ...

class ParseInt(Op):
    """Turns the text of a whole number into int64."""
    def __init__(self) -> None: ...

class ParseFloat(Op):
    """Turns the text of a number into float32."""
    def __init__(self) -> None: ...

class Cast(Op):
    """Converts to another type of element."""
    dtype: Literal["uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64", "float16", "bfloat16", "float32", "float64"]
    def __init__(self, dtype: Literal["uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64", "float16", "bfloat16", "float32", "float64"]) -> None: ...

class AsBoxes(Op):
    """Moves boxes with the picture that they follow, and drops those that vanish."""
    format: Literal["xyxy", "xywh", "cxcywh", "yxyx"]
    min_size: float
    min_area: float
    min_visibility: float
    normalized: bool
    output: Literal["xyxy", "xywh", "cxcywh", "yxyx"]
    normalize_output: bool
    drawn_on: Literal["auto", "upright", "stored"]
    def __init__(self, format: Literal["xyxy", "xywh", "cxcywh", "yxyx"] = "xyxy", min_size: float = 1.0, min_area: float = 1.0, min_visibility: float = 0.0, normalized: bool = False, output: Literal["xyxy", "xywh", "cxcywh", "yxyx"] = "xyxy", normalize_output: bool = False, drawn_on: Literal["auto", "upright", "stored"] = "auto") -> None: ...

class AsKeypoints(Op):
    """Moves points with the picture that they follow."""
    flip_pairs: Sequence[Sequence[int]]
    shape: Sequence[int]
    normalized: bool
    drawn_on: Literal["auto", "upright", "stored"]
    has_sides: bool
    per_box: bool
    def __init__(self, flip_pairs: Sequence[Sequence[SupportsIndex]] = (), shape: Sequence[SupportsIndex] = (), normalized: bool = False, drawn_on: Literal["auto", "upright", "stored"] = "auto", has_sides: bool = True, per_box: bool = True) -> None: ...

class AsMasks(Op):
    """Moves a mask for each object with the picture that they follow."""
    nearest_exact: bool
    drawn_on: Literal["auto", "upright", "stored"]
    per_box: bool
    def __init__(self, nearest_exact: bool = False, drawn_on: Literal["auto", "upright", "stored"] = "auto", per_box: bool = True) -> None: ...

class ResizeToBatchShape(Op):
    """Resizes and crops to the shape of the picture's group in `batch_shapes`."""
    interpolation: Literal["bilinear", "bicubic", "nearest", "random", "lanczos"]
    crop: Literal["center", "random"]
    def __init__(self, interpolation: Literal["bilinear", "bicubic", "nearest", "random", "lanczos"] = "bilinear", crop: Literal["center", "random"] = "center") -> None: ...

class SizeAndCrop(Op):
    """Gives the followed picture's original size, its crop's corner and its final size."""
    def __init__(self) -> None: ...

class PadImage(Op):
    """Pads a batch's pictures to the largest, and adds the field `NAME_size`."""
    value: float | None
    multiple_of: int
    height: int | None
    width: int | None
    def __init__(self, value: float | None = None, multiple_of: SupportsIndex = 1, height: SupportsIndex | None = None, width: SupportsIndex | None = None) -> None: ...

class Pad(Op):
    """Pads each row's first axis, and adds the field `NAME_length`."""
    value: float
    multiple_of: int
    length: int | None
    truncate: bool
    def __init__(self, value: float = 0.0, multiple_of: SupportsIndex = 1, length: SupportsIndex | None = None, truncate: bool = False) -> None: ...

class Concat(Op):
    """Joins a batch's rows, and adds the field `NAME_offsets`."""
    def __init__(self) -> None: ...

class MixUp(BatchOp):
    """Makes each image a weighted sum of itself and another."""
    alpha: float
    num_classes: int | None
    label_smoothing: float
    p: float
    labels: str
    images: Sequence[str]
    def __init__(self, alpha: float = 1.0, num_classes: SupportsIndex | None = None, label_smoothing: float = 0.0, p: float = 1.0, labels: str = "label", images: Sequence[str] = ()) -> None: ...

class CutMix(BatchOp):
    """Pastes a rectangle of another image into each."""
    alpha: float
    num_classes: int | None
    label_smoothing: float
    p: float
    labels: str
    images: Sequence[str]
    def __init__(self, alpha: float = 1.0, num_classes: SupportsIndex | None = None, label_smoothing: float = 0.0, p: float = 1.0, labels: str = "label", images: Sequence[str] = ()) -> None: ...

class Split(Described):
    """A part of a seeded split of the source."""
    from_: float
    to: float
    seed: int
    def __init__(self, from_: float = 0.0, to: float = 1.0, seed: SupportsIndex = 0) -> None: ...

class BlockShuffle(Described):
    """Shuffles blocks of consecutive samples."""
    block: int
    window: int | None
    def __init__(self, block: SupportsIndex, window: SupportsIndex | None = None) -> None: ...

class BufferShuffle(Described):
    """Shuffles a stream through a buffer of items."""
    buffer: int
    def __init__(self, buffer: SupportsIndex) -> None: ...

class Limits(Described):
    """A sample past one of these is a bad sample."""
    image_pixels: int
    jpeg_scans: int
    sample_bytes: int
    inflation: int
    def __init__(self, image_pixels: SupportsIndex = 256000000, jpeg_scans: SupportsIndex = 500, sample_bytes: SupportsIndex = 1073741824, inflation: SupportsIndex = 256) -> None: ...
