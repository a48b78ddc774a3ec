"""The tree of tuples, lists and dicts in a sample. Its leaves are the source's columns."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stoker._code import values
from stoker._code.values import VARIES, Packed, PackedType, UnfitError

BOX_FORMATS = ("xyxy", "xywh", "cxcywh", "yxyx")


@dataclass
class Leaf:
    """A column."""

    name: str

    dtype: str | None = None
    """A dtype, "bool", "str" or "bytes". None if no field reads the column, which is then ignored.
    """

    shape: tuple[int, ...] = ()

    @classmethod
    def of(cls, name: str, value: object, varying_axes: int) -> Leaf:
        if isinstance(value, values.BYTES):
            return cls(name, "str" if isinstance(value, str) else "bytes")
        dtype, array = cls(name)._array_of(value)
        shape = tuple(VARIES if axis < varying_axes else n for axis, n in enumerate(array.shape))
        return cls(name, dtype, shape)

    @property
    def is_tensor(self) -> bool:
        return self.dtype not in (None, "str", "bytes")

    def packed_type(self) -> PackedType:
        return (values.stored(str(self.dtype)), self.shape) if self.is_tensor else None

    def leaves(self) -> Iterator[Leaf]:
        yield self

    def with_plain_kinds(self) -> Leaf:
        return self

    def gather(self, value: Any, into: list[Packed]) -> None:
        dtype, kind = self.dtype, type(value)
        if dtype is None:
            into.append(b"")
        elif not self.shape and (
            (kind is int and dtype == "int64" and value.bit_length() < 64)
            or (kind is float and dtype == "float64")
        ):
            into.append(value)
        elif isinstance(value, values.BYTES):
            if self.is_tensor:
                raise self._differs(f"a {kind.__name__}")
            into.append(values.bytes_of(value))
        elif self.is_tensor:
            into.append(self._tensor_of(value))
        else:
            raise self._differs(f"a {kind.__name__}")

    def _array_of(self, value: object) -> tuple[str, values.Array]:
        try:
            return values.array_of(value, self.dtype)
        except UnfitError as error:
            raise UnfitError(f'the column "{self.name}" {error}') from None

    def _tensor_of(self, value: object) -> Packed:
        dtype, array = self._array_of(value)
        if array.shape == (0,) and self.shape[:1] == (VARIES,):
            dtype = str(self.dtype)
            stored = "uint16" if dtype == "bfloat16" else values.stored(dtype)
            array = np.empty([max(0, extent) for extent in self.shape], stored)
        if dtype != self.dtype:
            raise self._differs(values.describe(dtype, array.shape), "; convert it in the dataset")
        if array.shape == self.shape:
            return values.stored(dtype), array
        if array.ndim != len(self.shape) or any(
            known not in (VARIES, found)
            for known, found in zip(self.shape, array.shape, strict=True)
        ):
            raise self._differs(
                values.describe(dtype, array.shape),
                "; the rows of a batch need one shape, but for what a pipeline's Pad, Concat, "
                "Resize or crop evens out",
            )
        return values.stored(dtype), array

    def _differs(self, found: str, advice: str = "") -> UnfitError:
        known = values.describe(str(self.dtype), self.shape) if self.is_tensor else self.dtype
        return UnfitError(
            f'the column "{self.name}" is {found}, and {known} in the first good sample{advice}'
        )


class Coordinates(Leaf):
    """Boxes or keypoints. One sample may have them as whole numbers, and the next as floats."""

    def _array_of(self, value: object) -> tuple[str, values.Array]:
        dtype, array = super()._array_of(value)
        if dtype == "bfloat16":
            return dtype, array
        return "float32", array.astype(np.float32, copy=False)


@dataclass
class Boxes(Coordinates):
    """torchvision's `BoundingBoxes` state their format, and are converted to the field's."""

    format: str = "xyxy"

    canvas: tuple[int, ...] | None = None
    """The height and width that the last sample's boxes say they are for, if they say."""

    def _array_of(self, value: object) -> tuple[str, values.Array]:
        self.canvas = tuple(getattr(value, "canvas_size", ())) or None
        try:
            value = in_box_format(value, self.format)
        except UnfitError as error:
            raise UnfitError(f'the column "{self.name}" {error}') from None
        dtype, array = super()._array_of(value)
        if array.ndim == 1 and array.size % 4 == 0:
            array = array.reshape(array.size // 4, 4)
        return dtype, array


def in_box_format(boxes: Any, wanted: str, dtype: str = "float32") -> object:
    """Converts torchvision's `BoundingBoxes` of another format, and leaves all else as it is."""
    kind = getattr(sys.modules.get("torchvision.tv_tensors"), "BoundingBoxes", ())
    own = str(boxes.format.name).lower() if isinstance(boxes, kind) else wanted
    if own == wanted:
        return boxes
    if own not in BOX_FORMATS:
        raise UnfitError(
            f"has rotated boxes, in the format {own.upper()}, and AsBoxes takes only upright ones"
        )
    numbers = boxes.double().numpy(force=True).reshape(-1, 4)
    return np.ascontiguousarray(_converted(numbers, own, wanted), dtype)


def _converted(boxes: values.Array, own: str, wanted: str) -> values.Array:
    first, second = np.hsplit(boxes, 2)
    near = first - second / 2 if own == "cxcywh" else first
    size = second - first if own == "xyxy" else second
    halves = {
        "xyxy": (near, near + size),
        "xywh": (near, size),
        "cxcywh": (near + size / 2, size),
        "yxyx": (near[:, ::-1], (near + size)[:, ::-1]),
    }
    return np.hstack(halves[wanted])


@dataclass
class Branch:
    """A tuple, a list or a dict."""

    name: str
    kind: type[Any]
    children: dict[Any, Leaf | Branch]

    def __post_init__(self) -> None:
        self.is_mapping = issubclass(self.kind, Mapping)
        self._unread = [b"" for _ in self.leaves()]
        self._needed: set[Any] | None = None
        self._boxes = {key for key, child in self.children.items() if isinstance(child, Boxes)}
        self._no_objects: dict[Any, Any] = {
            key: []
            for key, child in self.children.items()
            if isinstance(child, Leaf) and child.shape[:1] == (VARIES,)
        }

    def ignore_unread(self) -> None:
        """Stops checking the items that no field reads. A dict may then also lack them."""
        self._needed = set()
        for key, child in self.children.items():
            if any(leaf.dtype for leaf in child.leaves()):
                self._needed.add(key)
            if isinstance(child, Branch):
                child.ignore_unread()

    def leaves(self) -> Iterator[Leaf]:
        for child in self.children.values():
            yield from child.leaves()

    def with_plain_kinds(self) -> Branch:
        """A copy that names none of the user's classes, so that it can always be pickled."""
        children = {key: child.with_plain_kinds() for key, child in self.children.items()}
        plain = type(self)(self.name, dict if self.is_mapping else tuple, children)
        plain._needed = self._needed
        return plain

    def gather(self, value: Any, into: list[Packed]) -> None:
        needed = self._needed
        if self.name and needed is not None and not needed:
            into += self._unread
            return
        if self.is_mapping:
            if self._has_no_objects(value):
                value = self._no_objects | dict(value)
            fits = isinstance(value, Mapping) and (
                value.keys() == self.children.keys() if needed is None else needed <= set(value)
            )
        else:
            fits = isinstance(value, (tuple, list)) and len(value) == len(self.children)
        if not fits:
            where = f'"{self.name}"' if self.name else "the sample"
            known = _outline(self.kind, self.children)
            raise UnfitError(
                f"{where} is {_outline(type(value), value)}, and {known} in the first good sample"
            )
        for key, child in self.children.items():
            child.gather(value[key] if needed is None or key in needed else None, into)

    def _has_no_objects(self, value: object) -> bool:
        """torchvision leaves the objects' keys out of a background's target.

        A key that other samples lack might be the boxes under another name.
        """
        return (
            bool(self._boxes)
            and isinstance(value, Mapping)
            and self._boxes.isdisjoint(value)
            and value.keys() <= self.children.keys()
        )


class Records(Branch):
    """A list of dicts, such as a picture's objects. Each key is a column of all their values."""

    @staticmethod
    def are(value: object) -> bool:
        return isinstance(value, list | tuple) and all(isinstance(each, Mapping) for each in value)

    @staticmethod
    def by_key(name: str, records: Any, keys: Iterable[str]) -> dict[str, list[object]]:
        try:
            return {key: [each[key] for each in records] for key in keys}
        except KeyError as error:
            raise UnfitError(f'one of the dicts in "{name}" has no key {error}') from None

    def gather(self, value: Any, into: list[Packed]) -> None:
        super().gather(
            self.by_key(self.name, value, self.children) if self.are(value) else value, into
        )


def _outline(kind: type, items: Any) -> str:
    if issubclass(kind, Mapping):
        return f"a {kind.__name__} of {list(items)!r:.200}"
    return f"a {kind.__name__}" + (f" of {len(items)}" if issubclass(kind, tuple | list) else "")


def items_of(value: object) -> list[tuple[Any, str, object]] | None:
    """The key, the name and the value of each item of a container. None for anything else."""
    if isinstance(value, Mapping):
        return [(key, str(key), item) for key, item in value.items()]
    if not isinstance(value, tuple | list):
        return None
    names = getattr(value, "_fields", range(len(value)))
    return [(at, str(names[at]), item) for at, item in enumerate(value)]


MakeLeaf = Callable[[str, object], Leaf | Branch | None]
"""Makes a node from a name and a value, or returns None to have the value split into its items."""


def structure_of(value: object, name: str, make_leaf: MakeLeaf) -> Leaf | Branch:
    return make_leaf(name, value) or branch_of(value, name, make_leaf)


def branch_of(value: object, name: str, make_leaf: MakeLeaf, names: Sequence[str] = ()) -> Branch:
    """`names`, if given, replace the items' own names."""
    children = {}
    for at, (key, own, item) in enumerate(items_of(value) or ()):
        child = names[at] if names else own
        children[key] = structure_of(item, f"{name}.{child}" if name else child, make_leaf)
    return Branch(name, type(value), children)
