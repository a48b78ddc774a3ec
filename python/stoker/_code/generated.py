"""A source of generators that run in the workers."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import NoReturn

from stoker._code.public import column_names
from stoker._errors import NoLengthError

__all__ = ["Generated"]

_MOST_LANES = 4096


@dataclass(frozen=True, eq=False)
class Generated:
    """A stream of what `function(lane, epoch)` yields. See docs/reference/streams.md."""

    function: Callable[[int, int], Iterable[object]]

    lanes: int = 1
    """How many generators there are. They are dealt to ranks and workers, and read in turn."""

    _: KW_ONLY

    columns: Sequence[str] | None = None
    """Names for the items of a tuple, or for a lone value. By default those of the fields."""

    classes: Sequence[str] = ()
    """The names of the classes, by label."""

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(
                "Generated: expected a function of a lane and an epoch, found "
                f"{self.function!r:.80}; to load from an iterable itself, write Pipeline(iterable)"
            )
        lanes = operator.index(self.lanes)
        if not 1 <= lanes <= _MOST_LANES:
            raise ValueError(f"lanes: expected 1 to {_MOST_LANES}, found {lanes}")
        object.__setattr__(self, "lanes", lanes)
        object.__setattr__(self, "classes", tuple(map(str, self.classes)))
        object.__setattr__(self, "columns", column_names(self.columns))

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> NoReturn:
        raise NoLengthError("a stream has no length, since its end is found only by reading it")

    def __repr__(self) -> str:
        name = getattr(self.function, "__name__", type(self.function).__name__)
        return f"Generated({name}, lanes={self.lanes})"
