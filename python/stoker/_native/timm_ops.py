"""The op for timm's RandAugment, which keeps its settings in each of its operations."""

from __future__ import annotations

import math
import sys
from typing import Any

from stoker import _catalog as ops
from stoker._described import Op
from stoker._native.stock import is_stock_function
from stoker._native.transform import Transform

_SCALED = ("Posterize", "Solarize", "Color", "Contrast", "Brightness", "Sharpness")
_OPERATIONS = (
    *("AutoContrast", "Equalize", "Invert", "SolarizeAdd", *_SCALED),
    *("Rotate", "ShearX", "ShearY", "TranslateXRel", "TranslateYRel"),
)


def rand_augment(transform: Transform, channels: int) -> Op:
    if transform["choice_weights"] is not None:
        transform.refuse("has weights for its operations")
    operations = [Transform(each) for each in transform["ops"]]
    names = sorted(each["name"] for each in operations)
    increasing = names == sorted(name + "Increasing" * (name in _SCALED) for name in _OPERATIONS)
    if not increasing and names != sorted(_OPERATIONS):
        transform.refuse("has other operations than the usual ones")
    first, *others = (_settings_of(each, channels) for each in operations)
    if any(other != first for other in others):
        transform.refuse("has operations with different settings")
    return ops.TimmRandAugment(transform["num_layers"], increasing=increasing, **first)


def _settings_of(operation: Transform, channels: int) -> dict[str, Any]:
    module, name = sys.modules["timm.data.auto_augment"], operation["name"]
    for key, table in (("aug_fn", module.NAME_TO_OP), ("level_fn", module.LEVEL_TO_ARG)):
        function = operation[key]
        if function is not table[name] or not (function is None or is_stock_function(function)):
            operation.refuse_value(key)
    if operation["hparams"].get("translate_pct", 0.45) != 0.45:
        operation.refuse_value("hparams")
    drawing = operation["kwargs"]
    if drawing.keys() != {"fillcolor", "resample"} or len(drawing["fillcolor"]) != channels:
        operation.refuse_value("kwargs")
    is_uniform = operation["magnitude_std"] == math.inf
    settings = {
        "magnitude": operation["magnitude"],
        "magnitude_std": 0 if is_uniform else operation["magnitude_std"],
        "uniform_magnitude": is_uniform,
        "magnitude_max": operation["magnitude_max"] or 10,
        "op_p": operation["prob"],
        "interpolation": operation.filter_named(drawing["resample"], "kwargs"),
        "fill": drawing["fillcolor"],
    }
    operation.require_all_read()
    return settings
