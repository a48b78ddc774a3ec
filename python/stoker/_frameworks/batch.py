"""A pipeline's batch as PyTorch tensors."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import torch

import stoker
from stoker._batch import require_field
from stoker._training import Fields

if TYPE_CHECKING:
    from typing_extensions import Self

# The fields that padding and joining add have these after the field's name.
_ENDINGS = ("_length", "_offsets", "_size")


class Batch(Fields):
    """A batch's tensors in the pipeline's order. It unpacks, and is also indexed by name."""

    __module__ = "stoker.torch"

    _row_shapes: Mapping[str, Any]
    """On the host, for the fields that were padded or joined."""

    def to_lists(self, image: str = "image") -> tuple[list[torch.Tensor], list[dict[str, Any]]]:
        """The images and the targets that torchvision's detectors take, as views of the tensors.

        A target has each other field of its row. Padding is cut off, and padding rows are left
        out. This does not wait for the GPU.
        """
        if not hasattr(self, "_row_shapes"):
            raise stoker.Error("a library has made this batch anew; call to_lists before that")
        if any(isinstance(self[name], int) for name in self.fields):
            raise stoker.Error(
                "a batch of packed rows has entries that belong to no row, so it cannot become "
                "lists; pass it to the model whole"
            )
        added = {name + ending for name in self._row_shapes for ending in _ENDINGS}
        kept = [row for row, index in enumerate(self.index.tolist()) if index >= 0]
        rows = {name: self._rows(name, kept) for name in self.fields if name not in added}
        images = rows.pop(require_field(image, rows))
        return images, [{name: rows[name][at] for name in rows} for at in range(len(kept))]

    def _rows(self, name: str, kept: list[int]) -> list[Any]:
        whole = self[name]
        if name not in self._row_shapes or not kept:
            return [whole[row] for row in kept]
        shapes = self._row_shapes[name].tolist()
        if f"{name}_offsets" in self.fields:
            whole = whole.split([shape[0] for shape in shapes])
        return [whole[row][tuple(map(slice, shapes[row]))] for row in kept]

    def to(self, *arguments: Any, **keywords: Any) -> Self:
        """A batch with `torch.Tensor.to` of each tensor. `index` stays on the host."""
        moved = type(self)(
            value.to(*arguments, **keywords) if isinstance(value, torch.Tensor) else value
            for value in self
        )
        vars(moved).update(vars(self))
        return moved

    def __reduce__(self) -> tuple[Any, ...]:
        return Batch, (tuple(self),), vars(self)


@functools.cache
def _type_with(names: tuple[str, ...]) -> type[Batch]:
    """Libraries map over a tuple with `type(batch)(values)`, which this lets keep the names."""

    def name_fields(batch: Batch, values: Iterable[Any] = ()) -> None:
        if len(batch) == len(names):
            batch.fields = names

    return type("Batch", (Batch,), {"__init__": name_fields, "__module__": Batch.__module__})


@functools.cache
def _uneven(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if any(name + ending in names for ending in _ENDINGS)]


def batch_of(batch: stoker.Batch, *, zero_copy: bool) -> Batch:
    values = [_field(batch, name, zero_copy) for name in batch.fields]
    made = _type_with(batch.fields)._of(batch, values, torch.from_numpy(batch.index))
    uneven = filter(batch.has_tensor, _uneven(batch.fields))
    made._row_shapes = {name: batch.row_shapes(name) for name in uneven}
    return made


def _field(batch: stoker.Batch, name: str, zero_copy: bool) -> Any:
    if batch.has_number(name):
        return bool(batch.number(name)) if name == "use_cache" else batch.number(name)
    if not batch.has_tensor(name):
        return batch.bytes(name)
    tensor = torch.from_dlpack(batch._lease.capsule(name, False, False))
    return tensor if zero_copy else tensor.clone()
