"""Puts a worker's batches into its slots."""

from __future__ import annotations

import gc
import io
import mmap
import os
import pickle
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import PackedSequence
from torch.utils.data._utils import collate

from stoker._code import pickles
from stoker._dataset.protocol import Board, Contents, Placed, tensor_numbered
from stoker._dataset.tensors import is_dense

_ALIGNMENT = 256
_LEAST_SLOT_BYTES = 64 << 10


def _aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


def _as_subclass(tensor: Any, kind: type, attributes: dict[str, Any]) -> Any:
    made = tensor.as_subclass(kind)
    vars(made).update(attributes)
    return made


def _packed_sequence(kind: Any, data: Any, sizes: list[int], *indices: Any) -> Any:
    return kind._make((data, torch.tensor(sizes, dtype=torch.int64, device="cpu"), *indices))


class _BatchPickler(pickles.ReplyPickler):
    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream, protocol=5)
        self.tensors: list[Any] = []

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, PackedSequence):  # PyTorch requires its `batch_sizes` on the CPU.
            return _packed_sequence, (type(thing), thing[0], thing[1].tolist(), *thing[2:])
        if not isinstance(thing, torch.Tensor) or not is_dense(thing):
            return super().reducer_override(thing)
        if type(thing) is not torch.Tensor or vars(thing):
            return _as_subclass, (thing.as_subclass(torch.Tensor), type(thing), vars(thing))
        self.tensors.append(thing)
        return tensor_numbered, (len(self.tensors) - 1,)


class Packer:
    """Fills one slot at a time: `begin`, any number of `stack`, `pack`, and then `end`.

    Slots are used again and again, so their pages are mapped and pinned only once.
    """

    slot = 0

    new_file: int | None = None
    """The descriptor of the slot, if the loader has not seen it yet."""

    def __init__(self, board: Board) -> None:
        self._taken = board.taken
        self._slots: dict[int, mmap.mmap] = {}
        self._memory: Any = None
        self._used = 0
        self._recent_size = 0

    def begin(self) -> None:
        self.slot = next(number for number, taken in enumerate(self._taken) if not taken)
        self._used = 0
        if self.slot in self._slots:
            self._memory = np.frombuffer(self._slots[self.slot], np.uint8)
        else:
            self._renew(self._recent_size)

    def stack(self, rows: Sequence[Any], **keywords: Any) -> Any:
        """Stands in for PyTorch's way to collate tensors, and stacks them right in the slot."""
        first = rows[0]
        if first.is_nested or first.layout != torch.strided:
            return collate.collate_tensor_fn(rows, **keywords)  # It raises.
        size = first.nbytes * len(rows)
        fits = self._memory is not None and self._used + size <= len(self._memory)
        if size < _LEAST_SLOT_BYTES or not fits or not all(_is_like(row, first) for row in rows):
            return torch.stack(rows)
        out = self._view(self._used, first.dtype, first.numel() * len(rows))
        self._used += _aligned(size)
        return torch.stack(rows, out=out.view(len(rows), *first.shape))

    def pack(
        self, batch: object, skipped: list[str], note: object, traceback: str = ""
    ) -> tuple[int, int]:
        """Returns where in the slot the pickled `Contents` begin and end."""
        stream = io.BytesIO()
        pickler = _BatchPickler(stream)
        pickler.dump(batch)
        tensors = pickler.tensors
        while True:
            places, copies, begin = self._lay_out(tensors)
            contents = pickle.dumps(
                Contents(places, stream.getvalue(), skipped, traceback, note), 5
            )
            end = begin + len(contents)
            if end <= len(self._memory):
                break
            self._renew(end)
        for tensor, place in copies:
            view = self._view(place.offset, place.dtype, tensor.numel())
            view.as_strided(place.shape, place.strides).copy_(tensor)
        self._slots[self.slot][begin:end] = contents
        self._recent_size = end
        self._taken[self.slot] = 1
        return begin, end

    def end(self) -> None:
        """Call this once the batch has been dropped."""
        memory, self._memory = weakref.ref(self._memory), None
        if memory() is not None:
            gc.collect(1)
        if memory() is not None:  # The user's code has kept a tensor, which must not change.
            del self._slots[self.slot]
        self._close_new_file()

    def _lay_out(self, tensors: list[Any]) -> tuple[list[Placed], list[tuple[Any, Placed]], int]:
        start, end = self._memory.ctypes.data, self._used
        places, copies = [], []
        for tensor in tensors:
            offset = tensor.data_ptr() - start
            contiguous = tensor.is_contiguous()
            dense = tensor if contiguous else torch.empty_like(tensor, device="meta")
            is_lazy = tensor.is_conj() or tensor.is_neg()
            stays = contiguous and not is_lazy and 0 <= offset < self._used
            place = Placed(offset if stays else end, tensor.dtype, (*tensor.shape,), dense.stride())
            places.append(place)
            if not stays and tensor.numel():
                copies.append((tensor, place))
                end += _aligned(tensor.nbytes)
        return places, copies, end

    def _view(self, offset: int, dtype: Any, count: int) -> Any:
        return torch.frombuffer(self._memory, dtype=dtype, count=count, offset=offset)

    def _renew(self, size: int) -> None:
        """Gives the slot a new file, with room for batches that are somewhat larger."""
        self._close_new_file()
        size = -(-max(size + size // 8, _LEAST_SLOT_BYTES) // mmap.PAGESIZE) * mmap.PAGESIZE
        with pickles.file_in_memory("stoker-slot") as file:
            file.truncate(size)
            self._slots[self.slot] = mmap.mmap(file.fileno(), size)
            self.new_file = os.dup(file.fileno())
        self._memory, self._used = np.frombuffer(self._slots[self.slot], np.uint8), 0

    def _close_new_file(self) -> None:
        if self.new_file is not None:
            os.close(self.new_file)
            self.new_file = None


def _is_like(row: Any, first: Any) -> bool:
    return type(row) is torch.Tensor and row.dtype == first.dtype and not row.requires_grad
