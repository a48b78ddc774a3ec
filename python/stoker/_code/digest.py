"""Tells whether a stream has given the same item again."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from stoker._code.values import BYTES, UnfitError, array_of, bytes_of

_DEEPEST = 6
_PLACES = ("__url__", "__local_path__")


def digest_of(value: Any, digest: int = 0, depth: int = 0) -> int:
    """A checksum of the text, numbers and pixels in an item, which is the same in every process."""
    if isinstance(value, BYTES):
        return zlib.crc32(bytes_of(value), digest + 1)
    if isinstance(value, int | float):
        return zlib.crc32(repr(value).encode(), digest)
    if isinstance(value, Mapping):
        # The webdataset package names the shard by its path, and a run may be resumed elsewhere.
        value = [each for key, each in value.items() if key not in _PLACES]
    if isinstance(value, list | tuple):
        for part in value if depth < _DEEPEST else ():
            digest = digest_of(part, digest, depth + 1)
        return digest
    if not hasattr(value, "__array__") and not hasattr(value, "__array_interface__"):
        return digest
    try:
        return zlib.crc32(array_of(value)[1].reshape(-1).view(np.uint8).data, digest)
    except (RuntimeError, TypeError, UnfitError, ValueError):
        return digest
