"""The op that does to a Pillow image what each transform does."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from stoker import _catalog as ops
from stoker._described import Op
from stoker._native import timm_ops
from stoker._native.stock import is_stock_function
from stoker._native.transform import Transform

Translate = Callable[[Transform, int], Op]
"""It is given the number of channels that the image has."""


def _same(op: Callable[..., Op], *keys: str) -> Translate:
    return lambda transform, _: op(**{key: transform[key] for key in keys})


def _resize(transform: Transform, _: int) -> Op:
    return ops.Resize(transform["size"], transform.interpolation(), transform["max_size"])


def _random_resized_crop(transform: Transform, _: int) -> Op:
    size, scale = transform["size"], transform["scale"]
    return ops.RandomResizedCrop(size, scale, transform.ratio(), transform.interpolation())


def _random_crop(transform: Transform, channels: int) -> Op:
    padding: Any = transform["padding"] or 0
    mode, if_needed = transform["padding_mode"], bool(transform["pad_if_needed"])
    if padding and transform.family == "v2":
        left, right, top, bottom = padding
        padding = (left, top, right, bottom)
    elif padding and if_needed and mode in ("reflect", "symmetric"):
        transform.refuse("may mirror its own padding")
    return ops.RandomCrop(transform["size"], padding, if_needed, transform.fill(channels), mode)


def _pad(transform: Transform, channels: int) -> Op:
    return ops.PadEdges(transform["padding"], transform.fill(channels), transform["padding_mode"])


def _color_jitter(transform: Transform, _: int) -> Op:
    keys = ("brightness", "contrast", "saturation", "hue")
    return ops.ColorJitter(*(transform[key] or 0 for key in keys))


def _warping(transform: Transform, channels: int) -> dict[str, Any]:
    # Pillow's affine transform has no such filter.
    if getattr(transform["interpolation"], "value", "") == "nearest-exact":
        transform.refuse_value("interpolation")
    return {"interpolation": transform.interpolation(), "fill": transform.fill(channels)}


def _random_rotation(transform: Transform, channels: int) -> Op:
    transform.require("expand", False)
    center = transform["center"] or ()
    return ops.RandomRotation(transform["degrees"], center=center, **_warping(transform, channels))


def _random_affine(transform: Transform, channels: int) -> Op:
    return ops.RandomAffine(
        transform["degrees"],
        transform["translate"] or (0, 0),
        transform["scale"] or (1, 1),
        transform["shear"] or 0,
        center=transform["center"] or (),
        **_warping(transform, channels),
    )


def _augmenting(transform: Transform, channels: int) -> dict[str, Any]:
    if transform.family == "v2":
        space = type(transform.given)._AUGMENTATION_SPACE
        if len(space) != 14 or not all(is_stock_function(entry[0]) for entry in space.values()):
            transform.refuse("has had its operations changed")
    return _warping(transform, channels) | {"version": 2 if transform.family == "v2" else 1}


def _trivial_augment(transform: Transform, channels: int) -> Op:
    return ops.TrivialAugment(transform["num_magnitude_bins"], **_augmenting(transform, channels))


def _rand_augment(transform: Transform, channels: int) -> Op:
    numbers = {key: transform[key] for key in ("num_ops", "magnitude", "num_magnitude_bins")}
    return ops.RandAugment(**numbers, **_augmenting(transform, channels))


def _auto_augment(transform: Transform, channels: int) -> Op:
    policy = transform["policy"]
    pairs = transform["_policies" if transform.family == "v2" else "policies"]
    if pairs != transform.given._get_policies(policy):
        transform.refuse("has had its policies changed")
    return ops.AutoAugment(policy.value, **_augmenting(transform, channels))


TORCHVISION: dict[str, Translate] = {
    "Resize": _resize,
    "CenterCrop": _same(ops.CenterCrop, "size"),
    "RandomCrop": _random_crop,
    "RandomResizedCrop": _random_resized_crop,
    "Pad": _pad,
    "RandomHorizontalFlip": _same(ops.RandomFlip, "p"),
    "RandomVerticalFlip": _same(ops.RandomVerticalFlip, "p"),
    "RandomRotation": _random_rotation,
    "RandomAffine": _random_affine,
    "ColorJitter": _color_jitter,
    "RandomGrayscale": _same(ops.RandomGrayscale, "p"),
    "RandomSolarize": _same(ops.RandomSolarize, "threshold", "p"),
    "RandomPosterize": _same(ops.RandomPosterize, "bits", "p"),
    "RandomInvert": _same(ops.RandomInvert, "p"),
    "RandomAutocontrast": _same(ops.RandomAutocontrast, "p"),
    "RandomEqualize": _same(ops.RandomEqualize, "p"),
    "RandomAdjustSharpness": _same(ops.RandomAdjustSharpness, "sharpness_factor", "p"),
    "TrivialAugmentWide": _trivial_augment,
    "RandAugment": _rand_augment,
    "AutoAugment": _auto_augment,
}

TRANSLATIONS: dict[str, dict[str, Translate]] = {
    "v1": TORCHVISION,
    "v2": TORCHVISION,
    "timm": {
        "RandomResizedCropAndInterpolation": _random_resized_crop,
        "RandAugment": timm_ops.rand_augment,
    },
}
"""By a transform's family, and then by its name."""
