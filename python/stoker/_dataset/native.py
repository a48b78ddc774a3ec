"""The feed that does a known dataset's work in Stoker's own ops."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Callable
from typing import Any

import torch

from stoker._batch import Batch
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
        self._device = torch.device(self.loader.device)

        self.serving: object = None
        """Names the feed whose requests it has."""

    def turn_to(self, name: object, rows: int) -> Epoch:
        """Drops all requests, and makes room for batches of so many rows."""
        self.serving = None
        if rows > self.rows:
            self.loader.close()
            self.rows = max(rows, self.rows + self.rows // 2)
            pipeline = self.native.pipeline.batch(self.rows)
            self.loader = Loader(pipeline, on_request=True, **self.options)
        batches = self.loader.epoch(0, self._stream())
        self.serving = name
        return batches

    def convert(self, batch: Batch, request: Request) -> Any:
        def field(name: str) -> Any:
            tensor = torch.from_dlpack(batch._lease.capsule(name, False, False))
            return tensor if self._zero_copy else tensor.clone()

        # The copies are queued on this stream, so the loader must wait for it before reusing the
        # memory.
        batch.record_stream(self._stream())
        batch.step = request.seed  # It seeds the rows that the dataset loads itself.
        try:
            return self.native.rebuild(field, batch)
        except Exception as error:
            return Failure(error)

    def _stream(self) -> int | None:
        if self._device.type == "cpu":
            return None
        return int(torch.cuda.current_stream(self._device).cuda_stream)


class NativeFeed:
    def __init__(
        self, loader: NativeLoader, in_python: Callable[[Request], Any], least_ahead: int
    ) -> None:
        """`in_python` loads what the pipeline cannot, which gives PyTorch's batch or exception."""
        self.least_ahead = least_ahead
        self._loader, self._in_python = loader, in_python
        self._name = object()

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

    def take(self) -> Any:
        request, rows = self._requests[0]
        if not self._is_served:
            self._request_all()
        try:
            batch = (
                None
                if rows is None
                else self._batches._next(lambda each: self._loader.convert(each, request))
            )
        except SampleError:
            batch = None
        if batch is None:
            self._requests[0] = request, None
            batch = self._in_python(request)
        self._requests.popleft()
        return batch

    def close(self) -> None:
        """What was loaded ahead is dropped when the loader turns to the next feed."""
        self._requests.clear()

    @property
    def _is_served(self) -> bool:
        return self._loader.serving is self._name

    def _request_all(self) -> None:
        wanted = [(rows, request.seed) for request, rows in self._requests if rows is not None]
        most = max((len(rows) for rows, _ in wanted), default=1)
        self._batches = self._loader.turn_to(self._name, most)
        for rows, key in wanted:
            self._loader.loader.request(rows, key)
