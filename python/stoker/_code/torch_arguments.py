"""The arguments of PyTorch's DataLoader, as a pipeline and its options."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils import data

from stoker._code.launch import ReadDataset
from stoker._code.readers import Reader
from stoker._code.worker import TorchWorker
from stoker._errors import PipelineError
from stoker._loader import shard_of
from stoker._pipeline import Pipeline
from stoker._records import Shard

_WEIGHT = "weight"


def _samples_as(sampler: object, kind: type[Any]) -> bool:
    return isinstance(sampler, kind) and type(sampler).__iter__ is kind.__iter__


@dataclass
class Order:
    """The order that one of PyTorch's samplers stands for."""

    shuffle: bool = False
    seed: int | None = None
    subset: Any = None
    weights: Any = None
    shard: Shard | None = None

    @classmethod
    def of(cls, sampler: Any, size: int) -> Order:
        if isinstance(sampler, list | tuple | range | np.ndarray | torch.Tensor):
            return cls(subset=sampler)
        seed = seed_of(getattr(sampler, "generator", None))
        if _samples_as(sampler, data.SubsetRandomSampler):
            return cls(True, seed, subset=sampler.indices)
        if _samples_as(sampler, data.DistributedSampler) and len(sampler.dataset) == size:
            shard = shard_of(sampler.rank, sampler.num_replicas)
            return cls(sampler.shuffle, sampler.seed, shard=shard)
        if _samples_as(sampler, data.SequentialSampler):
            return cls(subset=None if len(sampler) == size else range(len(sampler)))
        if _samples_as(sampler, data.RandomSampler) and len(sampler.data_source) == size:
            if not sampler.replacement and len(sampler) == size:
                return cls(True, seed)
            problem = "an epoch has each sample once; leave out replacement and num_samples"
        elif _samples_as(sampler, data.WeightedRandomSampler):
            if sampler.replacement and len(sampler) == len(sampler.weights) == size:
                return cls(True, seed, weights=sampler.weights.numpy(force=True))
            problem = f"it needs replacement=True, and {size} weights and num_samples"
        else:
            problem = (
                "the order must follow from the position, so that it can be resumed; use shuffle, "
                "a list of indices, one of PyTorch's own samplers over this dataset, or a "
                "Pipeline's subset, weights or batch_tokens"
            )
        raise PipelineError(f"sampler: this {type(sampler).__name__} cannot be used: {problem}")


def seed_of(generator: Any) -> int | None:
    return int(generator.initial_seed()) if isinstance(generator, torch.Generator) else None


@dataclass
class Arguments:
    """The arguments of `DataLoader` that say what to load, with the same defaults."""

    batch_size: int | None = 1
    shuffle: bool | None = None
    sampler: Any = None
    batch_sampler: Any = None
    collate_fn: Callable[[Any], object] | None = None
    drop_last: bool = False
    worker_init_fn: Callable[[int], object] | None = None
    generator: Any = None
    seed: int | None = None
    on_error: Any = "raise"

    def refuse_for_pipeline(self) -> None:
        for name, default in vars(Arguments()).items():
            value = getattr(self, name)
            if type(value) is not type(default) or value != default:
                raise TypeError(
                    f"{name}: this is for a dataset; a pipeline says such things itself, as in "
                    '.shuffle().batch(64, "discard")'
                )

    def resolve(self, size: int) -> Order:
        """Returns the order. It also fills in the seed, and what a `batch_sampler` implies."""
        if (batches := self.batch_sampler) is not None:
            if self.batch_size != 1 or self.shuffle or self.sampler is not None or self.drop_last:
                raise PipelineError(
                    "batch_sampler: it cannot go with batch_size, shuffle, sampler or drop_last"
                )
            if not _samples_as(batches, data.BatchSampler):
                raise PipelineError(
                    f"batch_sampler: only PyTorch's BatchSampler can be used, not a "
                    f"{type(batches).__name__}; to batch by length, use Pipeline.batch_tokens"
                )
            self.sampler, self.batch_size = batches.sampler, batches.batch_size
            self.drop_last = batches.drop_last
        if self.sampler is not None and self.shuffle:
            raise PipelineError("sampler: it cannot go with shuffle")
        order = Order(bool(self.shuffle)) if self.sampler is None else Order.of(self.sampler, size)
        seeds = (self.seed, order.seed, seed_of(self.generator), 0)
        self.seed = next(seed for seed in seeds if seed is not None)
        return order

    def source(
        self, dataset: Any, order: Order, reader: Reader, workers: int | None
    ) -> ReadDataset:
        count = workers or len(os.sched_getaffinity(0))
        return ReadDataset(
            dataset,
            numbers=None if order.weights is None else {_WEIGHT: order.weights},
            reader=reader,
            prepare=TorchWorker(count, self.seed or 0, self.worker_init_fn),
        )

    def pipeline(self, source: ReadDataset, order: Order, columns: int) -> Pipeline:
        pipeline = Pipeline(source).shuffle(bool(order.shuffle)).seed(self.seed or 0)
        for column in range(columns):
            pipeline = pipeline.field(str(column))
        if order.subset is not None:
            pipeline = pipeline.subset(order.subset)
        if order.weights is not None:
            pipeline = pipeline.weights(_WEIGHT)
        size = 1 if self.batch_size is None else self.batch_size
        return pipeline.batch(size, "discard" if self.drop_last else "keep").on_error(self.on_error)
