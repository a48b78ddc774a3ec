"""Tells whether a new loop over a dataset would start it again, or would use up more of it."""

from __future__ import annotations

import contextlib
import io
import queue
import socket
from collections.abc import Iterator
from typing import Any

from stoker._code import held
from stoker._dataset.iterable.plain import Plain


class Holdings:
    """What a dataset holds that reading may use up. Make this before its first loop."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        parts = [each for _, each in held.walk(dataset)]
        self._one_shots = [each for each in parts if _is_one_shot(each)]
        if isinstance(dataset, Plain) and isinstance(dataset.iterable, Iterator):
            self._one_shots.append(dataset.iterable)

        files = [each for each in parts if issubclass(type(each), io.IOBase)]
        self._offsets = []
        for file in files:
            with contextlib.suppress(OSError, ValueError):
                if file.readable() and not file.writable():
                    self._offsets.append((file, file.tell()))

        self.may_be_used_up = any(
            issubclass(type(each), Iterator | socket.socket)
            and not issubclass(type(each), io.IOBase)
            for each in parts
        )
        """Its `__iter__` may or may not go back to the start, as with a database's cursor."""

    def rewind_files(self) -> None:
        for file, offset in self._offsets:
            if not file.closed:
                file.seek(offset)

    @property
    def is_one_shot(self) -> bool:
        """False again if the dataset has put a new iterator in the place of the one it had."""
        known = {id(each) for each in self._one_shots}
        return bool(known) and any(id(each) in known for _, each in held.walk(self._dataset))


def _is_one_shot(thing: Any) -> bool:
    kind = type(thing)
    if issubclass(kind, io.IOBase):
        return not thing.closed and thing.readable() and not thing.seekable()
    if issubclass(kind, Iterator):
        return kind.__module__ in ("builtins", "itertools", "_csv")
    return issubclass(kind, queue.Queue | queue.SimpleQueue)
