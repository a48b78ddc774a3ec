"""What a loader's arguments say about its indices, at the moment when a loop begins."""

from __future__ import annotations

import array
import contextlib
import itertools
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils import data

from stoker._code import generators, held
from stoker._dataset.sharding import dealt
from stoker._errors import PipelineError
from stoker._ranks import torch_ranks
from stoker._records import Shard

_LISTS = (list, tuple, range, np.ndarray, torch.Tensor)
_STANDARD = (
    data.SequentialSampler,
    data.RandomSampler,
    data.SubsetRandomSampler,
    data.WeightedRandomSampler,
    data.DistributedSampler,
)


def samples_as(sampler: object, kind: type[Any]) -> bool:
    return isinstance(sampler, kind) and type(sampler).__iter__ is kind.__iter__


def numbers_in(indices: Any) -> array.array[int] | None:
    """Returns a batch's indices, or a single one, if they are all whole numbers."""
    try:
        if isinstance(indices, np.ndarray | torch.Tensor):
            indices = indices.tolist()
        return array.array("q", indices if isinstance(indices, list | tuple | range) else [indices])
    except (OverflowError, TypeError):
        return None


def digest_of(indices: Any, before: int = 0) -> int:
    return zlib.crc32(numbers_in(indices) or b"", before)


@dataclass
class Sampling:
    dataset: Any
    sampler: Any
    batch_sampler: Any
    generator: Any
    seed: int | None
    shard: Shard | None

    def __post_init__(self) -> None:
        self.batched = self.batch_sampler is not None
        self.source = self.batch_sampler if self.batched else self.sampler
        self.is_plainly_batched = samples_as(self.source, data.BatchSampler) and self.batched

        self.chain: list[Any] = []
        """The sampler that gives the batches, the one that it wraps, and so on."""
        inner = self.source
        while inner is not None and not any(inner is each for each in self.chain):
            self.chain.append(inner)
            inner = getattr(inner, "sampler", getattr(inner, "batch_sampler", None))

        if self.shard is not None and (ranks := self._samplers_ranks()) is not None:
            if ranks != (self.shard.rank, self.shard.world):
                raise PipelineError(
                    f"shard: the sampler already divides the data, as (rank, world) = {ranks}; "
                    "give only one of the two (in Lightning, set use_distributed_sampler=False)"
                )
            self.shard = None
        if self.shard is not None and self.shard.world == 1:
            self.shard = None

        self.standard: Any = None
        """The sampler of single indices, if it is a list or PyTorch's own, and so is well known."""
        if self.is_plainly_batched or not self.batched:
            inner = self.source.sampler if self.batched else self.source
            if type(inner) in _LISTS or any(samples_as(inner, kind) for kind in _STANDARD):
                self.standard = inner
        self.is_distributed = samples_as(self.standard, data.DistributedSampler)

        self.with_epoch = next((each for each in self.chain if _has_epoch(each)), None)
        """The sampler whose `epoch` says which one the user has set."""

    @property
    def ranks(self) -> tuple[int, int]:
        """The rank and the world size that the indices may depend on."""
        return self.declared_ranks or torch_ranks() or (0, 1)

    @property
    def declared_ranks(self) -> tuple[int, int] | None:
        """Those by which `shard` or a sampler says that it divides the data."""
        if self.shard is not None:
            return self.shard.rank, self.shard.world
        return self._samplers_ranks()

    def _samplers_ranks(self) -> tuple[int, int] | None:
        for each in self.chain:
            rank, world = getattr(each, "rank", None), getattr(each, "num_replicas", None)
            if isinstance(rank, int) and isinstance(world, int):
                return rank, world
        return None

    @property
    def spares(self) -> Sequence[Any] | None:
        """Indices that the sampler could have given, to replace a bad sample with."""
        inner = self.standard
        if type(inner) in _LISTS:
            return inner  # type: ignore[no-any-return]
        if isinstance(inner, data.SubsetRandomSampler):
            return inner.indices  # type: ignore[no-any-return]
        if isinstance(inner, data.WeightedRandomSampler):
            return inner.weights.nonzero().flatten().tolist()  # type: ignore[no-any-return]
        if inner is None:
            return None
        return range(len(inner.dataset if self.is_distributed else inner.data_source))

    def steps(self) -> int:
        """Raises TypeError if the sampler has no length."""
        batches, world = len(self.source), 1 if self.shard is None else self.shard.world
        if self.shard is not None and self._drops_last:
            return batches // world
        return -(-batches // world)

    def known_steps(self) -> int | None:
        with contextlib.suppress(TypeError, NotImplementedError):
            return self.steps()
        return None

    def own_generators(self, without: object = None) -> dict[str, Any]:
        """The loader's generator and the sampler's, apart from the global ones."""
        sampler = (
            self.source if self.standard is None else getattr(self.standard, "generator", None)
        )
        return held.find([self.generator, sampler], without)

    def batches(self, epoch: int, samples: Iterable[Any] | None = None) -> Iterator[Any]:
        """This rank's indices for each step. `samples` takes the place of the standard sampler."""
        source = self.source if samples is None else samples
        if samples is not None and self.batched:
            source = data.BatchSampler(samples, self.source.batch_size, self.source.drop_last)
        if not self.is_seeded:
            return iter(source)
        stream = _with_own_seed(source, self.order_seed(epoch))
        if self.shard is None:
            return stream
        return dealt(stream, self.shard.rank, self.shard.world, self._drops_last, self.batched)

    @property
    def is_seeded(self) -> bool:
        """Ranks that divide one order among them must not draw it from their own generators."""
        return self.seed is not None or self.shard is not None

    def order_seed(self, epoch: int) -> int:
        return held.mix("order", self.seed or 0, epoch)

    def samples_after(self, position: int) -> Iterator[Any]:
        """What the standard sampler gives after all ranks together have taken so many samples."""
        inner = self.standard
        if not self.is_distributed:
            yield from itertools.islice(inner, position, None)
            return
        size, world = len(inner.dataset), inner.num_replicas
        whole = data.DistributedSampler(inner.dataset, 1, 0, inner.shuffle, inner.seed)
        whole.set_epoch(inner.epoch)
        order = list(whole)
        rest = order[position:]
        if inner.drop_last:
            del rest[len(rest) - len(rest) % world :]
        else:
            rest += [order[at % size] for at in range(-len(rest) % world)]
        yield from rest[inner.rank :: world]

    @property
    def samples_per_step(self) -> int:
        """What a whole step takes from the standard sampler, over all ranks."""
        rows = self.source.batch_size if self.batched else 1
        world = self.standard.num_replicas if self.is_distributed else 1
        return int(rows * world * (1 if self.shard is None else self.shard.world))

    @property
    def _drops_last(self) -> bool:
        return bool(getattr(self.source, "drop_last", False)) and self.batched


def _has_epoch(sampler: object) -> bool:
    return hasattr(sampler, "set_epoch") and type(getattr(sampler, "epoch", None)) is int


def _with_own_seed(source: Iterable[Any], seed: int) -> Iterator[Any]:
    """Runs a sampler as if it alone drew from the global generators, and they had this seed."""
    end, stream = object(), None
    for step in itertools.count():
        with generators.preserved():
            generators.seed_all(held.mix(seed, step))
            stream = iter(source) if stream is None else stream
            indices = next(stream, end)
        if indices is end:
            return
        yield indices
