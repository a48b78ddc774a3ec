"""Loops that start inside an epoch, for frameworks that resume by counting batches."""

from __future__ import annotations

import bisect
from collections.abc import Iterator

from stoker._frameworks.batch import Batch
from stoker._frameworks.pipeline_loader import PipelineLoader


class Rest(Iterator[Batch]):
    """The loader's next epoch, from a step on. A loaded state that is further on comes first."""

    def __init__(self, loader: PipelineLoader, first_step: int) -> None:
        self._first_step = first_step
        loader.jump_towards(first_step)
        self._batches = iter(loader)

    def __next__(self) -> Batch:
        while (batch := next(self._batches)).step < self._first_step:
            pass
        return batch


class EqualEpochs:
    """Cuts the batches of all epochs into loops that are each as long as the first epoch.

    The Hugging Face Trainer reads the length once. It would drop the end of a longer epoch, and
    resume at the wrong batch after a shorter one.
    """

    def __init__(self, loader: PipelineLoader) -> None:
        self.length = loader.loader.steps(0)
        self.next_loop = 0
        self._loader = loader
        self._starts = [0]  # How many batches come before each epoch.
        self._position = -1
        self._batches: Iterator[Batch] = iter(())

    def loop(self, first_step: int) -> Iterator[Batch]:
        start = self.next_loop * self.length
        self.next_loop += 1
        return map(self._batch_at, range(start + first_step, start + self.length))

    def _batch_at(self, position: int) -> Batch:
        while self._starts[-1] <= position:
            self._starts.append(self._starts[-1] + self._loader.loader.steps(len(self._starts) - 1))
        epoch = bisect.bisect_right(self._starts, position) - 1
        if position != self._position or position == self._starts[epoch]:
            self._loader.set_epoch(epoch)
            self._batches = Rest(self._loader, position - self._starts[epoch])
        batch = next(self._batches)
        self._position = position + 1
        return batch
