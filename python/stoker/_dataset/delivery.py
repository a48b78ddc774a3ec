"""Makes a batch's tensors on the GPU, so that any stream can use them without waiting.

Code that was written for PyTorch's loader expects a batch on the CPU. So a prefetcher uses the
batch on a stream of its own, and tells that stream to wait for nothing.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import torch


@functools.cache
def copy_stream(device: torch.device) -> Any:
    """All loops share it, since PyTorch's allocator keeps memory apart for each stream.

    The host waits for it, so its kernels go before those of the training step.
    """
    return torch.cuda.Stream(device, priority=-1)


class Delivery:
    def __init__(self, device: torch.device) -> None:
        self._device = device

        # The allocator reuses a tensor's memory after what the loop's stream had queued when it
        # was freed. A prefetcher may drop it at once, but by the time that it asks for the next
        # batch, it has made the loop's stream wait for its own.
        self._latest: list[Any] = []

    @contextlib.contextmanager
    def making(self, lent: Sequence[Any] = ()) -> Iterator[list[Any]]:
        """Runs the block on the copy stream, and waits for that alone, even if the block raises.

        The block adds the tensors that it makes to the list. `lent` has those of the batch whose
        memory is not from PyTorch's allocator.
        """
        self._latest = []
        if self._device.type == "cpu":
            yield []
            return
        stream, current = copy_stream(self._device), torch.cuda.current_stream(self._device)
        made: list[Any] = []
        try:
            with torch.cuda.stream(stream):
                yield made
        finally:
            stream.synchronize()
        for tensor in made:
            tensor.record_stream(current)
        self._latest = [*made, *lent]
