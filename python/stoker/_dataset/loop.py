"""The iterator of one loop over a dataset."""

from __future__ import annotations

import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

from stoker._dataset.feed import Counts, Failure, Feed
from stoker._dataset.interrupts import Deferral
from stoker._dataset.order import Order
from stoker._dataset.progress import Progress
from stoker._errors import Error

if TYPE_CHECKING:
    from typing_extensions import Self

_NOTHING = object()

_TORN = (
    "this loop was interrupted in the middle of a step, and cannot go on without losing samples; "
    "begin another"
)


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
        self._is_torn = False
        """True during the steps that cannot be taken again, and so after one was interrupted."""

        self._ready: Any = _NOTHING
        """The oldest request's batch, once the feed has given it."""

        self._returning: Any = _NOTHING
        """A batch that was interrupted on its way out."""

        with Deferral():
            self._fill(ahead)

    def __iter__(self) -> Self:
        return self

    def __len__(self) -> int:
        return self._length()

    def __next__(self) -> Any:
        batch = _NOTHING
        try:
            with self._lock, Deferral() as deferral:
                if (feed := self._feed) is None:
                    raise StopIteration if self._problem is None else Error(self._problem)
                if self._returning is _NOTHING:
                    self._step(feed, deferral)
                batch, self._returning = self._returning, _NOTHING
        except BaseException:
            if batch is not _NOTHING:
                self._returning = batch
            raise
        if type(batch) is Failure:
            try:
                raise batch.error
            finally:
                del batch  # Or the traceback would keep this loop, and its workers, in a cycle.
        return batch

    def close(self, problem: str | None = None) -> None:
        feed, self._feed, self._problem = self._feed, None, problem
        self._ready = self._returning = _NOTHING
        if feed is not None:
            feed.close()

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if not is_finalizing():
            self.close()

    def __reduce__(self) -> NoReturn:
        raise NotImplementedError("a loop cannot be pickled, but its loader's state_dict can")

    def _step(self, feed: Feed, deferral: Deferral) -> None:
        """Sets `_returning`. The position moves only once nothing is left that takes time."""
        if self._is_torn:
            self.close(_TORN)
            raise Error(_TORN)
        asked = time.perf_counter()
        self._fill(max(self._ahead, feed.least_ahead) + 1)
        if not self._rows:
            self._progress.took(self._order, self._taken, is_end=True)
            self.close()
            raise StopIteration
        if self._ready is _NOTHING:
            deferral.allow(feed.wait)
            self._is_torn = True
            self._ready = feed.take()
            self._is_torn = False
        if self._finish is not None and type(self._ready) is not Failure:
            try:
                self._ready = self._finish(self._ready)
            except Exception as error:
                self._ready = Failure(error)
        deferral.allow()
        self._is_torn = True
        self._hand_out(asked)
        self._returning, self._ready, self._is_torn = self._ready, _NOTHING, False

    def _fill(self, count: int) -> None:
        assert self._feed is not None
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
                self._feed.submit(request)
                self._rows.append(len(request.indices) if type(request.indices) is list else 1)
            self._is_torn = False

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
