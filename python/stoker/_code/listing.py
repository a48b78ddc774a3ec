"""The classes, labels and lengths that a dataset gives without any sample being read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stoker import _core
from stoker._code.public import Dataset
from stoker._code.values import Array
from stoker._errors import PipelineError

_MOST_CLASSES = 1 << 24
_COLLATORS = {op for op, traits in _core.op_traits().items() if traits["collates"]}


@dataclass
class Listing:
    classes: list[str]

    targets: Array
    """Each sample's class. Empty if the dataset does not say."""

    lengths: dict[str, Array]
    numbers: dict[str, Array]

    @classmethod
    def of(cls, source: Dataset) -> Listing:
        size = len(source.dataset)
        if size == 0:
            raise PipelineError("the dataset is empty")
        classes = _classes_of(source.dataset) if source.classes is None else source.classes
        if source.targets is not None:
            targets = _one_each("targets", source.targets, size, np.int64)
        else:
            targets = _targets_of(source.dataset)
            # An attribute of that name may well mean something else.
            if not ((targets >= 0) & (targets < (len(classes) or _MOST_CLASSES))).all():
                targets = targets[:0]
        return cls(
            [str(name).encode(errors="backslashreplace").decode() for name in classes],
            targets,
            _table("lengths", source.lengths, size, np.int64),
            _table("numbers", source.numbers, size, np.float64),
        )

    def require_for(self, spec: Mapping[str, Any]) -> None:
        """Refuses a pipeline that needs what is not listed.

        The loader would refuse it too, but with advice meant for a source in C++.
        """
        if spec.get("weights") == "balanced" and self.targets.size == 0:
            raise PipelineError(
                'weights: "balanced" needs the class of each sample, as a whole number from 0 up; '
                "give them, as in Dataset(dataset, targets=[...])"
            )
        if "batch_tokens" not in spec or self.lengths or self.numbers:
            return
        for name in spec["batch_tokens"].get("fields") or spec["fields"]:
            ops = spec["fields"].get(name, {}).get("ops", ())
            if any(op["op"] in _COLLATORS and not op.get("length") for op in ops):
                raise PipelineError(
                    f'batch_tokens: the lengths of "{name}" must be known before it is read; give '
                    f'them, as in Dataset(dataset, lengths={{"{name}": [...]}}), or after a '
                    "function or a decoder, as `numbers` that TokenBudget.lengths names"
                )


def _table(what: str, given: Mapping[str, Any] | None, size: int, dtype: type) -> dict[str, Array]:
    if not isinstance(given, Mapping | None):
        raise PipelineError(f'{what}: expected a dict by column, as in {{"name": [...]}}')
    return {
        name: _one_each(f'{what}["{name}"]', column, size, dtype)
        for name, column in (given or {}).items()
    }


def _one_each(what: str, given: object, size: int, dtype: type) -> Array:
    array = np.asarray(given)
    if array.shape != (size,) or array.dtype.kind not in ("biu" if dtype is np.int64 else "biuf"):
        raise PipelineError(
            f"{what}: expected a {'whole ' * (dtype is np.int64)}number for each of the {size} "
            f"samples, found {array.dtype} of shape {array.shape}"
        )
    return array.astype(dtype)


def _is_a(dataset: object, name: str) -> bool:
    """Whether it is an instance of the PyTorch class of this name, without importing PyTorch."""
    return any(
        base.__name__ == name and base.__module__.startswith("torch.")
        for base in type(dataset).__mro__
    )


def _classes_of(dataset: Any) -> Sequence[object]:
    classes = getattr(dataset, "classes", None)
    if isinstance(classes, list | tuple) or (isinstance(classes, np.ndarray) and classes.ndim == 1):
        return list(classes)
    if _is_a(dataset, "Subset"):
        return _classes_of(dataset.dataset)
    if _is_a(dataset, "ConcatDataset"):
        first, *others = map(_classes_of, dataset.datasets)
        return first if all(other == first for other in others) else []
    return []


def _targets_of(dataset: Any) -> Array:
    """Each sample's class as a whole number, or an empty array if the dataset does not say."""
    none = np.empty(0, np.int64)
    try:
        if hasattr(dataset, "targets"):
            return _one_each("", dataset.targets, len(dataset), np.int64)
        if _is_a(dataset, "Subset"):
            return _targets_of(dataset.dataset)[np.asarray(dataset.indices, np.int64)]
        if _is_a(dataset, "ConcatDataset"):
            parts = [_targets_of(part) for part in dataset.datasets]
            return _one_each("", np.concatenate(parts), len(dataset), np.int64)
    except (IndexError, RuntimeError, TypeError, ValueError):
        return none
    return none
