"""Turns a nest of `Map` and `Filter` into the sources that the loader runs.

Maps do not change which samples there are. So the nest becomes its filters, around the innermost
source, and then one map around those. Each of them first runs the maps that came before it. A
function therefore gets the very object that the one before it returned, and only the samples that
passed every filter have to fit into columns.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from stoker._code.generated import Generated
from stoker._code.hugging_face import with_only
from stoker._code.public import Dataset
from stoker._code.sieve import Sieve
from stoker._code.wrappers import Map, Step, Wrapper, sample_of
from stoker._described import Source

Description: TypeAlias = tuple[str, dict[str, Any]]

INDEX_COLUMN = "#"
"""Stands for a dataset's sample, which the chain reads itself."""

LABEL_COLUMN = "#label"
"""Passes on a dataset's `targets`, for workers/wrappers/map_facts.cpp."""


class Mapped(Dataset):
    """A dataset inside a map. Its columns are not the ones that the fields read."""


@dataclass(frozen=True, eq=False)
class Sifted:
    """A nest around a `Generated`. All of it runs in the lanes, whose workers hold the items."""

    generated: Generated
    sieve: Sieve


@dataclass(frozen=True)
class Chain:
    """The function of one of the loader's sources: some maps, and perhaps a filter at the end."""

    steps: tuple[Step, ...]
    dataset: Dataset | None

    @property
    def is_filter(self) -> bool:
        return bool(self.steps) and self.steps[-1].is_filter

    def __call__(self, sample: Any) -> object:
        if self.dataset is not None:
            sample = sample_of(self.dataset, int(sample[INDEX_COLUMN]))
        for step in self.steps:
            sample = step(sample)
        return sample


def unwrap(source: object) -> tuple[Any, list[Wrapper]]:
    """The innermost source, and what is around it from the inside out."""
    wrappers: list[Wrapper] = []
    while isinstance(source, Wrapper):
        wrappers.insert(0, source)
        source = source.source
    return source, wrappers


def classes_given(wrappers: Sequence[Wrapper]) -> Sequence[str]:
    """Those of the outermost map that has any."""
    maps = (each for each in reversed(wrappers) if isinstance(each, Map))
    return next((each.classes for each in maps if each.classes), ())


def describe_nest(outermost: Wrapper, code: list[object]) -> Description:
    """The nest as `_core` takes it. The Python objects that it needs are added to `code`."""
    base, wrappers = unwrap(outermost)
    classes = classes_given(wrappers)
    if isinstance(base, Generated):
        sieve = Sieve(base.columns, tuple(map(Step.of, wrappers)))
        code.append(Sifted(replace(base, classes=classes or base.classes), sieve))
        return "Generated", {}
    dataset = None
    described: Description
    if isinstance(base, Source):
        described = base._describe(code)
    else:
        dataset = base if isinstance(base, Dataset) else Dataset(base)
        is_mapped = any(isinstance(each, Map) for each in wrappers)
        code.append(Mapped(**vars(dataset)) if is_mapped else dataset)
        described = "Dataset", {"dataset": len(code) - 1}

    def around(inner: Description, kind: str, run: list[Wrapper], **more: object) -> Description:
        columns = (run[0].columns or ()) if run else ()
        code.append(Chain(tuple(map(Step.of, run)), dataset and with_only(dataset, columns)))
        return kind, {
            "source": inner,
            "function": ("Function", {"function": len(code) - 1}),
            "columns": columns if dataset is None else (INDEX_COLUMN,),
            **more,
        }

    maps: list[Map] = []
    for wrapper in wrappers:
        if isinstance(wrapper, Map):
            maps.append(wrapper)
        else:
            described = around(described, "Filter", [*maps, wrapper])
    if not maps and dataset is None:
        return described
    changes = list(dict.fromkeys(name for each in maps for name in each.changes or ()))
    return around(described, "Map", [*maps], changes=changes, classes=classes)
