"""The feed that loads each batch in the thread that asks for it."""

from __future__ import annotations

import copy
import dataclasses
from collections import deque
from collections.abc import MutableMapping
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import PackedSequence
from torch.utils import data

from stoker._code import generators, held
from stoker._dataset.delivery import Delivery
from stoker._dataset.feed import ErrorLimit, Failure
from stoker._dataset.fetch import Fetcher, Request
from stoker._dataset.interrupts import is_main_thread
from stoker._dataset.tensors import is_dense


class LocalFeed:
    least_ahead = 0

    def __init__(self, fetcher: Fetcher, device: torch.device, limit: ErrorLimit) -> None:
        self._fetcher = fetcher
        self._device = None if device.type == "cpu" else device
        self._delivery, self._limit = Delivery(device), limit
        self._ready: list[Any] = []
        self._requests: deque[Request] = deque()
        self._runs_no_code = _runs_no_code(fetcher)
        fetcher.prepare([0])

    def submit(self, request: Request) -> None:
        self._requests.append(request)

    def wait(self) -> None:
        if not self._ready:
            self._ready = [self.load(self._requests[0])]

    def take(self) -> Any:
        self._requests.popleft()
        return self._ready.pop()

    def close(self) -> None:
        self._requests.clear()

    def load(self, request: Request) -> Any:
        """Returns the batch or a `Failure`. On the main thread, it leaves every generator alone."""
        fetcher = self._fetcher
        try:
            if self._runs_no_code and request.sample_seeds is None:
                batch = fetcher.read(request.indices)
            else:
                batch = self._load_seeded(request)
        except Exception as error:
            return Failure(error)
        if self._device is not None:
            batch = delivered(batch, self._device, self._delivery)
        return self._limit.check(batch, fetcher.skipped) if fetcher.skipped else batch

    def _load_seeded(self, request: Request) -> Any:
        states = [(each, held.state_of(each)) for each in self._fetcher.generators.values()]
        try:
            if not is_main_thread():
                return self._fetcher(request)
            with generators.preserved(), generators.watching_imports():
                return self._fetcher(request)
        finally:
            for generator, state in states:
                held.restore(generator, state)


def _runs_no_code(fetcher: Fetcher) -> bool:
    """Whether a batch is made without any of the user's code, and so with no random number."""
    dataset = fetcher.dataset
    while type(dataset) is data.Subset:
        dataset = dataset.dataset
    is_container = type(dataset) in (
        list,
        tuple,
        range,
        np.ndarray,
        torch.Tensor,
        data.TensorDataset,
    )
    return is_container and fetcher.collate in (data.default_collate, data.default_convert)


def delivered(batch: Any, device: torch.device, delivery: Delivery) -> Any:
    """Returns the batch with its tensors on the GPU, complete."""
    copies: dict[int, Any] = {}
    with delivery.making() as made:
        moved = _moved(batch, device, copies)
        made += [
            each
            for original, each in copies.items()
            if isinstance(each, torch.Tensor) and id(each) != original
        ]
    return moved


def _moved(value: Any, device: torch.device, copies: dict[int, Any]) -> Any:
    """Returns the value with its tensors on the device. What holds no tensor is not copied."""
    if isinstance(value, str | bytes | int | float | type):
        return value
    if id(value) not in copies:
        copies[id(value)] = value  # This ends a cycle.
        copies[id(value)] = _move_parts(value, device, copies)
    return copies[id(value)]


def _move_parts(value: Any, device: torch.device, copies: dict[int, Any]) -> Any:
    if isinstance(value, torch.Tensor):
        return value.to(device, non_blocking=True) if is_dense(value) else value
    if isinstance(value, PackedSequence):  # PyTorch requires its `batch_sizes` on the CPU.
        names = ("data", "sorted_indices", "unsorted_indices")
        return value._replace(
            **{each: _moved(getattr(value, each), device, copies) for each in names}
        )
    if isinstance(value, list | tuple):
        parts: dict[Any, Any] = dict(enumerate(value))
    elif isinstance(value, dict):
        parts = value
    elif dataclasses.is_dataclass(value):
        parts = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    else:
        parts = {} if callable(value) else getattr(value, "__dict__", {})
    moved = {key: _moved(part, device, copies) for key, part in parts.items()}
    changed = {key: part for key, part in moved.items() if part is not parts[key]}
    if not changed:
        return value
    if isinstance(value, tuple):
        return getattr(value, "_make", type(value))(moved.values())
    made = copy.copy(value)
    for key, part in changed.items():
        if isinstance(made, list) or (isinstance(made, MutableMapping) and parts is value):
            made[key] = part
        else:
            object.__setattr__(made, str(key), part)
    return made
