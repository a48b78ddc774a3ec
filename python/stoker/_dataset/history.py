"""The indices that a loop has taken, for a sampler that may not give the same ones again."""

from __future__ import annotations

import array
import base64
import heapq
import itertools
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from stoker._dataset.sampling import Sampling, numbers_in
from stoker._dataset.sharding import split_into

# A program may ask for a state at every step, so full chunks are packed only once.
_CHUNK = 2048
_MOST_CHUNKS = 4096


class History:
    def __init__(self, packed: Sequence[str] | None = ()) -> None:
        """None makes one that notes nothing."""
        self._chunks = None if packed is None else list(packed)
        self._latest = array.array("q")

    def add(self, indices: Any) -> None:
        if self._chunks is None:
            return
        numbers = numbers_in(indices)
        if numbers is None or len(self._chunks) > _MOST_CHUNKS:
            self._chunks = None
            return
        self._latest += numbers
        if len(self._latest) >= _CHUNK:
            self._chunks, self._latest = self.packed(), array.array("q")

    def packed(self) -> list[str] | None:
        """Returns None if the indices were too many, or were not numbers."""
        if self._chunks is None:
            return None
        return [*self._chunks, base64.b64encode(zlib.compress(self._latest, 1)).decode()]

    def rest_of(
        self, epoch: Iterable[Any], ahead: Iterable[Any], steps: int, sampling: Sampling
    ) -> list[Any]:
        """Returns an epoch's batches without the indices that are here or in `ahead`.

        An epoch that is drawn with replacement is cut to the length that is left. There are `steps`
        batches, since the other ranks take that many.
        """
        taken: Counter[int] = Counter()
        for chunk in self.packed() or ():
            taken.update(array.array("q", zlib.decompress(base64.b64decode(chunk))))
        for indices in ahead:
            taken.update(numbers_in(indices) or ())
        batches = [numbers_in(indices) or () for indices in epoch]
        room = sum(map(len, batches)) - taken.total()
        kept: list[list[int]] = [[] for _ in batches]
        for batch, rest in zip(batches, kept, strict=True):
            for index in batch:
                taken[index] -= 1
                if taken[index] < 0 and room > 0:
                    rest.append(index)
                    room -= 1
        flat = list(itertools.chain.from_iterable(kept))
        if not sampling.batched:
            return flat
        if not sampling.is_plainly_batched:
            return _regrouped([batch for batch in kept if batch], steps)
        size = sampling.source.batch_size
        return [flat[first : first + size] for first in range(0, len(flat), size)]


def _regrouped(batches: list[list[int]], count: int) -> list[list[int]]:
    """Joins the smallest batches, which are those that have lost indices, or splits the largest."""
    while len(batches) > max(1, count):
        first, second = sorted(heapq.nsmallest(2, range(len(batches)), lambda at: len(batches[at])))
        batches[first] += batches.pop(second)
    return split_into(batches, count)
