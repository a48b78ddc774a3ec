"""The part of a loop that hands each batch over exactly once, whenever Ctrl-C comes."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn, Protocol

from stoker._dataset.feed import Counts, Failure
from stoker._dataset.interrupts import Deferral
from stoker._errors import Error

if TYPE_CHECKING:
    from typing_extensions import Self

NOTHING = object()

_TORN = (
    "this loop was interrupted in the middle of a step, and cannot go on without losing samples; "
    "begin another"
)


class _Closable(Protocol):
    def close(self) -> None: ...


class Handover:
    """It goes on with the next batch after the dataset raises, and with the same after Ctrl-C."""

    def __init__(self, owner: object, counts: Counts) -> None:
        """`owner` is kept alive, since its persistent workers end with it."""
        self._owner, self._counts = owner, counts
        self._lock = threading.RLock()
        self._feed: _Closable | None = None
        self._problem: str | None = None

    def _start(self, feed: _Closable, finish: Callable[[Any], Any] | None, began: float) -> None:
        self._feed, self._finish, self._began = feed, finish, began
        self._is_torn = False
        """True during the steps that cannot be taken again, and so after one was interrupted."""

        self._ready: Any = NOTHING
        """The next batch, once the feed has given it."""

        self._returning: Any = NOTHING
        """A batch that was interrupted on its way out."""

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        batch = NOTHING
        try:
            with self._lock, Deferral() as deferral:
                if (feed := self._feed) is None:
                    raise StopIteration if self._problem is None else Error(self._problem)
                if self._returning is NOTHING:
                    self._step(feed, deferral)
                batch, self._returning = self._returning, NOTHING
        except BaseException:
            if batch is not NOTHING:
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
        self._ready = self._returning = NOTHING
        if feed is not None:
            feed.close()

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if not is_finalizing():
            self.close()

    def __reduce__(self) -> NoReturn:
        raise NotImplementedError("a loop cannot be pickled, but its loader's state_dict can")

    def _step(self, feed: Any, deferral: Deferral) -> None:
        """Sets `_returning`. The position moves only once nothing is left that takes time."""
        if self._is_torn:
            self.close(_TORN)
            raise Error(_TORN)
        asked = time.perf_counter()
        self._get_ready(feed, deferral)
        if self._finish is not None and type(self._ready) is not Failure:
            try:
                self._ready = self._finish(self._ready)
            except Exception as error:
                self._ready = Failure(error)
        deferral.allow()
        self._is_torn = True
        counts, now = self._counts, time.perf_counter()
        counts.samples += self._hand_out()
        if counts.batches == 0:
            counts.first_batch_seconds, counts.first_asked = now - self._began, asked
        counts.batches += 1
        counts.wait_seconds += now - asked
        counts.seconds = now - counts.first_asked
        self._returning, self._ready, self._is_torn = self._ready, NOTHING, False

    def _get_ready(self, feed: Any, deferral: Deferral) -> None:
        """Sets `_ready` if it is not set, or raises StopIteration."""
        raise NotImplementedError

    def _hand_out(self) -> int:
        """Moves the position past that batch, and returns its number of samples."""
        raise NotImplementedError
