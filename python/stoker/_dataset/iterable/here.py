"""Reads the one lane of a loader without workers: in the loop's thread, or ahead on another."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import torch

from stoker._dataset.delivery import Delivery
from stoker._dataset.feed import Failure
from stoker._dataset.iterable.feed import Turn
from stoker._dataset.iterable.read_ahead import ReadAhead
from stoker._dataset.iterable.reader import Reader
from stoker._dataset.local import delivered
from stoker._errors import Interrupted, WorkerError

_POLL_SECONDS = 0.05


class _Here:
    def __init__(self, device: torch.device) -> None:
        self._device = None if device.type == "cpu" else device
        self._delivery = Delivery(device)

    def _deliver(self, batch: Any) -> Any:
        if self._device is None or type(batch) is Failure:
            return batch
        try:
            return delivered(batch, self._device, self._delivery)
        except Exception as error:
            return Failure(error)


class InPlace(_Here):
    def __init__(self, reader: Reader, device: torch.device) -> None:
        super().__init__(device)
        self._reader = reader
        self._turn: Turn | None = None

    def wait(self) -> None:
        if self._turn is None:
            reader = self._reader
            batch = reader.read()
            self._turn = Turn(0, reader.position, batch)

    def take(self) -> Turn:
        turn, self._turn = self._turn, None
        assert turn is not None
        return turn if self._device is None else Turn(0, turn.position, self._deliver(turn.batch))

    def close(self) -> None:
        self._turn = None


class OnThread(_Here):
    def __init__(
        self,
        ahead: ReadAhead,
        device: torch.device,
        timeout: float,
        interrupt: Callable[[], object] | None,
    ) -> None:
        """A `timeout` of 0 means none. A thread cannot be replaced, so it is only waited for."""
        super().__init__(device)
        self._ahead, self._timeout, self._interrupt = ahead, timeout, interrupt
        ahead.start()

    def wait(self) -> None:
        began = time.monotonic()
        while not self._ahead.wait(_POLL_SECONDS):
            if self._interrupt is not None and self._interrupt():
                raise Interrupted("interrupted")
            if 0 < self._timeout < time.monotonic() - began:
                raise WorkerError(f"DataLoader timed out after {self._timeout:g} seconds")

    def take(self) -> Turn:
        turn = self._ahead.take()
        return turn if self._device is None else Turn(0, turn.position, self._deliver(turn.batch))

    def close(self) -> None:
        self._ahead.pause()
