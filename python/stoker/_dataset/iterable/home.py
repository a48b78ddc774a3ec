"""Looks after the user's own copy of a dataset from loop to loop, when no worker reads it."""

from __future__ import annotations

import pickle
from collections.abc import Iterator
from typing import Any

import torch

from stoker._code import generators, held
from stoker._code.iterables import Holdings
from stoker._dataset.interrupts import is_main_thread
from stoker._dataset.iterable.carrier import Carrier
from stoker._dataset.iterable.feed import Turn
from stoker._dataset.iterable.plain import Plain
from stoker._dataset.iterable.position import Position
from stoker._dataset.iterable.read_ahead import ReadAhead
from stoker._dataset.iterable.reader import Reader, Stream
from stoker._dataset.marks import GLOBAL, from_plain, plain
from stoker._errors import Error

# Less than what PyTorch spends on a step without workers.
_SPARE_SECONDS = 5e-6


def global_states() -> dict[str, Any]:
    return {name: plain(held.state_of(each)) for name, each in GLOBAL.items()}


class Home:
    def __init__(self, dataset: Any, collate: object) -> None:
        self._carrier = Carrier((dataset, collate), is_kept=True)
        self._holdings = Holdings(dataset, dataset.iterable if isinstance(dataset, Plain) else None)
        self._reader: Reader | None = None
        self._ahead: ReadAhead | None = None
        self._has_given = False

    @property
    def has_given(self) -> bool:
        """Whether any batch has been drawn."""
        self._has_given |= self._reader is not None and self._reader.position.batches > 0
        return self._has_given

    @property
    def is_partly_used_up(self) -> bool:
        return self.has_given and self._holdings.is_one_shot

    def carried(self) -> Any:
        """What the next loop depends on, as plain data."""
        return pickle.loads(self._carrier.capture())

    def restore(self, carried: Any) -> None:
        self._carrier.restore(pickle.dumps(carried))

    def in_place(
        self, stream: Stream, at: Position, checks: bool, seed: int | None, later: Any
    ) -> Reader:
        """Without a `seed`, the dataset shares the global generators with the loop, as in PyTorch.

        `later` is what `global_states` gave when `at` was saved, or None.
        """
        old = self._reader
        if self.is_partly_used_up and isinstance(stream.dataset, Plain) and old is not None:
            return old
        seed = seed if is_main_thread() else None
        carrier = self._carrier.for_reader(has_globals=seed is None and is_main_thread())
        reader = self._reader = Reader(stream, carrier, _SPARE_SECONDS, seed=seed)
        if at.start is None or not is_main_thread():
            reader.open(at, checks=checks)
            return reader
        with generators.preserved():
            reader.open(at, checks=checks)
            drawn_from = carrier.advanced()
        for name in drawn_from.keys() & GLOBAL.keys():  # The rest of the stream depends on them.
            held.restore(GLOBAL[name], from_plain((later or drawn_from)[name]))
        return reader

    def on_thread(self, stream: Stream, at: Position, checks: bool, ahead: int) -> ReadAhead:
        """What can be read only once goes on with the batches that were read ahead."""
        old = self._ahead
        if old is not None and self._holdings.is_one_shot and old.has_more():
            return old
        self.close()
        before = (old, self._reader) if old is not None and self._reader is not None else None
        self._has_given = self.has_given
        self._reader = Reader(stream, self._carrier.for_reader(has_globals=False), _SPARE_SECONDS)
        self._ahead = ReadAhead(_turns(self._reader, at, checks, self._holdings, before), ahead)
        return self._ahead

    def close(self) -> None:
        if self._ahead is not None:
            self._ahead.pause()


def _turns(
    reader: Reader,
    at: Position,
    checks: bool,
    holdings: Holdings,
    before: tuple[ReadAhead, Reader] | None,
) -> Iterator[Turn]:
    """Runs on the thread. `before` is of the previous loop, whose thread must end first."""
    first_before = None
    if before is not None:
        before[0].join()
        if before[0].has_unread:
            holdings.rewind_files()
            first_before = before[1].position.first if holdings.may_be_used_up else None
    del before
    reader.open(at, checks=checks)
    while True:
        batch = reader.read()
        if first_before not in (None, reader.position.first):
            raise Error(
                "the loop before this one was left early, and the dataset has not gone back to "
                "its first batch, so the batches that were read ahead may be lost (open its "
                "cursors and connections in __iter__, or set num_workers to 0)"
            )
        if reader.digester.has_seen_gpu and torch.cuda.is_initialized():
            torch.cuda.current_stream().synchronize()  # The loop may use another stream.
        yield Turn(0, reader.position, batch)
