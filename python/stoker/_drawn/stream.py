"""A drawn iterable with the maps and filters around it, as a pipeline holds them.

A filter decides which items there are, so it runs on the drawing thread, and so do the maps before
it. The later maps run in the workers, which get each item as a pickle.
"""

from __future__ import annotations

import pickle
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from stoker._code.chain import Chain, Description, classes_given, unwrap
from stoker._code.iterables import is_hugging_face
from stoker._code.wrappers import Filter, Step
from stoker._drawn.passes import History
from stoker._drawn.public import Drawn, is_only_iterable

PICKLE_COLUMN = "#"


@dataclass(frozen=True, eq=False)
class Stream:
    source: Drawn

    steps: tuple[Step, ...]
    """Those that run on the drawing thread."""

    is_mapped: bool
    """Whether others run in the workers."""

    classes: tuple[str, ...]

    packing: Mapping[str, Any] | None = None
    """The arguments of a `Packed` around the steps, if there is one."""

    history: History = field(default_factory=History)

    @property
    def features(self) -> Mapping[str, Any] | None:
        """Those of a Hugging Face dataset, if the fields read its own columns."""
        iterable: Any = self.source.iterable
        is_plain = not (self.is_mapped or self.packing) and all(s.is_filter for s in self.steps)
        return iterable.features if is_plain and is_hugging_face(iterable) else None

    def __reduce__(self) -> tuple[Any, ...]:
        return Stream, (self.source, self.steps, self.is_mapped, self.classes, self.packing)


def is_drawn(source: object) -> bool:
    """Whether it is an iterable, or maps and filters around one."""
    base = unwrap(source)[0]
    return isinstance(base, Drawn) or is_only_iterable(base)


def _unpickled(sample: Mapping[str, bytes]) -> object:
    return pickle.loads(sample[PICKLE_COLUMN])


def describe_packed(source: object, packing: Mapping[str, Any], code: list[object]) -> Description:
    """The same as `describe_drawn`, inside a `Packed`. All the steps run on the drawing thread."""
    base, wrappers = unwrap(source)
    drawn = base if isinstance(base, Drawn) else Drawn(base)
    code.append(Stream(drawn, tuple(map(Step.of, wrappers)), False, (), packing))
    return "Drawn", {}


def describe_drawn(source: object, code: list[object]) -> Description:
    """The source as `_core` takes it. The Python objects that it needs are added to `code`."""
    base, wrappers = unwrap(source)
    drawn = base if isinstance(base, Drawn) else Drawn(base)
    split = max((at + 1 for at, each in enumerate(wrappers) if isinstance(each, Filter)), default=0)
    steps = tuple(map(Step.of, wrappers))
    classes = classes_given(wrappers) or drawn.classes
    names = tuple(map(str, () if classes is None else classes))
    code.append(Stream(drawn, steps[:split], split < len(steps), names))
    if split == len(steps):
        return "Drawn", {}
    code.append(Chain((Step(_unpickled, (), is_filter=False), *steps[split:]), None))
    function = "Function", {"function": len(code) - 1}
    return "Map", {"source": ("Drawn", {}), "function": function, "classes": names}
