"""A Python dataset as a source, a Python function as an op, and what they may raise."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Protocol

from stoker._code.values import DTYPES
from stoker._described import Source

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

__all__ = ["BadData", "Dataset", "Function", "IoFault"]


class BadData(Exception):  # noqa: N818
    """The sample is bad, and would be on any try. `on_error` decides what follows."""


class IoFault(Exception):  # noqa: N818
    """Storage failed, perhaps briefly. The read is retried until `timeout`, and then raised."""


class MapStyle(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> object: ...


def is_dataset(thing: object) -> bool:
    """Whether it looks like a dataset, even one that `Dataset` would refuse."""
    if isinstance(thing, str | bytes | type | Source) or hasattr(thing, "__fspath__"):
        return False
    return hasattr(thing, "__getitem__") or isinstance(thing, Iterable)


def column_names(given: Sequence[str] | None) -> tuple[str, ...] | None:
    if given is None:
        return None
    names = (given,) if isinstance(given, str) else tuple(given)
    if not all(isinstance(name, str) and name for name in names):
        raise TypeError(f"columns: expected names, found {given!r}")
    return names


@dataclass(frozen=True, eq=False)
class Dataset:
    """A source whose samples are `dataset[index]`. See docs/reference/python-code.md."""

    dataset: MapStyle

    columns: Sequence[str] | None = None
    """Names for the items of a tuple, or for a lone value. By default those of the fields."""

    _: KW_ONLY

    classes: Sequence[str] | None = None
    """The names of the classes, by label. By default the dataset's attribute."""

    targets: ArrayLike | None = None
    """Each sample's class, for balanced weights. By default the dataset's attribute."""

    lengths: Mapping[str, ArrayLike] | None = None
    """By column, the length of each sample's first axis. `batch_tokens` needs it."""

    numbers: Mapping[str, ArrayLike] | None = None
    """More columns, of one number a sample, that `weights` or `TokenBudget.lengths` can name."""

    def __post_init__(self) -> None:
        kind = type(self.dataset)
        streams = any(base.__name__ == "IterableDataset" for base in kind.__mro__)
        if streams or not (hasattr(kind, "__getitem__") and hasattr(kind, "__len__")):
            raise TypeError(
                f"a {kind.__name__} is not a map-style dataset, with __len__ and __getitem__; "
                "give an iterable to Pipeline as it is, or as Drawn(iterable, columns=(...))"
            )
        object.__setattr__(self, "columns", column_names(self.columns))

    def __repr__(self) -> str:
        return f"Dataset(<{type(self.dataset).__name__}>)"


@dataclass(frozen=True)
class Function:
    """An op that calls `function` on each sample's value. See docs/reference/python-code.md."""

    function: Callable[[Any], object]

    _: KW_ONLY

    takes: type[str] | type[bytes] | None = None
    """Whether it gets text or bytes. By default what a Python dataset returned, or else `str`."""

    returns: type[str] | type[bytes] | str | None = None
    """Text or bytes, or the name of a dtype. By default bytes before a decoder, or else numbers."""

    shape: Sequence[int | None] | None = None
    """With a dtype, the result's extents; None for one that varies."""

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(f"Function: expected something to call, found {self.function!r:.80}")
        if self.takes not in (None, str, bytes):
            raise TypeError(f"takes: expected str or bytes, found {self.takes!r}")
        if self.returns not in (None, str, bytes, *DTYPES):
            raise TypeError(
                f"returns: expected str, bytes or one of {', '.join(map(repr, DTYPES))}; "
                f"found {self.returns!r}"
            )
        if self.shape is None:
            return
        if self.returns not in DTYPES:
            raise TypeError('shape: it needs a dtype too, as in returns="int64"')
        extents = tuple(None if each is None else operator.index(each) for each in self.shape)
        object.__setattr__(self, "shape", extents)


@dataclass(frozen=True)
class Joined:
    first: Callable[[Any], object]
    second: Callable[[Any], object]

    def __call__(self, value: object) -> object:
        return self.second(self.first(value))


def with_functions(ops: Iterable[object]) -> list[object]:
    """Wraps bare callables in `Function`, and joins adjacent functions into one.

    Joined functions can pass any Python object from one to the next.
    """
    joined: list[object] = []
    for given in ops:
        op = Function(given) if callable(given) and not _is_op_class(given) else given
        if isinstance(op, Function) and joined and isinstance(last := joined[-1], Function):
            both = Joined(last.function, op.function)
            joined[-1] = Function(both, takes=last.takes, returns=op.returns, shape=op.shape)
        else:
            joined.append(op)
    return joined


def _is_op_class(thing: object) -> bool:
    return isinstance(thing, type) and thing.__module__.partition(".")[0] == "stoker"
