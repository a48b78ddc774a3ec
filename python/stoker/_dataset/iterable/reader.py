"""Makes the batches of one lane, in a worker or in the loader's own process."""

from __future__ import annotations

import itertools
import pickle
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from stoker._code import generators, held
from stoker._code.iterables import state_loses_items
from stoker._dataset.feed import Failure
from stoker._dataset.iterable import own_state
from stoker._dataset.iterable.carrier import Carrier
from stoker._dataset.iterable.digest import Digester
from stoker._dataset.iterable.position import Position, Snapshot
from stoker._dataset.marks import is_stateful
from stoker._errors import Error
from stoker._log import log

# Snapshots may take this share of the time, so a resume redraws at most 20 snapshots' worth.
_SNAPSHOT_SHARE = 0.05

_TORN = (
    "the stream was interrupted in the middle of a batch, and cannot go on without losing items; "
    "begin another loop, or load a state"
)


@dataclass
class Stream:
    dataset: Any
    collate: Callable[[Any], object]
    batch_size: int | None
    drop_last: bool


class Reader:
    """Call `open` for each loop, and then `read` until the position says that it has ended."""

    def __init__(
        self,
        stream: Stream,
        carrier: Carrier,
        spare_seconds: float,
        progress: list[int] | memoryview | None = None,
        seed: int | None = None,
    ) -> None:
        """Snapshots may take `spare_seconds` more for each batch. `progress[0]` counts items.

        With `seed`, each batch has global generators of its own, and leaves the real ones alone.
        """
        self.position = Position()
        self.digester = Digester()
        self._stream, self._carrier, self._seed = stream, carrier, seed
        self._progress = progress
        self._spare_seconds = spare_seconds
        self._rows, self._is_torn = 1, False

    def open(self, at: Position, *, checks: bool = True) -> None:
        """Raises if it `checks`, and the stream does not give the batches that led to `at`."""
        carrier = self._carrier
        if at.start is not None:
            carrier.restore(at.start)
        if at.has_ended:
            self.position = at
            return
        for batches in at.earlier:
            self._begin(Position())
            self._skip_to(batches)
        start = carrier.begin_loop()
        if at.snapshot is not None and self._go_on_from(at.snapshot, at, start, checks):
            return
        self._begin(Position(start=start))
        cause = self._skip_to(min(1, at.batches))
        if not checks or self.position.first == at.first:
            cause = self._skip_to(at.batches) or cause
        if checks and self.position[:2] != at[:2]:
            raise Error(self._describe_difference(at)) from cause

    def read(self) -> Any:
        """Returns the next batch or a `Failure`, or None as the stream ends."""
        if self._is_torn:
            raise Error(_TORN)
        if self.position.has_ended:
            return None
        snapshot = self.position.snapshot
        if self._has_state and self.position.batches and not self._is_spent:
            snapshot = self._snapshot_if_due() or snapshot
        return self._advance(snapshot)

    def _begin(self, position: Position, begin: Callable[[], Any] | None = None) -> None:
        dataset = self._stream.dataset
        self._is_torn = True
        self._iterator = self._seeded(-1, begin or (lambda: iter(dataset)))
        self._has_state = is_stateful(dataset) or is_stateful(self._iterator)
        self.position, self._is_spent, self._is_torn = position, False, False
        self._next_snapshot = 0.0

    def _advance(self, snapshot: Snapshot | None) -> Any:
        batches, digest, first, _, _, start, _, _ = self.position
        self._is_torn = True
        try:
            batch = self._draw() if self._seed is None else self._seeded(batches, self._draw)
        except StopIteration:
            self._iterator, self._is_torn = None, False
            self.position = Position(batches, digest, first, has_ended=True)
            return None
        except Exception as error:
            batch = Failure(error)
        self.digester.reads_gpu = batches == 0
        content = type(batch.error).__name__ if type(batch) is Failure else batch
        digest = self.digester.add(content, digest)
        first = first if batches else digest
        self.position = Position(batches + 1, digest, first, self._rows, snapshot, start)
        self._is_torn = False
        return batch

    def _draw(self) -> Any:
        stream, progress = self._stream, self._progress
        if self._is_spent:
            raise StopIteration
        if progress is not None:
            progress[0] += 1
        if (size := stream.batch_size) is None:
            return stream.collate(next(self._iterator))
        # `islice` would call the iterator's `__iter__`, which may start it again.
        items = map(next, itertools.repeat(self._iterator, size))
        if progress is None:
            rows = list(items)
        else:
            rows = [item for progress[0], item in enumerate(items, progress[0])]
        self._rows, self._is_spent = len(rows), len(rows) < size
        if self._is_spent and (stream.drop_last or not rows):
            raise StopIteration
        return stream.collate(rows)

    def _seeded(self, step: int, work: Callable[[], Any]) -> Any:
        if self._seed is None:
            return work()
        with generators.preserved():
            generators.seed_all(held.mix(self._seed, step))
            return work()

    def _skip_to(self, batches: int) -> BaseException | None:
        """Returns the last exception on the way."""
        error = None
        while self.position.batches < batches and not self.position.has_ended:
            if type(batch := self._advance(self.position.snapshot)) is Failure:
                error = batch.error
        return error

    def _snapshot_if_due(self) -> Snapshot | None:
        self._next_snapshot -= self._spare_seconds / _SNAPSHOT_SHARE
        if time.perf_counter() < self._next_snapshot:
            return None
        began = time.thread_time()
        try:
            state = own_state.state_of(self._stream.dataset, self._iterator)
            saved = pickle.dumps({"own": state, "generators": self._carrier.advanced()})
        except Exception as error:
            log(f"the stream's state_dict is of no use, so it will be replayed: {error!r}")
            self._has_state = False
            return None
        self._next_snapshot = time.perf_counter() + (time.thread_time() - began) / _SNAPSHOT_SHARE
        return Snapshot(self.position.batches, self.position.digest, saved)

    def _go_on_from(self, snapshot: Snapshot, at: Position, start: bytes, checks: bool) -> bool:
        """Returns False, with everything as it was, if the stream's own state is not exact."""
        dataset, carrier = self._stream.dataset, self._carrier
        if checks and state_loses_items(dataset):
            return False
        saved, loading = pickle.loads(snapshot.saved), own_state.Loading(dataset)
        self._begin(
            Position(snapshot.batches, snapshot.digest, at.first, 0, snapshot, start),
            lambda: loading.open(
                saved["own"], lambda: carrier.restore_generators(saved["generators"])
            ),
        )
        self._skip_to(at.batches)
        if not checks or self.position[:2] == at[:2]:
            loading.finish()
            return True
        log("the stream's own state does not lead to the same batches, so it is replayed")
        self._iterator = None
        loading.undo()
        carrier.restore(start)
        return False

    def _describe_difference(self, at: Position) -> str:
        now = self.position
        if now.has_ended:
            found = f"it ended after {now.batches} batches, where it had given {at.batches}"
        elif now.first != at.first:
            found = "its first batch is not the one that it gave before"
        else:
            found = f"its first {at.batches} batches are not those that it gave before"
        return (
            f"the {type(self._stream.dataset).__name__} does not repeat, so going on would lose "
            f"or duplicate items: when it was read again, {found} (give it the same data and "
            "epoch, and seed its shuffling; to go on all the same, pass exact_resume=False)"
        )
