"""An iterable as a source."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from stoker._code.public import column_names

__all__ = ["Drawn"]


def is_only_iterable(thing: object) -> bool:
    """Whether it can be iterated, and is not a dataset whose samples are read by index."""
    kind = type(thing)
    if any(base.__name__ == "IterableDataset" for base in kind.__mro__):
        return True
    is_indexed = hasattr(kind, "__getitem__") and hasattr(kind, "__len__")
    return isinstance(thing, Iterable) and not is_indexed


@dataclass(frozen=True, eq=False)
class Drawn:
    """A stream that a thread of this process reads. See docs/reference/drawn-streams.md."""

    iterable: Iterable[Any]

    columns: Sequence[str] | None = None
    """Names for the values of a tuple, or for a lone value. By default those of the fields."""

    _: KW_ONLY

    ranks: Literal["own", "same"] = "own"
    """Whether each rank has items of its own, or all draw the same items and share them out."""

    classes: Sequence[str] | None = None
    """The names of the classes, by label."""

    restarts: bool = False
    """Promises that each loop over the iterable starts afresh, even if its first item differs."""

    def __post_init__(self) -> None:
        if not isinstance(self.iterable, Iterable) or isinstance(self.iterable, str | bytes):
            raise TypeError(f"Drawn: expected an iterable, found {self.iterable!r:.80}")
        if self.ranks not in ("own", "same"):
            raise TypeError(f'ranks: expected "own" or "same", found {self.ranks!r:.80}')
        object.__setattr__(self, "columns", column_names(self.columns))

    def __repr__(self) -> str:
        return f"Drawn(<{type(self.iterable).__name__}>)"
