"""Turns a batch's indices into the batch, in a worker or in the loader's own process."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils import data

from stoker._code import generators, held
from stoker._code.faults import explain
from stoker._code.public import IoFault
from stoker._dataset.interrupts import is_main_thread
from stoker._dataset.tensors import TensorColumns

_MOST_REPLACEMENTS = 100
_LONGEST_PAUSE = 5
_IGNORED_LABEL = -100


class Request(NamedTuple):
    """All that a batch depends on, besides the dataset."""

    indices: Any
    """What the batch sampler gave, or with `batch_size=None`, the sampler."""

    seed: int
    """For the global generators."""

    held_key: int = 0
    """For the generators that the dataset holds, whose seeds also depend on their own."""

    sample_seeds: list[int | None] | None = None
    """For an epoch that was begun as a pipeline. None in the list stands for a padding row."""


@dataclass
class Fetcher:
    dataset: Any
    collate: Callable[[Any], object]
    batched: bool
    on_error: str

    spares: Sequence[Any] | None
    """The indices that may replace a bad sample. None means those of its own batch."""

    origins: dict[str, int]
    """A digest of each held generator's state in the loader's process, by its path."""

    timeout: float

    skipped: list[str] = field(default_factory=list)
    """A message for each bad sample of the last batch."""

    def prepare(self, progress: list[int] | memoryview) -> None:
        """Call this in the process that fetches. It writes the current row to `progress[0]`."""
        self._progress = progress
        self.generators = held.find((self.dataset, self.collate))
        self.columns = TensorColumns.of(self.dataset, self.collate) if self.batched else None

    def __call__(self, request: Request) -> Any:
        """Leaves the random generators in any state."""
        give_up, pause = time.monotonic() + self.timeout, 0.01
        while True:
            try:
                return self._fetch(request)
            except IoFault:
                if time.monotonic() + pause >= give_up:
                    raise
            time.sleep(pause)
            self._progress[0] = -int(pause * 1000)  # Waiting for storage is not a hang.
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _fetch(self, request: Request) -> Any:
        self.skipped = []
        _seed_globals(request.seed)
        for path, generator in self.generators.items():
            origin = self.origins.get(path, request.seed)
            held.seed(generator, held.mix(path, origin, request.held_key))
        if request.sample_seeds is not None or self.on_error != "raise":
            return self._fetch_one_by_one(request)
        return self.read(request.indices)

    def read(self, indices: Any) -> Any:
        """Does what PyTorch does, and seeds nothing."""
        dataset, progress = self.dataset, self._progress
        if not self.batched:
            return self.collate(dataset[indices])
        if self.columns and (batch := self.columns.gather(indices)) is not None:
            return batch
        if getattr(dataset, "__getitems__", None):
            return self.collate(dataset.__getitems__(indices))
        return self.collate([dataset[index] for progress[0], index in enumerate(indices)])

    def _fetch_one_by_one(self, request: Request) -> Any:
        indices = list(request.indices) if self.batched else [request.indices]
        samples: dict[int, Any] = {}
        for row, index in enumerate(indices):
            self._progress[0] = row
            if request.sample_seeds is not None:
                if (seed := request.sample_seeds[row]) is None:
                    continue
                _seed_globals(seed)
            with contextlib.suppress(_BadSampleError):
                samples[row] = self._read(index)
            if row not in samples and self.on_error == "replace":
                samples[row] = self._stand_in(indices, held.mix(request.seed, row))
        rows = list(samples.values()) or [self._stand_in(indices, request.seed)]
        if self.collate is data.default_collate:
            padding = _padding_like(rows[0]) if len(samples) < len(indices) else None
            rows = [samples.get(row, padding) for row in range(len(indices))]
        if request.sample_seeds is not None:
            _seed_globals(request.seed)
        return self.collate(rows if self.batched else rows[0])

    def _read(self, index: object) -> Any:
        try:
            if self.batched and not hasattr(self.dataset, "__getitem__"):
                return self.dataset.__getitems__([index])[0]
            return self.dataset[index]
        except Exception as error:
            kind, message = explain(error)
            if kind != "BadData" or self.on_error == "raise":
                raise
            self.skipped.append(f"sample {index}: {message}")
            raise _BadSampleError from error

    def _stand_in(self, indices: Sequence[Any], key: int) -> Any:
        """Returns a good sample, from among those that the sampler is known to give."""
        spares = indices if self.spares is None else self.spares
        known = len(self.skipped)
        for attempt in range(_MOST_REPLACEMENTS):
            try:
                return self._read(spares[held.mix(key, attempt) % len(spares)])
            except _BadSampleError as bad:
                last: Any = bad.__cause__
            finally:
                del self.skipped[known:]
        raise last


def _seed_globals(seed: int) -> None:
    if is_main_thread():  # Otherwise the main thread may be drawing from them.
        generators.seed_all(seed)


class _BadSampleError(Exception):
    """`on_error` applies to the exception that caused this one."""


def _padding_like(value: Any) -> Any:
    """Returns zeros of the same structure, but -100 for a single number such as a label."""
    if isinstance(value, str | bytes):
        return value[:0]
    if isinstance(value, Mapping):
        return {key: _padding_like(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        numbers = isinstance(value, list) and all(type(item) in (int, float) for item in value)
        items = [type(item)() if numbers else _padding_like(item) for item in value]
        return getattr(value, "_make", type(value))(items)
    tensor = torch.as_tensor(np.asarray(value) if isinstance(value, float) else value)
    fill = 0
    if tensor.ndim == 0 and tensor.dtype != torch.bool:
        fill = _IGNORED_LABEL if tensor.dtype.is_signed else torch.iinfo(tensor.dtype).max
    filled = torch.full_like(tensor, fill)
    if isinstance(value, torch.Tensor):
        return filled
    return filled.numpy() if isinstance(value, np.ndarray) else type(value)(filled.item())
