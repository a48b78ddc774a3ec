"""Tells whether an object is a library's own, unchanged. It imports none of those libraries."""

from __future__ import annotations

import os
import sys
import types
from typing import Any

_LIBRARIES = ("torch", "torchvision", "timm", "PIL")

# The methods through which a dataset or a transform does its work.
_METHODS = (
    "__getitem__",
    "__getitems__",
    "__len__",
    "__call__",
    "forward",
    "transform",
    "get_params",
    "make_params",
    "_transform",
    "_get_params",
    "_call_kernel",
    "_needs_transform_list",
    "_augmentation_space",
    "_get_policies",
    "_get_random_item",
    "_apply_image_or_video_transform",
    "_erase",
)


class UnsupportedError(Exception):
    """The dataset needs its own Python code. The message says why."""


def name_of(thing: object) -> str:
    """The full name of an object's type, or "" for a type that only bears a library's name."""
    kind = type(thing)
    is_real = getattr(sys.modules.get(kind.__module__), kind.__qualname__, None) is kind
    return f"{kind.__module__}.{kind.__qualname__}" if is_real else ""


def describe(thing: object) -> str:
    """A name for a function or for an object's type, to show to the user."""
    name = getattr(thing, "__qualname__", None)
    return name if isinstance(name, str) else type(thing).__qualname__


def is_stock_function(function: object) -> bool:
    """Whether a function is from one of the libraries. A wrapper can fake all but its file."""
    function = getattr(function, "__func__", function)
    if type(function) is not types.FunctionType:
        return False
    files = (getattr(sys.modules.get(name), "__file__", None) for name in _LIBRARIES)
    folders = tuple(os.path.dirname(file) + os.sep for file in files if file)
    return function.__code__.co_filename.startswith(folders)


def require_stock_methods(thing: Any) -> None:
    kind = type(thing)
    for name in _METHODS:
        method = next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), None)
        if method is not None and (name in vars(thing) or not is_stock_function(method)):
            raise UnsupportedError(f"{kind.__name__}.{name} has been replaced")


def require_stock_functions(module: str, *names: str) -> None:
    """Checks some attributes of a module, if it has been imported. A name may have dots."""
    for name in names:
        function: object = sys.modules.get(module)
        for part in name.split("."):
            function = getattr(function, part, None)
        if function is not None and not is_stock_function(function):
            raise UnsupportedError(f"{module}.{name} has been replaced")
