"""A pipeline's batch as PyTorch tensors."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import torch

import stoker
from stoker._training import Fields

if TYPE_CHECKING:
    from typing_extensions import Self


class Batch(Fields):
    """A batch's tensors in the pipeline's order. It unpacks, and is also indexed by name."""

    __module__ = "stoker.torch"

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


def batch_of(batch: stoker.Batch, *, zero_copy: bool) -> Batch:
    values = [_field(batch, name, zero_copy) for name in batch.fields]
    return _type_with(batch.fields)._of(batch, values, torch.from_numpy(batch.index))


def _field(batch: stoker.Batch, name: str, zero_copy: bool) -> Any:
    if batch.has_number(name):
        return bool(batch.number(name)) if name == "use_cache" else batch.number(name)
    if not batch.has_tensor(name):
        return batch.bytes(name)
    tensor = torch.from_dlpack(batch._lease.capsule(name, False, False))
    return tensor if zero_copy else tensor.clone()
