"""The feed that does a known dataset's work in Stoker's own ops."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Callable
from typing import Any

import torch

from stoker._batch import Batch
from stoker._dataset.delivery import Delivery, copy_stream
from stoker._dataset.feed import Failure
from stoker._dataset.fetch import Request
from stoker._dataset.sampling import numbers_in
from stoker._errors import SampleError
from stoker._loader import Epoch, Loader
from stoker._native import Native


class NativeLoader:
    """A loader of the dataset's pipeline. It serves one feed at a time, and outlives them."""

    def __init__(self, native: Native, rows: int, options: dict[str, Any], zero_copy: bool) -> None:
        self.native, self.options, self._zero_copy = native, options, zero_copy
        self.rows = rows
        self.loader = Loader(native.pipeline.batch(rows), on_request=True, **options)
        self.device = torch.device(self.loader.device)

        self.serving: object = None
        """Names the feed whose requests it has."""

    def restart(self, rows: int) -> Epoch:
        """Drops all requests, and makes room for batches of so many rows."""
        self.serving = None
        if rows > self.rows:
            self.loader.close()
            rows = max(rows, self.rows + self.rows // 2)
            self.loader = Loader(self.native.pipeline.batch(rows), on_request=True, **self.options)
            self.rows = rows
        return self.loader.epoch(0, None if self.device.type == "cpu" else copy_stream(self.device))

    def convert(self, batch: Batch, request: Request, delivery: Delivery) -> Any:
        lent: list[Any] = []

        def field(name: str) -> Any:
            tensor = torch.from_dlpack(batch._lease.capsule(name, False, False))
            if not self._zero_copy:
                return tensor.clone()
            lent.append(tensor)
            return tensor

        if self.device.type != "cpu":
            batch.record_stream(copy_stream(self.device))
            if self._zero_copy:  # The loader must wait for the loop before it reuses the memory.
                batch.record_stream(torch.cuda.current_stream(self.device))
        batch.step = request.seed  # It seeds the rows that the dataset loads itself.
        try:
            with delivery.making(lent) as made:
                tensors = self.native.rebuild(field, batch)
                made += [each for each in tensors if not any(each is other for other in lent)]
        except Exception as error:
            return Failure(error)
        return tensors


class NativeFeed:
    def __init__(
        self, loader: NativeLoader, in_python: Callable[[Request], Any], least_ahead: int
    ) -> None:
        """`in_python` loads what the pipeline cannot, which gives PyTorch's batch or exception."""
        self.least_ahead = least_ahead
        self._loader, self._in_python = loader, in_python
        self._name = object()
        self._delivery = Delivery(loader.device)
        self._ready: Any = None

        self._requests: deque[tuple[Request, Any]] = deque()
        """Each with its samples of the pipeline's source, or None."""

    def submit(self, request: Request) -> None:
        rows, numbers = None, numbers_in(request.indices)
        if numbers and not isinstance(request.indices, int):
            with contextlib.suppress(IndexError):
                rows = self._loader.native.rows(numbers)
        self._requests.append((request, rows))
        if rows is not None and self._is_served and len(rows) <= self._loader.rows:
            self._loader.loader.request(rows, request.seed)
        else:
            self._request_all()

    def wait(self) -> None:
        if self._ready is not None:
            return
        request, rows = self._requests[0]
        if not self._is_served:
            self._request_all()
        if rows is not None:
            with contextlib.suppress(SampleError):
                self._ready = self._batches._next(
                    lambda batch: self._loader.convert(batch, request, self._delivery)
                )
        if self._ready is None:
            self._requests[0] = request, None
            self._ready = self._in_python(request)

    def take(self) -> Any:
        batch, self._ready = self._ready, None
        self._requests.popleft()
        return batch

    def close(self) -> None:
        """What was loaded ahead is dropped when the loader turns to the next feed."""
        self._requests.clear()

    @property
    def _is_served(self) -> bool:
        return self._loader.serving is self._name

    def _request_all(self) -> None:
        waiting = list(self._requests)[self._ready is not None :]
        wanted = [(rows, request.seed) for request, rows in waiting if rows is not None]
        self._batches = self._loader.restart(max((len(rows) for rows, _ in wanted), default=1))
        for rows, key in wanted:
            self._loader.loader.request(rows, key)
        self._loader.serving = self._name  # Last, so that it starts over if it is interrupted.
