"""A worker's side of a lane."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from stoker._dataset.feed import Failure
from stoker._dataset.iterable.carrier import Carrier
from stoker._dataset.iterable.position import Position
from stoker._dataset.iterable.reader import Reader, Stream

# Less than what PyTorch spends on sending a batch.
_SPARE_SECONDS = 100e-6


class Opening(NamedTuple):
    """The request for the first batch that a worker gives in a loop. Later requests are None."""

    position: Position
    checks: bool


@dataclass
class Lane:
    """It takes the place of a `Fetcher` in a job."""

    stream: Stream
    is_persistent: bool

    skipped: list[str] = field(default_factory=list)

    note: Position | None = None
    """The position after the latest request, or None if the lane has failed for good."""

    @property
    def dataset(self) -> Any:
        return self.stream.dataset

    def prepare(self, progress: list[int] | memoryview) -> None:
        roots = self.stream.dataset, self.stream.collate
        self._carrier = Carrier(roots, is_kept=self.is_persistent).for_reader(has_globals=True)
        self._reader = Reader(self.stream, self._carrier, _SPARE_SECONDS, progress)
        self._has_opened, self._sent = False, Position()
        self._failure: Exception | None = None

    def __call__(self, opening: Opening | None) -> Any:
        self.note, reader = None, self._reader
        if opening is not None:
            self._open(opening)
        if self._failure is not None:
            raise self._failure
        batch = reader.read()
        sent, now = self._sent, reader.position
        if now.has_ended and self.is_persistent and now.start is None:
            now = reader.position = now._replace(start=self._carrier.capture())
        self._sent = self.note = now
        if not now.has_ended:
            snapshot = None if now.snapshot is sent.snapshot else now.snapshot
            start = None if now.start is sent.start else now.start
            self.note = Position(now.batches, now.digest, now.first, now.rows, snapshot, start)
        if type(batch) is Failure:
            raise batch.error
        return batch

    def _open(self, opening: Opening) -> None:
        # A persistent worker that has served the loop before is already where this one starts.
        position = Position() if self._has_opened else opening.position
        self._has_opened, self._failure, self._sent = True, None, Position()
        try:
            self._reader.open(position, checks=opening.checks)
        except Exception as error:
            self._failure = error
