"""Reads single samples of a built-in source in this process."""

from __future__ import annotations

import operator
import threading
from collections.abc import Mapping, Sequence
from typing import Any, SupportsIndex

from stoker import _core
from stoker._botocore import offer_in_this_process
from stoker._code import values


def position_of(index: SupportsIndex, size: int) -> int:
    """Counts from the end if it is negative, as for a list."""
    number = operator.index(index)
    if not -size <= number < size:
        raise IndexError(f"there is no sample {number} among {size}")
    return number % size


def unpack_sample(packed: Mapping[str, Any]) -> dict[str, Any]:
    """A sample as C++ gives it, with its tensors made into arrays."""
    return {
        name: values.unpack(*value) if type(value) is tuple else value
        for name, value in packed.items()
    }


class StoredSamples:
    """Lists the source on first use. A pickled copy lists it again."""

    def __init__(self, described: tuple[str, dict[str, Any]]) -> None:
        self._described = described
        self._lock = threading.RLock()
        self._listed: _core.SourceReader | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredSamples, (self._described,)

    def size(self) -> int:
        with self._lock:
            return self._samples().size()

    def read(self, index: SupportsIndex, columns: Sequence[str] = ()) -> dict[str, Any]:
        with self._lock:
            samples = self._samples()
            return unpack_sample(samples.read(position_of(index, samples.size()), columns))

    def _samples(self) -> _core.SourceReader:
        if self._listed is None:
            offer_in_this_process()
            self._listed = _core.SourceReader(self._described, lambda: None)
        return self._listed
