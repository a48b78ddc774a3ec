"""Reads a transform's attributes, and notices any that nothing has read."""

from __future__ import annotations

import functools
import math
import sys
from typing import Any, NoReturn

from stoker._native.stock import UnsupportedError, describe, name_of, require_stock_methods

_FAMILIES = {
    "torchvision.transforms.v2.": "v2",
    "torchvision.transforms.": "v1",
    "timm.data.": "timm",
    "torch.nn.": "nn",
}

# These change nothing for the inputs that are recognised.
_HARMLESS = {"antialias", "inplace"}

_PILLOW_FILTERS = {0: "nearest", 2: "bilinear", 3: "bicubic"}


@functools.cache
def _attributes_of_every_module() -> frozenset[str]:
    return frozenset(vars(sys.modules["torch"].nn.Module()))


class Transform:
    """One of the libraries' transforms. Indexing it reads an attribute."""

    def __init__(self, given: Any) -> None:
        self.given = given
        self.name = describe(given)
        module = name_of(given)
        self.family = next((each for at, each in _FAMILIES.items() if module.startswith(at)), "")
        if not self.family:
            self.refuse_unknown()
        require_stock_methods(given)
        if getattr(given, "_forward_hooks", None) or getattr(given, "_forward_pre_hooks", None):
            self.refuse("has a forward hook")
        self._read: set[str] = set()

    def __getitem__(self, key: str) -> Any:
        self._read.add(key)
        if not hasattr(self.given, key):
            self.refuse(f"has no attribute {key}")
        return getattr(self.given, key)

    def ignore(self, *keys: str) -> None:
        self._read.update(keys)

    def refuse(self, problem: str) -> NoReturn:
        raise UnsupportedError(f"the transform {self.name} {problem}")

    def refuse_unknown(self) -> NoReturn:
        self.refuse("is not one that Stoker has")

    def refuse_value(self, key: str) -> NoReturn:
        self.refuse(f"has {key.lstrip('_')}={self[key]!r:.60}")

    def require(self, key: str, *allowed: object) -> None:
        if self[key] not in allowed:
            self.refuse_value(key)

    def require_all_read(self) -> None:
        """An attribute that is not known may be an argument that a later version has added."""
        for key in sorted(vars(self.given).keys() - self._read - _HARMLESS):
            if key not in _attributes_of_every_module():
                self.refuse(f"has an attribute that Stoker does not know, {key}")

    def interpolation(self) -> Any:
        if self.family != "v2" and isinstance(self["interpolation"], str):
            self.refuse_value("interpolation")
        return self.filter_named(self["interpolation"], "interpolation")

    def filter_named(self, given: Any, key: str) -> Any:
        """Stoker's name for a filter of torchvision's or Pillow's, which was found in `key`."""
        if self.family == "timm" and isinstance(given, list | tuple):
            if sorted(self.filter_named(each, key) for each in given) != ["bicubic", "bilinear"]:
                self.refuse_value(key)
            return "random"
        name = getattr(given, "value", given)
        name = _PILLOW_FILTERS.get(name) if isinstance(name, int) else name
        if name not in (*_PILLOW_FILTERS.values(), "nearest-exact"):
            self.refuse_value(key)
        return "nearest" if name == "nearest-exact" else name

    def fill(self, channels: int) -> list[int]:
        """One level for all channels, or one for each."""
        self.ignore("fill")
        key = "_fill" if self.family == "v2" else "fill"
        fill = self[key]
        if self.family == "v2":
            if fill.keys() != {"others"}:
                self.refuse_value(key)
            fill = fill["others"]
        levels = list(fill) if isinstance(fill, list | tuple) else [fill or 0]
        if len(levels) not in (1, channels) or not all(isinstance(x, int | float) for x in levels):
            self.refuse_value(key)
        return [int(level) for level in levels]

    def ratio(self) -> Any:
        """v2 draws from logarithms that it took when it was made."""
        ratio = self["ratio"]
        if self.family == "v2":
            taken = zip(self["_log_ratio"].exp().tolist(), ratio, strict=True)
            if not all(math.isclose(old, new, rel_tol=1e-5) for old, new in taken):
                self.refuse("has had its ratio changed")
        return ratio
