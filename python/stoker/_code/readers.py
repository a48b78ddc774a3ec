"""Turns the samples of a Python dataset into columns."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from stoker._code import values
from stoker._code.canvas import require_boxes_on_canvas
from stoker._code.structure import (
    BOX_FORMATS,
    Boxes,
    Branch,
    Coordinates,
    Leaf,
    Records,
    branch_of,
    items_of,
    structure_of,
)
from stoker._code.values import Packed, PackedType, UnfitError

ALL_AXES = 7

# In place of a number of axes, these say that a column holds coordinates.
KEYPOINTS = 8
BOXES = 9  # Plus the place of their format in BOX_FORMATS.

CANVAS = 16  # A bit on top of those, for a picture that boxes follow.

# The loader adds these to a source that has no columns of these names.
_NAME_COLUMNS = frozenset(("__key__", "__file__"))


class NamedColumns:
    """It looks only at the columns that the pipeline's fields read."""

    root: Leaf | Branch

    def __init__(
        self, names: Sequence[str] | None, uses: Mapping[str, int], optional: Collection[str] = ()
    ) -> None:
        """`uses` maps the columns that are read, in order, to how many leading axes may vary.

        Those in `optional` are read too, if the samples have them.
        """
        self._names = names
        self._uses = dict.fromkeys(optional, 1) | {name: uses[name] & ~CANVAS for name in uses}
        self._canvases = {name for name in uses if uses[name] & CANVAS}
        self._needed = [name for name in uses if name not in _NAME_COLUMNS]
        self._is_ambiguous = False

    def learn(self, sample: object) -> bool:
        """Finds the columns from a sample. False if it is ambiguous, and another is wanted."""
        self._is_ambiguous = False
        self.root = self._structure_of(sample)
        if isinstance(self.root, Branch):
            self.root.ignore_unread()
        return not self._is_ambiguous and set(self._needed) <= dict(self.columns()).keys()

    def columns(self) -> list[tuple[str, PackedType]]:
        return [(leaf.name, leaf.packed_type()) for leaf in self.root.leaves()]

    def text_columns(self) -> dict[str, bool]:
        """For each column, whether the samples have it as a `str`."""
        return {leaf.name: leaf.dtype == "str" for leaf in self.root.leaves()}

    def pack(self, sample: object) -> list[Packed]:
        packed: list[Packed] = []
        self.root.gather(sample, packed)
        self.check(packed)
        return packed

    def check(self, packed: Sequence[Packed | None]) -> None:
        """Raises BadData if the columns that were last gathered do not fit each other."""
        if self._canvases:
            require_boxes_on_canvas(self.root.leaves(), packed, self._canvases)

    def _structure_of(self, sample: object) -> Leaf | Branch:
        items = items_of(sample)
        names = self._names
        if names is None:
            names = list(dict.fromkeys(name.partition(".")[0] for name in self._needed))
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

    def _make_leaf(self, name: str, value: object) -> Leaf | Branch | None:
        if isinstance(value, Mapping):
            return None
        if name in self._uses:
            return self._read_leaf(name, value)
        inside = [use[len(name) + 1 :] for use in self._uses if use.startswith(f"{name}.")]
        if inside and Records.are(value) and not any(use[:1].isdecimal() for use in inside):
            columns = Records.by_key(name, value, {use.partition(".")[0]: None for use in inside})
            return Records(name, dict, branch_of(columns, name, self._make_leaf).children)
        has_parts = items_of(value) is not None and (inside or not values.is_numbers(value))
        return None if has_parts else Leaf(name)

    def _read_leaf(self, name: str, value: object) -> Leaf:
        axes = self._uses[name]
        if axes >= BOXES:
            return Boxes(name, "float32", (values.VARIES, 4), BOX_FORMATS[axes - BOXES])
        # An empty list has no dtype, and an empty array often has only its library's default.
        is_empty = getattr(value, "shape", None) == (0,) or (isinstance(value, list) and not value)
        self._is_ambiguous |= is_empty
        if axes == KEYPOINTS:
            return Coordinates(name, "float32", Leaf.of(name, value, 1).shape)
        return Leaf.of(name, value, axes)
