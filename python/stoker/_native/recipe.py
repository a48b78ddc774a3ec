"""Turns a dataset's transform into the ops of a field."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from stoker import _catalog as ops
from stoker._described import Op
from stoker._errors import PipelineError
from stoker._native.image_ops import TRANSLATIONS
from stoker._native.stock import UnsupportedError
from stoker._native.tensor_steps import CONVERSIONS, TensorSteps
from stoker._native.transform import Transform

Step = tuple[Transform, float]
"""A transform, and the probability that the `RandomApply`s around it apply it."""

_NOT_THE_SAME = {"GaussianBlur": "differs from Stoker's by a level in some pixels"}


@dataclass(frozen=True)
class Recipe:
    ops: tuple[Op, ...]

    channels: int
    """The channels of the dataset's tensors."""

    carried_channels: int
    """The channels in the pipeline. An image that turns gray or back has three equal ones."""

    @property
    def is_planar(self) -> bool:
        return any(isinstance(op, ops.MapLevels) for op in self.ops)

    @property
    def has_one_size(self) -> bool:
        """Whether the result has one size whatever the image's."""
        return any(
            isinstance(op, ops.CenterCrop | ops.RandomCrop | ops.RandomResizedCrop)
            or (isinstance(op, ops.Resize) and not isinstance(op.size, int) and len(op.size) == 2)
            for op in self.ops
        )


def recipe_of(transform: object, shape: tuple[int, ...]) -> Recipe:
    """`shape` is that of each image in an array, or is empty if the images are files."""
    builder = _Builder(shape)
    for step, p in [] if transform is None else _steps_of(transform, 1):
        try:
            builder.add(step, p)
        except (TypeError, ValueError, AttributeError, PipelineError) as error:
            step.refuse(f"has arguments that Stoker does not accept ({error})")
        step.require_all_read()
    return builder.finish()


def _steps_of(given: object, p: float) -> Iterator[Step]:
    transform = Transform(given)
    inner: list[Any] = []
    if transform.name == "Compose":
        inner = list(transform["transforms"])
    elif transform.name == "Sequential":
        inner = list(transform.given)
    elif transform.name == "ImageClassification":
        inner = _steps_of_preset(transform)
    elif transform.name == "RandomApply":
        chance = p * transform["p"]
        steps = [step for each in transform["transforms"] for step in _steps_of(each, chance)]
        if len(steps) > 1 and chance < 1:
            transform.refuse("holds more than one transform")
        yield from steps
    elif transform.name != "Identity":
        yield transform, p
        return
    transform.require_all_read()
    for each in inner:
        yield from _steps_of(each, p)


def _steps_of_preset(preset: Transform) -> list[Any]:
    """The transforms that the `transforms()` of a model's weights stand for."""
    v1 = sys.modules["torchvision.transforms"]
    return [
        v1.Resize(preset["resize_size"], preset["interpolation"]),
        v1.CenterCrop(preset["crop_size"]),
        v1.PILToTensor(),
        v1.ConvertImageDtype(sys.modules["torch"].float32),
        v1.Normalize(preset["mean"], preset["std"]),
    ]


class _Builder:
    def __init__(self, shape: tuple[int, ...]) -> None:
        self._decodes = not shape
        self._channels = self._carried = shape[2] if shape else 3
        self._ops: list[Op] = []
        self._tensor: TensorSteps | None = None

    def add(self, transform: Transform, p: float) -> None:
        translate = TRANSLATIONS.get(transform.family, {}).get(transform.name)
        if translate is not None:
            op = translate(transform, self._channels)
            if self._tensor is not None:
                _require_same_on_tensor(transform, op, self._tensor)
            self._append(transform, op, p)
        elif transform.name in ("Grayscale", "RGB") and self._tensor is None:
            self._change_channels(transform, p)
        elif transform.name == "RandomErasing" and self._tensor is not None:
            self._tensor.erase(transform, p)
        elif TensorSteps.maps(transform):
            self._map(transform, p)
        elif transform.name in ("Grayscale", "RGB", "RandomErasing"):
            transform.refuse("is on the wrong side of the conversion to a tensor")
        else:
            transform.refuse(_NOT_THE_SAME.get(transform.name, "is not one that Stoker has"))

    def _append(self, transform: Transform, op: Op, p: float) -> None:
        if p < 1:
            arguments = vars(op)
            if "p" not in arguments:
                transform.refuse("is inside a RandomApply")
            op = type(op)(**arguments | {"p": arguments["p"] * p})
        self._ops.append(op)

    def _change_channels(self, transform: Transform, p: float) -> None:
        channels = 3 if transform.name == "RGB" else transform["num_output_channels"]
        if channels not in (1, 3):
            transform.refuse_value("num_output_channels")
        if channels != self._channels and p < 1:
            transform.refuse("is inside a RandomApply")
        if channels == 1 and self._decodes and not self._ops:
            self._carried = 1
        elif transform.name == "Grayscale" and self._channels == 3:
            self._ops.append(ops.RandomGrayscale(p))
        if channels == 3 and self._carried == 1:
            self._carried = 3
            if self._decodes:
                self._ops.insert(0, ops.RandomGrayscale(1))
        self._channels = channels

    def _map(self, transform: Transform, p: float) -> None:
        if p < 1:
            transform.refuse("is inside a RandomApply")
        if self._tensor is None:
            if transform.name not in CONVERSIONS:
                transform.refuse("comes before the conversion to a tensor")
            self._tensor = TensorSteps(self._channels)
        self._tensor.map(transform)

    def finish(self) -> Recipe:
        if self._tensor is None:
            raise UnsupportedError("the dataset gives Pillow images, not tensors")
        decode = ops.DecodeImage("rgb" if self._carried == 3 else "gray", strict=True)
        made = [decode] * self._decodes + self._ops + self._tensor.finish()
        return Recipe(tuple(made), self._channels, self._carried)


def _require_same_on_tensor(transform: Transform, op: Op, tensor: TensorSteps) -> None:
    """Refuses an op unless moving it before the conversion to a tensor changes nothing."""
    if not isinstance(
        op, ops.RandomFlip | ops.RandomVerticalFlip | ops.CenterCrop | ops.RandomCrop | ops.PadEdges
    ):
        transform.refuse(
            "is given a tensor, on which it gives other pixels than on a Pillow image "
            "(put it before the conversion)"
        )
    if tensor.has_erased:
        transform.refuse("comes after RandomErasing")
    arguments = vars(op)
    pads = (
        isinstance(op, ops.CenterCrop) or arguments.get("padding") or arguments.get("pad_if_needed")
    )
    with_zeros = arguments.get("padding_mode", "constant") == "constant" and not arguments.get(
        "fill"
    )
    if pads and not (with_zeros and tensor.keeps_black):
        transform.refuse("may pad a tensor (put it before the conversion)")
