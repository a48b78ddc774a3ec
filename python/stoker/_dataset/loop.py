"""The iterator of one loop over a dataset."""

from __future__ import annotations

import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

from stoker._dataset.feed import Counts, Failure, Feed
from stoker._dataset.order import Order
from stoker._dataset.progress import Progress
from stoker._errors import Error

if TYPE_CHECKING:
    from typing_extensions import Self


class Loop:
    """It goes on with the next batch after the dataset raises, and with the same after Ctrl-C."""

    def __init__(
        self, owner: object, progress: Progress, counts: Counts, length: Callable[[], int]
    ) -> None:
        """Call `begin` next. `owner` is kept alive, since its persistent workers end with it."""
        self._owner, self._progress, self._counts = owner, progress, counts
        self._length = length
        self._lock = threading.RLock()
        self._feed: Feed | None = None
        self._problem: str | None = None

    def begin(
        self,
        order: Order,
        feed: Feed,
        ahead: int,
        finish: Callable[[Any], Any] | None,
        began: float,
    ) -> None:
        """`ahead` requests are drawn beyond the batches that were handed out, starting now."""
        self._order, self._feed, self._finish = order, feed, finish
        self._ahead, self._began = ahead, began
        self._rows: deque[int] = deque()
        self._taken = 0
        self._is_drawn = False
        self._fill(ahead)

    def __iter__(self) -> Self:
        return self

    def __len__(self) -> int:
        return self._length()

    def __next__(self) -> Any:
        with self._lock:
            if (feed := self._feed) is None:
                raise StopIteration if self._problem is None else Error(self._problem)
            asked = time.perf_counter()
            self._fill(max(self._ahead, feed.least_ahead) + 1)
            if not self._rows:
                self._progress.took(self._order, self._taken, is_end=True)
                self.close()
                raise StopIteration
            batch = feed.take()
            self._hand_out(asked)
        if type(batch) is Failure:
            try:
                raise batch.error
            finally:
                del batch  # Or the traceback would keep this loop, and its workers, in a cycle.
        return batch if self._finish is None else self._finish(batch)

    def close(self, problem: str | None = None) -> None:
        feed, self._feed, self._problem = self._feed, None, problem
        if feed is not None:
            feed.close()

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if not is_finalizing():
            self.close()

    def __reduce__(self) -> NoReturn:
        raise NotImplementedError("a loop cannot be pickled, but its loader's state_dict can")

    def _fill(self, count: int) -> None:
        assert self._feed is not None
        while len(self._rows) < count and not self._is_drawn:
            request = self._order.draw()
            if request is None:
                self._is_drawn = True
            else:
                self._feed.submit(request)
                self._rows.append(len(request.indices) if type(request.indices) is list else 1)

    def _hand_out(self, asked: float) -> None:
        counts, now = self._counts, time.perf_counter()
        self._order.hand_out()
        self._taken += 1
        if self._taken <= 2:
            self._progress.took(self._order, self._taken, is_end=False)
        if counts.batches == 0:
            counts.first_batch_seconds, counts.first_asked = now - self._began, asked
        counts.batches += 1
        counts.samples += self._rows.popleft()
        counts.wait_seconds += now - asked
        counts.seconds = now - counts.first_asked
