"""Takes batches out of the workers' slots, onto the CPU or the GPU."""

from __future__ import annotations

import ctypes
import functools
import io
import math
import mmap
import os
import pickle
import weakref
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from stoker._dataset.delivery import Delivery, copy_stream
from stoker._dataset.feed import Counts
from stoker._dataset.protocol import Board, Placed, tensor_numbered

if TYPE_CHECKING:
    from stoker._dataset.process import Worker

# On the CPU, a tensor stays in its slot only if it is large and fills much of it. So a loop that
# keeps the labels of every batch does not keep the images too. A loop that keeps more than a few
# whole batches gets copies, since each slot takes a file descriptor.
_LEAST_LENT_BYTES = 256 << 10
_LEAST_LENT_SHARE = 0.1
_MOST_LOANS = 3

_PORTABLE = 1  # CU_MEMHOSTREGISTER_PORTABLE

# Memory that could not be unpinned. Its addresses must never be used for anything else.
_pinned_for_good: list[mmap.mmap] = []


class Slot:
    def __init__(self, memory: mmap.mmap, board: Board, number: int) -> None:
        self.memory = memory
        self.is_pinned: bool | None = None
        self._board, self._number = board, number

    def release(self) -> None:
        self._board.taken[self._number] = 0


class _Unpickler(pickle.Unpickler):
    tensors: list[Any]

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self.tensors.__getitem__ if found is tensor_numbered else found


def unpickle(rest: bytes, tensors: list[Any]) -> Any:
    unpickler = _Unpickler(io.BytesIO(rest))
    unpickler.tensors = tensors
    return unpickler.load()


def _view(memory: Any, place: Placed) -> Any:
    if (count := math.prod(place.shape)) == 0:
        return torch.empty_strided(place.shape, place.strides, dtype=place.dtype, device="cpu")
    flat = torch.frombuffer(memory, dtype=place.dtype, count=count, offset=place.offset)
    return flat.as_strided(place.shape, place.strides)


class ToHost:
    def take(self, worker: Worker, slot: Slot, places: list[Placed]) -> list[Any]:
        """Returns the tensors. The slot is released once none of them is in it."""
        memory = np.frombuffer(slot.memory, np.uint8)
        least = max(_LEAST_LENT_BYTES, _LEAST_LENT_SHARE * len(memory))
        may_lend = worker.loans < _MOST_LOANS
        views = [_view(memory, place) for place in places]
        tensors = [view if may_lend and view.nbytes >= least else view.clone() for view in views]
        worker.loans += 1
        weakref.finalize(memory, _end_loan, worker, slot, os.getpid()).atexit = False
        return tensors


def _end_loan(worker: Worker, slot: Slot, owner: int) -> None:
    if os.getpid() == owner:
        worker.loans -= 1
        slot.release()


class ToGpu:
    def __init__(self, device: torch.device, counts: Counts) -> None:
        self._device, self._counts = device, counts
        self._delivery = Delivery(device)

    def take(self, worker: Worker, slot: Slot, places: list[Placed]) -> list[Any]:
        """Returns the tensors, complete. The slot is released even if there is no room for them."""
        try:
            with self._delivery.making() as tensors:
                if slot.is_pinned is None:
                    slot.is_pinned = _pin(slot, copy_stream(self._device))
                for place in places:
                    tensors.append(_view(slot.memory, place).to(self._device, non_blocking=True))
        finally:
            slot.release()
        self._counts.copied_bytes += sum(tensor.nbytes for tensor in tensors)
        self._counts.transfer = "pinned" if slot.is_pinned else "staged"
        return tensors


@functools.cache
def _driver() -> ctypes.CDLL | None:
    """A failed call of the runtime would leave an error for PyTorch's next launch to raise."""
    return ctypes.CDLL("libcuda.so.1") if torch.version.cuda else None


def _pin(slot: Slot, stream: Any) -> bool:
    if (driver := _driver()) is None:
        return False
    stream.synchronize()  # This makes the context current on this thread.
    address = ctypes.c_void_p(np.frombuffer(slot.memory, np.uint8).ctypes.data)
    if driver.cuMemHostRegister_v2(address, ctypes.c_size_t(len(slot.memory)), _PORTABLE) != 0:
        return False
    weakref.finalize(slot, _unpin, driver, slot.memory, address, stream, os.getpid()).atexit = False
    return True


def _unpin(
    driver: ctypes.CDLL, memory: mmap.mmap, address: object, stream: Any, owner: int
) -> None:
    if os.getpid() != owner:
        return
    _pinned_for_good.append(memory)
    with torch.cuda.device(stream.device):
        stream.synchronize()
        if driver.cuMemHostUnregister(address) == 0:
            _pinned_for_good.remove(memory)
