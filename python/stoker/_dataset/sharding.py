"""Divides a sampler's batches among ranks, for the option `shard`."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any


def dealt(
    batches: Iterator[Any], rank: int, world: int, drop_last: bool, can_split: bool
) -> Iterator[Any]:
    """Each step takes one batch for each rank, and all ranks get equally many steps.

    If the last step is short of batches, those of the last two steps are split to make more. Only
    where they have fewer samples than are needed are some repeated, as `DistributedSampler` does.
    """
    now = list(itertools.islice(batches, world))
    while now:
        following = list(itertools.islice(batches, world))
        if drop_last and len(now) < world:
            return
        if drop_last or (len(now) == world and len(following) in (0, world)):
            yield now[rank]
            now = following
            continue
        # The step before the last is left alone if the last has enough samples of its own.
        if following and can_split and sum(map(len, following)) < world:
            yield from _stretched(now + following, 2 * world, can_split)[rank::world]
            return
        if following:
            yield now[rank]
        yield _stretched(following or now, world, can_split)[rank]
        return


def split_into(batches: list[Any], count: int) -> list[Any]:
    """Halves the largest batches until there are so many, or until each has one sample."""
    while 0 < len(batches) < count:
        at = max(range(len(batches)), key=lambda each: (len(batches[each]), each))
        largest = list(batches[at])
        if len(largest) < 2:
            break
        half = -(-len(largest) // 2)
        batches[at : at + 1] = largest[:half], largest[half:]
    return batches


def _stretched(batches: list[Any], count: int, can_split: bool) -> list[Any]:
    parts = split_into(batches, count) if can_split else batches
    return list(itertools.islice(itertools.cycle(parts), count))
