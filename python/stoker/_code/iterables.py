"""What kind of iterable something is, and whether a new loop over it would start it again."""

from __future__ import annotations

import contextlib
import io
import queue
import socket
from collections.abc import Iterator
from typing import Any

from stoker._code import held


def is_hugging_face(iterable: object) -> bool:
    return any(
        (base.__module__, base.__name__) == ("datasets.iterable_dataset", "IterableDataset")
        for base in type(iterable).__mro__
    )


def keeps_state(thing: object) -> bool:
    return all(callable(getattr(thing, name, None)) for name in ("state_dict", "load_state_dict"))


def state_loses_items(iterable: object) -> bool:
    """The state of Hugging Face's datasets leaves out the items in a shuffle buffer."""
    names = (type(each).__name__ for _, each in held.walk(iterable))
    return "BufferShuffledExamplesIterable" in names


class Holdings:
    """What a dataset holds that reading may use up. Make this before its first loop."""

    def __init__(self, dataset: Any, wrapped: object = None) -> None:
        """`wrapped` is the iterable that the dataset only stands for."""
        self._dataset = dataset
        parts = [each for _, each in held.walk(dataset)]
        self._one_shots = [each for each in parts if _is_one_shot(each)]
        if isinstance(wrapped, Iterator):
            self._one_shots.append(wrapped)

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
