"""The length of a pipeline's loader between the making of an `Accelerator` and its `prepare`.

A loader of PyTorch's is not divided until `prepare`, and schedules are sized on that basis:
Accelerate steps them once for each rank. A pipeline's loader is divided from the start, so until it
is prepared it reports the batches of all ranks. If that proves to be the wrong answer, it raises.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterator

from stoker._errors import Error
from stoker._frameworks import callers
from stoker._frameworks.batch import Batch
from stoker._frameworks.pipeline_loader import PipelineLoader


class UnpreparedLength:
    def __init__(self) -> None:
        self._told_whole = False
        self._told_share = False
        self._has_looped = False
        self._new_loops: weakref.WeakSet[_Loop] = weakref.WeakSet()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return UnpreparedLength, ()

    def length(self, loader: PipelineLoader, steps: int) -> int:
        # `list` asks between `iter` and the first batch, and only in order to reserve memory.
        if self._new_loops or callers.is_library_counting_batches():
            return steps
        if self._has_looped:
            self._told_share = True
            return steps
        self._told_whole = True
        if (size := loader.batch_size) is None:
            return steps * loader.shard.world
        samples = loader.samples_in_epoch()
        return (
            samples // size if loader.last_batch in ("discard", "rollover") else -(-samples // size)
        )

    def watch(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        loop = _Loop(self, batches)
        self._new_loops.add(loop)
        return loop

    def refuse_preparing(self) -> None:
        if self._told_share:
            raise Error(
                "len(loader) has given one rank's batches, where a schedule that Accelerate "
                "prepares needs those of all ranks; prepare the loader before its first loop"
            )

    def _pass_first_batch(self) -> None:
        if self._told_whole:
            raise Error(
                "len(loader) has given the batches of all ranks, as Accelerate expects before "
                "prepare, but this loop has only one rank's; pass the loader to "
                "accelerator.prepare, or make it with shard=torch.distributed.group.WORLD"
            )
        self._has_looped = True


class _Loop(Iterator[Batch]):
    def __init__(self, owner: UnpreparedLength, batches: Iterator[Batch]) -> None:
        self._owner, self._batches = owner, batches

    def __next__(self) -> Batch:
        if self in self._owner._new_loops:
            self._owner._new_loops.discard(self)
        else:
            self._owner._pass_first_batch()
        return next(self._batches)
