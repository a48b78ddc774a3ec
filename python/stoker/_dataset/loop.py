"""The iterator of one loop over a map-style dataset."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import Any

from stoker._dataset.feed import Counts, Feed
from stoker._dataset.handover import NOTHING, Handover
from stoker._dataset.interrupts import Deferral
from stoker._dataset.order import Order
from stoker._dataset.progress import Progress


class Loop(Handover):
    def __init__(
        self, owner: object, progress: Progress, counts: Counts, length: Callable[[], int]
    ) -> None:
        """Call `begin` next."""
        super().__init__(owner, counts)
        self._progress, self._length = progress, length

    def begin(
        self,
        order: Order,
        feed: Feed,
        ahead: int,
        finish: Callable[[Any], Any] | None,
        began: float,
    ) -> None:
        """`ahead` requests are drawn beyond the batches that were handed out, starting now."""
        self._start(feed, finish, began)
        self._order, self._ahead = order, ahead
        self._rows: deque[int] = deque()
        self._taken = 0
        self._is_drawn = False
        with Deferral():
            self._fill(feed, ahead)

    def __len__(self) -> int:
        return self._length()

    def _get_ready(self, feed: Feed, deferral: Deferral) -> None:
        self._fill(feed, max(self._ahead, feed.least_ahead) + 1)
        if not self._rows:
            self._progress.took(self._order, self._taken, is_end=True)
            self.close()
            raise StopIteration
        if self._ready is NOTHING:
            deferral.allow(feed.wait)
            self._is_torn = True
            self._ready = feed.take()
            self._is_torn = False

    def _fill(self, feed: Feed, count: int) -> None:
        while len(self._rows) < count and not self._is_drawn:
            self._is_torn = True
            try:
                request = self._order.draw()
            except Exception:  # As in PyTorch, the sampler decides what follows its own error.
                self._is_torn = False
                raise
            if request is None:
                self._is_drawn = True
            else:
                feed.submit(request)
                self._rows.append(len(request.indices) if type(request.indices) is list else 1)
            self._is_torn = False

    def _hand_out(self) -> int:
        self._order.hand_out()
        self._taken += 1
        if self._taken <= 2:
            self._progress.took(self._order, self._taken, is_end=False)
        return self._rows.popleft()
