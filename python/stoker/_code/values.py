"""Python's values as arrays, and in the forms that python/worker/values.hpp takes and gives."""

from __future__ import annotations

import sys
from typing import Any, TypeAlias

import numpy as np

DTYPES = (
    *(f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("u", "")),
    *("float16", "bfloat16", "float32", "float64"),
)

Array: TypeAlias = "np.ndarray[Any, Any]"
Packed: TypeAlias = "bytes | int | float | tuple[str, Array]"
PackedType: TypeAlias = "tuple[str | None, tuple[int, ...] | None] | None"

VARIES = -1
BYTES = (str, bytes, bytearray, memoryview)

# `dtype.name` is slow enough to dominate the cost of a small sample.
_NAMES = {np.dtype(name): name for name in (*DTYPES, "bool") if name != "bfloat16"}


class UnfitError(Exception):
    """A value that its column or op cannot have. It is shown without a traceback."""


def is_numbers(value: object) -> bool:
    """Whether it is a number, or a list of numbers or of such lists."""
    if isinstance(value, list):
        return all(map(is_numbers, value))
    return isinstance(value, int | float | np.number | np.bool_)


def bytes_of(value: str | bytes | bytearray | memoryview) -> bytes:
    return value.encode(errors="surrogateescape") if isinstance(value, str) else bytes(value)


def array_of(value: Any, expected: str | None = None) -> tuple[str, Array]:
    """Returns a dtype's name, or "bool", and a contiguous array. bfloat16 comes as its bits.

    Python's own numbers have no dtype, so they take the `expected` one if it can hold them.
    """
    torch = sys.modules.get("torch")
    if type(value) is np.ndarray:
        array = value
    elif isinstance(value, int | float | list | tuple | range):
        array = _listed(value, expected)
    elif torch is not None and isinstance(value, torch.Tensor):
        if value.dtype == torch.bfloat16:
            return "bfloat16", _dense(value.detach().view(torch.int16).numpy(force=True))
        array = value.numpy(force=True)
    else:
        array = np.asarray(value.asnumpy() if hasattr(value, "asnumpy") else value)
    name = _NAMES.get(array.dtype)
    if name == "bool":  # Pillow's true is 255.
        return name, _dense(np.asarray(array.view(np.uint8) != 0))
    if name is not None:
        return name, _dense(array)
    name = array.dtype.name
    if name == "bfloat16":
        return name, _dense(array.view(np.uint16))
    if name in DTYPES:
        return name, array.astype(name, order="C")
    what = f"an array of {name}" if hasattr(value, "dtype") else f"a {type(value).__name__}"
    if isinstance(value, list | tuple) and array.dtype.kind in "SU":
        what += " with text in it"
    raise UnfitError(f"is {what}, and not real numbers, an image, bytes or text")


def _dense(array: Array) -> Array:
    return array if array.flags.c_contiguous else array.copy()


def _listed(value: Any, expected: str | None) -> Array:
    try:
        array = np.array(value)
    except ValueError:
        raise UnfitError("is a list of rows that differ in length") from None
    wanted = np.dtype(expected if expected not in (None, "bfloat16") else array.dtype)
    if array.size == 0:
        return array.astype(wanted if expected else np.int64)
    kinds = {"b": "biuf", "i": "iuf", "f": "f"}.get(array.dtype.kind, "")
    if wanted == array.dtype or wanted.kind not in kinds:
        return array
    converted = array.astype(wanted)
    return converted if wanted.kind == "f" or (converted == array).all() else array


def stored(dtype: str) -> str:
    """The dtype that a value is stored as. Stoker has no bool, so it uses uint8."""
    return "uint8" if dtype == "bool" else dtype


def describe(dtype: str, shape: tuple[int, ...]) -> str:
    return f"{dtype} [{', '.join('?' if each == VARIES else str(each) for each in shape)}]"


def unpack(dtype: str, shape: list[int], memory: bytearray) -> object:
    """An array that may be written to, or a NumPy scalar. bfloat16 becomes float32."""
    if dtype == "bfloat16":
        array = (np.frombuffer(memory, np.uint16).astype(np.uint32) << 16).view(np.float32)
    else:
        array = np.frombuffer(memory, dtype)
    return array.reshape(shape) if shape else array[0]
