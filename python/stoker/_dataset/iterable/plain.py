"""Lets a generator, or any other iterable, stand where PyTorch wants an IterableDataset."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from torch.utils import data


class Plain(data.IterableDataset[Any]):  # type: ignore[misc]
    """It knows nothing of `get_worker_info`, so it must never be copied to workers."""

    def __init__(self, iterable: Any) -> None:
        self.iterable = iterable

    def __iter__(self) -> Iterator[Any]:
        items: Iterator[Any] = iter(self.iterable)
        return items


class _SizedPlain(Plain):
    def __len__(self) -> int:
        return len(self.iterable)


def as_iterable_dataset(thing: object) -> Any:
    """Returns None for what is read by index, or cannot be read at all."""
    kind = type(thing)
    if isinstance(thing, data.IterableDataset):
        return thing
    is_indexed = hasattr(kind, "__getitem__") or hasattr(kind, "__getitems__")
    if is_indexed or not isinstance(thing, Iterable):
        return None
    return _SizedPlain(thing) if hasattr(kind, "__len__") else Plain(thing)
