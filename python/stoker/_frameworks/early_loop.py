"""A dataset's loop that Lightning begins before it has read its checkpoint."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from stoker._frameworks import callers


def begin_loop(begin: Callable[[], Iterator[Any]]) -> Iterator[Any]:
    """Returns `begin()`, or a loop that begins again if Lightning turns out to be resuming."""
    fit_loop = callers.estimating_fit_loop()
    return begin() if fit_loop is None else _EarlyLoop(begin, fit_loop)


def begin_stream_loop(begin: Callable[[], Iterator[Any]], sampler: Any) -> Iterator[Any]:
    """Lightning takes a stream's first batch at once, so it is itself made to begin again.

    It calls the sampler's `set_epoch` before each epoch, and by then has read the checkpoint.
    """
    if callers.estimating_fit_loop() is not None:
        sampler.set_epoch = _restart
    return begin()


def _restart(epoch: int) -> None:
    callers.restart_lightning_epoch(is_stale=False)


class _EarlyLoop(Iterator[Any]):
    def __init__(self, begin: Callable[[], Iterator[Any]], fit_loop: Any) -> None:
        self._begin, self._fit_loop = begin, fit_loop
        self._batches = begin()  # Now, so that a new run draws its seeds when PyTorch would.

    def __next__(self) -> Any:
        if self._fit_loop is not None and self._fit_loop.trainer.training:
            fit_loop, self._fit_loop = self._fit_loop, None
            if fit_loop.restarting:
                callers.load_lightning_states(fit_loop)
                self._batches = self._begin()
        return next(self._batches)
