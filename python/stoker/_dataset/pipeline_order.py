"""Finishes an epoch from a pipeline's state, which is what release 1866dd8 saved for a dataset.

That release ran a dataset as a pipeline. The same pipeline, over a stand-in that has no data, gives
the indices and the seeds that are left.
"""

from __future__ import annotations

import dataclasses
import hashlib
import json
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
from torch.utils import data

from stoker._code.generators import LatestSeeds
from stoker._code.listing import Listing
from stoker._code.public import Dataset
from stoker._dataset.fetch import Request
from stoker._dataset.sampling import Sampling
from stoker._errors import PipelineError
from stoker._loader import Loader, implied_shard
from stoker._pipeline import Pipeline
from stoker._ranks import torch_ranks
from stoker._records import Shard, State


class PipelineOrder:
    origins: dict[str, int] | None = None

    def __init__(self, sampling: Sampling, state: State) -> None:
        """Raises PipelineError if the state is of other data or another order."""
        self.epoch, self.base_seed = state.epoch, state.seed
        self._batched, self._state = sampling.batched, state
        self._ahead: deque[State] = deque()
        # That release divided a dataset among the ranks even if nothing said so.
        ranks = sampling.declared_ranks or torch_ranks()
        shard = Shard(*ranks) if ranks else implied_shard()
        self._loader = Loader(_pipeline_of(sampling, state), workers=1, device="cpu", shard=shard)
        self._loader.load_state(dataclasses.replace(state, content=""))
        self._requests = self._rest()

    def draw(self) -> Request | None:
        return next(self._requests, None)

    def hand_out(self) -> None:
        self._state = self._ahead.popleft()

    def state(self) -> dict[str, Any] | None:
        if self._state.epoch != self.epoch:
            return None
        return {"pipeline": json.loads(self._state.to_json())}

    def close(self) -> None:
        self._loader.close()

    def _rest(self) -> Iterator[Request]:
        with self._loader as loader:
            for batch in loader.epoch(self.epoch):
                indices = batch.index.tolist()
                seeds = batch.to_host("seed").tolist()
                place = f"{self.base_seed} {batch.epoch} {batch.step} {indices[0]}"
                seed = int(hashlib.sha256(place.encode()).hexdigest()[:16], 16)
                self._ahead.append(batch.state)
                own = [None if at < 0 else each for at, each in zip(indices, seeds, strict=True)]
                yield Request(indices if self._batched else indices[0], seed, seed, own)


def _pipeline_of(sampling: Sampling, state: State) -> Pipeline:
    sampler, size = sampling.standard, len(sampling.dataset)
    if sampler is None:
        raise PipelineError(
            f"the state is a pipeline's, which a {type(sampling.source).__name__} cannot resume"
        )
    subset, numbers = None, None
    if isinstance(sampler, data.WeightedRandomSampler):
        numbers = {"weight": sampler.weights.numpy(force=True)}
    elif isinstance(sampler, data.SubsetRandomSampler):
        subset = sampler.indices
    elif isinstance(sampler, data.SequentialSampler) and len(sampler) != size:
        subset = range(len(sampler))
    elif not isinstance(sampler, data.Sampler):
        subset = sampler
    listing = Listing.of(Dataset(sampling.dataset))
    targets: np.ndarray[Any, Any] | None = listing.targets if listing.targets.size else None
    source = Dataset(LatestSeeds(size), classes=listing.classes, targets=targets, numbers=numbers)
    pipeline = Pipeline(source).field("seed").shuffle(state.shuffle).seed(state.seed)
    if subset is not None:
        pipeline = pipeline.subset(subset)
    if numbers is not None:
        pipeline = pipeline.weights("weight")
    if not sampling.batched:
        return pipeline.batch(1)
    batches = sampling.batch_sampler
    return pipeline.batch(batches.batch_size, "discard" if batches.drop_last else "keep")
