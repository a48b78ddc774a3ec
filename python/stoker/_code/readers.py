"""The ways in which a worker turns samples into columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from stoker._code import pickles, values
from stoker._code.structure import Branch, Leaf, branch_of, items_of, structure_of
from stoker._code.values import Packed, PackedType, UnfitError

ALL_AXES = 7


class Reader(Protocol):
    def learn(self, sample: Any) -> bool:
        """Finds the columns from a sample. False if it is ambiguous, and another is wanted."""

    def columns(self) -> list[tuple[str, PackedType]]: ...

    def pack(self, sample: Any) -> list[Packed]: ...

    def answer(self) -> object:
        """What the loader's process needs to know of the columns."""


class _ByStructure:
    root: Leaf | Branch

    def __init__(self) -> None:
        self._is_ambiguous = False

    def learn(self, sample: object) -> bool:
        self._is_ambiguous = False
        self.root = self._structure_of(sample)
        return not self._is_ambiguous

    def pack(self, sample: object) -> list[Packed]:
        packed: list[Packed] = []
        self.root.gather(sample, packed)
        return packed

    def _structure_of(self, sample: object) -> Leaf | Branch:
        raise NotImplementedError

    def _leaf_of(self, name: str, value: object, varying_axes: int) -> Leaf:
        self._is_ambiguous |= isinstance(value, list) and not value
        return Leaf.of(name, value, varying_axes)


class NamedColumns(_ByStructure):
    """The reader for a pipeline. It looks only at the columns that the fields read."""

    def __init__(self, names: Sequence[str] | None, uses: Mapping[str, int]) -> None:
        """`uses` maps the columns that are read, in order, to how many leading axes may vary."""
        super().__init__()
        self._names = names
        self._uses = uses

    def learn(self, sample: object) -> bool:
        is_clear = super().learn(sample)
        if isinstance(self.root, Branch):
            self.root.ignore_unread()
        return is_clear and self._uses.keys() <= dict(self.columns()).keys()

    def columns(self) -> list[tuple[str, PackedType]]:
        return [(leaf.name, leaf.packed_type()) for leaf in self.root.leaves()]

    def answer(self) -> None:
        return None

    def _structure_of(self, sample: object) -> Leaf | Branch:
        items = items_of(sample)
        names = self._names
        if names is None:
            names = list(dict.fromkeys(name.partition(".")[0] for name in self._uses))
        if items is None or (isinstance(sample, list) and values.is_numbers(sample)):
            if len(names) == 1 or (items is None and not names):
                return structure_of(sample, names[0] if names else "0", self._make_leaf)
            if items is None:
                raise UnfitError(
                    f"the sample is one {type(sample).__name__}, and cannot fill {list(names)}; "
                    "return a tuple or a dict, or have fields share a column with from_"
                )
        elif self._names is None and (isinstance(sample, Mapping) or hasattr(sample, "_fields")):
            return branch_of(sample, "", self._make_leaf)
        if isinstance(sample, Mapping):
            raise UnfitError("the sample is a dict, whose keys name its columns: omit `columns`")
        count = len(items or ())
        if self._names is None and all(name.isdecimal() for name in names):
            names = ()
        elif len(names) != count:
            raise UnfitError(
                f"the sample has {count} value{'s' * (count != 1)}, and "
                f"{'the fields name' if self._names is None else '`columns` names'} {list(names)}; "
                "give a name for each, as in Dataset(dataset, columns=(...))"
            )
        return branch_of(sample, "", self._make_leaf, names)

    def _make_leaf(self, name: str, value: object) -> Leaf | None:
        if isinstance(value, Mapping):
            return None
        if name in self._uses:
            return self._leaf_of(name, value, self._uses[name])
        has_parts = items_of(value) is not None and (
            not values.is_numbers(value) or any(use.startswith(f"{name}.") for use in self._uses)
        )
        return None if has_parts else Leaf(name)


class NumberedColumns(_ByStructure):
    """The reader for `stoker.torch.DataLoader`, which rebuilds the samples' structure in batches.

    That loader must name its fields before any sample is read, so there are always `count` columns,
    and those that a sample does not need are empty. If a sample needs more, the loader sees that
    from `answer`.
    """

    def __init__(self, count: int, varying_axes: int) -> None:
        super().__init__()
        self._count = count
        self._varying_axes = varying_axes
        self._empty: list[Packed] = [b""] * count

    def columns(self) -> list[tuple[str, PackedType]]:
        types = [leaf.packed_type() for leaf in self.root.leaves()] + [None] * self._count
        return [(str(at), types[at]) for at in range(self._count)]

    def pack(self, sample: object) -> list[Packed]:
        return (super().pack(sample) + self._empty)[: self._count]

    def answer(self) -> Leaf | Branch:
        return self.root

    def _structure_of(self, sample: object) -> Leaf | Branch:
        if _has_parts(sample):
            return branch_of(sample, "", self._make_leaf)
        return self._leaf_of("0", sample, self._varying_axes)

    def _make_leaf(self, name: str, value: object) -> Leaf | None:
        return None if _has_parts(value) else self._leaf_of(name, value, self._varying_axes)


def _has_parts(value: object) -> bool:
    """Whether to split a value into several columns. A regular list of numbers is one column."""
    if type(value) is list and values.is_numbers(value):
        return len(_forms_in(value, ())) != 1
    return items_of(value) is not None


def _forms_in(value: object, extents: tuple[int, ...]) -> set[object]:
    if isinstance(value, list):
        return {form for item in value for form in _forms_in(item, (*extents, len(value)))}
    return {(type(value), extents)}


class WholeSamples:
    """The reader for a loader with a `collate_fn`. Its one column holds each sample's pickle."""

    def __init__(self) -> None:
        self._first = b""

    def learn(self, sample: object) -> bool:
        self._first = pickles.dump_reply(sample)
        return True

    def columns(self) -> list[tuple[str, PackedType]]:
        return [("0", None)]

    def pack(self, sample: object) -> list[Packed]:
        return [pickles.dump_reply(sample)]

    def answer(self) -> bytes:
        return self._first
