"""The iterator of one loop over an iterable dataset."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

from stoker._dataset.feed import Counts
from stoker._dataset.handover import NOTHING, Handover
from stoker._dataset.interrupts import Deferral
from stoker._dataset.iterable.feed import Lanes
from stoker._dataset.iterable.progress import Epoch, StreamProgress
from stoker._distributed.streams import StreamRanks
from stoker._errors import Error


class StreamLoop(Handover):
    def __init__(self, owner: object, progress: StreamProgress, counts: Counts) -> None:
        """Call `begin` next."""
        super().__init__(owner, counts)
        self._progress = progress

        self.ranks: StreamRanks | None = None

        self.told_length: int | None = None
        """What the dataset's `len` gave, if the loader's has been called."""

        self.if_empty: str | None = None
        """An error to raise if there is no batch at all."""

    def begin(
        self, epoch: Epoch, feed: Lanes, finish: Callable[[Any], Any] | None, began: float
    ) -> None:
        self._start(feed, finish, began)
        self._epoch, self._taken = epoch, 0

    def _get_ready(self, feed: Lanes, deferral: Deferral) -> None:
        epoch = self._epoch
        while self._ready is NOTHING:
            if epoch.open_lanes == 0:
                self._end()
            deferral.allow(feed.wait)
            self._is_torn = True
            lane, position, batch = feed.take()
            if position is None:
                epoch.has_failed = True
                self.close(f"this loop has failed, and cannot go on: {batch.error}")
                try:
                    raise batch.error
                finally:
                    del batch  # Or the traceback would keep this loop in a cycle.
            if position.has_ended:
                epoch.end_lane(lane, position)
            else:
                self._ready, self._turn = batch, (lane, position)
            self._is_torn = False

    def _end(self) -> None:
        if self.if_empty is not None and self._epoch.step == 0:
            self.close(self.if_empty)
            raise Error(self.if_empty)
        self._progress.took(self._epoch, self._taken, is_end=True)
        self.close()
        if self.ranks is not None:
            self.ranks.ran_out()
        raise StopIteration

    def _hand_out(self) -> int:
        lane, position = self._turn
        self._epoch.hand_out(lane, position)
        self._taken += 1
        if self._taken <= 2:
            self._progress.took(self._epoch, self._taken, is_end=False)
        if self.ranks is not None:
            self.ranks.took(self, is_first=self._taken == 1)
        if self._taken - 1 == self.told_length:
            warnings.warn(
                f"Length of IterableDataset was reported to be {self.told_length}, but more "
                "batches than that have been fetched; does each worker read only its own part?",
                stacklevel=4,
            )
        return position.rows
