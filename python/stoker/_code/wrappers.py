"""Sources around sources, which run a Python function on each whole sample."""

from __future__ import annotations

import array
import functools
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, SupportsIndex

from stoker._code.generated import Generated
from stoker._code.public import Dataset, is_dataset
from stoker._code.values import UnfitError
from stoker._described import Source
from stoker._drawn.public import Drawn, is_only_iterable
from stoker._errors import NoLengthError
from stoker._log import log
from stoker._stored import position_of

__all__ = ["Filter", "Map"]

_SOURCES = Source | Dataset | Drawn | Generated

# In seconds.
_FIRST_REPORT = 1.0
BETWEEN_REPORTS = 5.0


def _names(what: str, given: Iterable[str] | None) -> tuple[str, ...]:
    names = (given,) if isinstance(given, str) else tuple(() if given is None else given)
    if not all(isinstance(name, str) and name for name in names):
        raise TypeError(f"{what}: expected names, found {given!r:.80}")
    return names


def with_names(sample: Any, names: Sequence[str] | None) -> Any:
    """The sample as a dict, if its source has names for the values of a tuple or for a lone one."""
    if names is None or isinstance(sample, Mapping):
        return sample
    if len(names) == 1 and not (isinstance(sample, tuple) and len(sample) == 1):
        return {names[0]: sample}
    if not isinstance(sample, tuple | list) or len(sample) != len(names):
        raise UnfitError(f"the sample does not have one value for each of {list(names)}")
    return dict(zip(names, sample, strict=True))


def with_columns(sample: Any, columns: Sequence[str]) -> Any:
    """The sample with only these columns, or as it is if none is named."""
    if not columns:
        return sample
    if not isinstance(sample, Mapping):
        raise UnfitError(
            f"`columns` picks from a dict, and the sample is a {type(sample).__name__}; name its "
            "values, as in Dataset(dataset, columns=(...))"
        )
    return {name: sample[name] for name in columns if name in sample}


def sample_of(source: Any, index: int, columns: Sequence[str] = ()) -> Any:
    """A sample as a function gets it. A built-in source reads only the `columns`."""
    if isinstance(source, Source):
        return source._stored.read(index, columns)
    if isinstance(source, Filter):
        return sample_of(source.source, source._members[index], columns)
    if not isinstance(source, Dataset):
        return with_columns(source[index], columns)
    return with_columns(with_names(source.dataset[index], source.columns), columns)


@dataclass(frozen=True)
class Step:
    function: Callable[[Any], object]
    columns: Sequence[str]
    is_filter: bool

    @classmethod
    def of(cls, wrapper: Wrapper) -> Step:
        return cls(wrapper.function, wrapper.columns or (), isinstance(wrapper, Filter))

    def __call__(self, sample: object) -> object:
        result = self.function(with_columns(sample, self.columns))
        if result is None and not self.is_filter:
            raise UnfitError(
                "the function of a Map returned None; return the sample, or drop it with Filter"
            )
        return result


@dataclass(frozen=True, eq=False, repr=False)
class Wrapper:
    source: Any
    """A built-in source, a dataset, a stream, or another `Map` or `Filter`."""

    function: Callable[[Any], object]

    columns: Sequence[str] | None = None
    """The columns to read for the function. By default all of them."""

    def __post_init__(self) -> None:
        kind = type(self).__name__
        if not callable(self.function):
            raise TypeError(
                f"{kind}(source, function): expected something to call, found {self.function!r:.80}"
            )
        if not isinstance(self.source, _SOURCES) and not is_dataset(self.source):
            raise TypeError(
                f'{kind}(source, function): expected a source such as ImageFolder("train"), found '
                f"{self.source!r:.80}"
            )
        object.__setattr__(self, "columns", _names("columns", self.columns))

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        inner = self.source
        shown = inner if isinstance(inner, _SOURCES | Wrapper) else type(inner).__name__
        name = getattr(self.function, "__name__", type(self.function).__name__)
        return f"{type(self).__name__}({shown}, {name})"

    def _inner_size(self) -> int:
        if isinstance(self.source, Drawn) or is_only_iterable(self.source):
            raise NoLengthError("a stream has no length, and its items have no indices")
        return len(self.source.dataset if isinstance(self.source, Dataset) else self.source)

    def _call(self, index: int) -> object:
        return self.function(sample_of(self.source, index, self.columns or ()))


@dataclass(frozen=True, eq=False, repr=False)
class Map(Wrapper):
    """The samples that `function` makes of a source's. See docs/reference/map-and-filter.md."""

    _: KW_ONLY

    changes: Sequence[str] | None = None
    """Columns whose numbers or lengths the function changes, though perhaps in few samples."""

    classes: Sequence[str] | None = None
    """The names of the classes, if the function numbers them anew."""

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "changes", _names("changes", self.changes))
        object.__setattr__(self, "classes", _names("classes", self.classes))

    def __len__(self) -> int:
        return self._inner_size()

    def __getitem__(self, index: SupportsIndex) -> Any:
        """Calls the function in this process, with its random generators as they are."""
        return self._call(position_of(index, len(self)))


@dataclass(frozen=True, eq=False, repr=False)
class Filter(Wrapper):
    """The samples for which `function` is true. See docs/reference/map-and-filter.md."""

    def __len__(self) -> int:
        """The first call applies the function to every sample, in this process."""
        return len(self._members)

    def __getitem__(self, index: SupportsIndex) -> Any:
        return sample_of(self, position_of(index, len(self)))

    @functools.cached_property
    def _members(self) -> Sequence[int]:
        return array.array("q", filter(self._call, _with_progress(self._inner_size())))


def _with_progress(size: int) -> Iterator[int]:
    """Yields the indices, and logs the lines that a loader's filter does."""
    start, report = time.monotonic(), _FIRST_REPORT
    for index in range(size):
        yield index
        seconds = time.monotonic() - start
        if seconds >= report or (index + 1 == size and report > _FIRST_REPORT):
            report = seconds + BETWEEN_REPORTS
            log(f"filtering: {index + 1} of {size} samples in {seconds:.0f} s")
