"""Works out all that decides a dataset's results, through any Subset and ConcatDataset."""

from __future__ import annotations

import itertools
import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from stoker._catalog import Limits
from stoker._native.libraries import pillow_limits, require_stock_libraries
from stoker._native.recipe import Recipe, recipe_of
from stoker._native.samples import READERS, Array, Samples, integers
from stoker._native.stock import UnsupportedError, describe, name_of, require_stock_methods


@dataclass(frozen=True, eq=False)
class Part:
    """One of torchvision's datasets. Its samples are those of the source from `start` on."""

    dataset: Any
    samples: Samples
    start: int


@dataclass(frozen=True, eq=False)
class Job:
    parts: list[Part]

    rows: Array
    """For each of the dataset's indices, the sample of the source."""

    recipe: Recipe
    limits: Limits

    folder: str
    """Where relative paths start."""

    @property
    def reads_files(self) -> bool:
        return isinstance(self.parts[0].samples.images, list)

    def part_with(self, row: int) -> Part:
        return next(part for part in reversed(self.parts) if part.start <= row)


def job_of(dataset: object) -> Job:
    """Raises `UnsupportedError` unless the dataset is recognised. It opens no file."""
    parts: list[Part] = []
    rows = _rows_of(dataset, parts)
    if rows.size == 0:
        raise UnsupportedError("the dataset is empty")
    require_stock_libraries()
    forms = {_form_of(part.samples) for part in parts}
    if len(forms) > 1:
        raise UnsupportedError("the concatenated datasets hold images or labels of different kinds")
    shape, _ = forms.pop()
    recipe, *others = (recipe_of(part.dataset.transform, shape) for part in parts)
    if any(other != recipe for other in others):
        raise UnsupportedError("the concatenated datasets have different transforms")
    try:
        folder = os.getcwd()
    except FileNotFoundError:
        raise UnsupportedError("the current folder has been deleted") from None
    return Job(parts, rows, recipe, Limits() if shape else pillow_limits(), folder)


def _form_of(samples: Samples) -> tuple[tuple[int, ...], str]:
    """The shape of each image, which is empty for files, and the labels' dtype."""
    shape = () if isinstance(samples.images, list) else samples.images.shape[1:]
    return shape, samples.labels.dtype.name


def _rows_of(dataset: Any, parts: list[Part]) -> Array:
    name = name_of(dataset)
    read = _WRAPPERS.get(name, _rows_of_part if name in READERS else None)
    if read is None:
        known = [
            base.__name__
            for base in type(dataset).__mro__[1:]
            if f"{base.__module__}.{base.__name__}" in READERS.keys() | _WRAPPERS.keys()
        ]
        why = f"a subclass of {known[0]}" if known else "not a dataset that Stoker knows"
        raise UnsupportedError(f"{type(dataset).__name__} is {why}")
    require_stock_methods(dataset)
    if "__getitems__" in vars(dataset):
        raise UnsupportedError(f"{type(dataset).__name__} has been given a __getitems__")
    return read(dataset, parts)


def _rows_of_part(dataset: Any, parts: list[Part]) -> Array:
    part = next((each for each in parts if each.dataset is dataset), None)
    if part is None:
        if dataset.target_transform is not None:
            raise UnsupportedError(
                f"the dataset has a target_transform, {describe(dataset.target_transform)}"
            )
        start = sum(len(each.samples.labels) for each in parts)
        part = Part(dataset, READERS[name_of(dataset)](dataset), start)
        parts.append(part)
    return np.arange(part.start, part.start + len(part.samples.labels))


def _rows_of_subset(subset: Any, parts: list[Part]) -> Array:
    rows = _rows_of(subset.dataset, parts)
    indices = integers(subset.indices, "a Subset's indices").astype(np.int64)
    try:
        return rows[indices]
    except IndexError:
        raise UnsupportedError("a Subset has an index that is out of range") from None


def _rows_of_concatenation(joined: Any, parts: list[Part]) -> Array:
    rows = [_rows_of(each, parts) for each in joined.datasets]
    if list(itertools.accumulate(map(len, rows))) != list(joined.cumulative_sizes):
        raise UnsupportedError(
            "a dataset has changed its length since it was put in a ConcatDataset"
        )
    return np.concatenate(rows)


_WRAPPERS = {
    "torch.utils.data.dataset.Subset": _rows_of_subset,
    "torch.utils.data.dataset.ConcatDataset": _rows_of_concatenation,
}
