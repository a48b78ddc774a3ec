"""A checksum of batches that is the same in every process, to tell whether a stream repeats.

Every batch pays for it, so of a large array or a long list it reads only an even sample.
"""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

_MOST_BYTES = 4 << 10
_SAMPLED_ELEMENTS = 512
_SAMPLED_ITEMS = 32
_DEEPEST = 6

_NUMBERS = frozenset((int, float, bool, complex, type(None)))
_INTEGERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


class Digester:
    reads_gpu = True
    """Reading a tensor on a GPU waits for all the work that is queued there."""

    has_seen_gpu = False

    def add(self, value: Any, digest: int, depth: int = 0) -> int:
        kind = type(value)
        if kind in _NUMBERS:
            return zlib.crc32(repr(value).encode(), digest)
        if isinstance(value, torch.Tensor):
            return self._add_tensor(value, digest)
        if isinstance(value, str):
            return _add_bytes(value.encode(errors="replace"), digest)
        if isinstance(value, bytes | bytearray):
            return _add_bytes(value, digest)
        if isinstance(value, np.ndarray | np.generic):
            if not value.dtype.hasobject:
                return _add_array(np.asarray(value), digest)
            value = value.tolist()
        if depth == _DEEPEST:
            return digest
        parts = value if isinstance(value, list | tuple) else _parts_of(value)
        digest = zlib.crc32(b"%d" % len(parts), digest)
        sample = parts[:: len(parts) // _SAMPLED_ITEMS | 1]
        kinds = set(map(type, sample))
        if kinds <= _NUMBERS:
            return zlib.crc32(repr([*sample]).encode(), digest)
        if kinds == {str}:
            return self.add("\0".join(sample), digest)
        for part in sample:
            digest = self.add(part, digest, depth + 1)
        return digest

    def _add_tensor(self, tensor: Any, digest: int) -> int:
        if not tensor.is_cpu:
            self.has_seen_gpu = True
            if not self.reads_gpu:
                return digest
        try:
            return _add_array(tensor.numpy(), digest)
        except (RuntimeError, TypeError):
            pass
        try:
            dense = tensor.detach().to_dense().cpu().resolve_conj().resolve_neg()
            return _add_array(dense.view(_INTEGERS[dense.element_size()]).numpy(), digest)
        except (KeyError, RuntimeError, TypeError):  # It has no plain array of bytes.
            return digest


def _add_bytes(value: bytes | bytearray, digest: int) -> int:
    if len(value) > _MOST_BYTES:
        value = value[:: len(value) // _SAMPLED_ELEMENTS | 1]
    return zlib.crc32(value, digest + 1)


def _add_array(array: Any, digest: int) -> int:
    size = array.size
    if array.nbytes > _MOST_BYTES:
        flat = array.reshape(-1) if array.flags.c_contiguous else array.flat
        array = flat[:: size // _SAMPLED_ELEMENTS | 1]
    return zlib.crc32(array.tobytes(), digest + size)


def _parts_of(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return list(value.values())
    if isinstance(value, set | frozenset):  # Their order differs from process to process.
        return sorted(repr(each) for each in value if type(each) in (str, bytes, int))
    if hasattr(value, "getpixel"):  # An image of Pillow's. Its pixels may not be decoded yet.
        row = () if getattr(value, "tile", None) else range(0, value.width, value.width // 8 | 1)
        return [value.size, *(value.getpixel((x, value.height // 2)) for x in row)]
    members = {} if callable(value) else getattr(value, "__dict__", None)
    if members is None:
        members = {name: getattr(value, name, None) for name in getattr(value, "__slots__", ())}
    # Private members are often caches or addresses.
    return [part for name, part in members.items() if not name.startswith("_")]
