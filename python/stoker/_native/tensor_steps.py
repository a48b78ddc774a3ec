"""What the transforms do from the conversion to a tensor onwards.

Converting and normalising treat each value by itself, and an image has only 256 levels. So the
user's own transforms are run once on an image of all the levels, and the pipeline looks the results
up. That reproduces every rounding, whichever version of torchvision makes it.
"""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from stoker import _catalog as ops
from stoker._described import Op
from stoker._native.stock import UnsupportedError
from stoker._native.transform import Transform

CONVERSIONS = {"ToTensor", "PILToTensor", "ToImage", "MaybeToTensor", "MaybePILToTensor"}
_MAPPINGS = CONVERSIONS | {"ConvertImageDtype", "ToDtype", "Normalize", "ToPureTensor"}
_FLOATS = ("float32", "float16", "bfloat16")


@dataclass
class _Erasing:
    arguments: dict[str, Any]

    value: Any
    """A tensor like the levels, but of one colour, for later transforms to map. None is noise."""


class TensorSteps:
    def __init__(self, channels: int) -> None:
        ramp = np.repeat(np.arange(256, dtype=np.uint8)[None, :, None], channels, axis=2)
        self._channels = channels
        self._levels: Any = sys.modules["PIL.Image"].fromarray(
            ramp if channels > 1 else ramp[..., 0]
        )
        self._erasings: list[_Erasing] = []

    @staticmethod
    def maps(transform: Transform) -> bool:
        return transform.name in _MAPPINGS

    @property
    def has_erased(self) -> bool:
        return bool(self._erasings)

    @property
    def keeps_black(self) -> bool:
        """Whether padding the tensor with zeros is the same as padding the image with them."""
        return not self._levels[:, 0, 0].any()

    def map(self, transform: Transform) -> None:
        transform.ignore("dtype", "scale")
        if transform.name == "Normalize":
            for key in ("mean", "std"):
                if math.prod(getattr(transform[key], "shape", ())[1:]) != 1:
                    transform.refuse(f"has a {key} that differs from pixel to pixel")
        self._levels = self._run(transform, self._levels)
        for erasing in self._erasings:
            if erasing.value is not None:
                erasing.value = self._run(transform, erasing.value)
            elif transform.name != "ToPureTensor":
                transform.refuse("comes after erasing with noise")

    def _run(self, transform: Transform, image: Any) -> Any:
        try:
            result = transform.given(image)
        except Exception as error:
            transform.refuse(f"raises {error!r:.100}")
        if getattr(result, "shape", None) != (self._channels, 1, 256):
            transform.refuse("changes the number of channels")
        return result

    def erase(self, transform: Transform, p: float) -> None:
        value: Any
        if transform.family == "timm":
            for key, allowed in (("min_count", 1), ("max_count", 1), ("rand_color", False)):
                transform.require(key, allowed)
            transform.ignore("mode", "num_splits", "device")
            p *= transform["probability"]
            scale = (transform["min_area"], transform["max_area"])
            ratio = tuple(map(math.exp, transform["log_aspect_ratio"]))
            value = None if transform["per_pixel"] else 0
        else:
            p *= transform["p"]
            scale, ratio, value = transform["scale"], transform.ratio(), transform["value"]
        pixel = None
        if value is not None and not isinstance(value, str):
            given = np.asarray(value, np.float32).reshape(-1, 1, 1)
            if len(given) not in (1, self._channels):
                transform.refuse_value("value")
            pixel = self._levels.clone()
            pixel[...] = sys.modules["torch"].from_numpy(given)
        self._erasings.append(_Erasing({"p": p, "scale": scale, "ratio": ratio}, pixel))

    def finish(self) -> list[Op]:
        """The ops. If the tensor stays uint8, none of them changes the layout."""
        dtype: Any = str(self._levels.dtype).removeprefix("torch.")
        table = self._levels.flatten().tolist()
        made: list[Op] = []
        if dtype in _FLOATS:
            made.append(ops.MapLevels(table, dtype))
        elif dtype != "uint8" or table != list(range(256)) * self._channels:
            raise UnsupportedError(f"the transform gives {dtype}")
        for erasing in self._erasings:
            value: Any = "random" if erasing.value is None else erasing.value[:, 0, 0].tolist()
            made.append(ops.RandomErasing(**erasing.arguments, value=value))
        return made
