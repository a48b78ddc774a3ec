"""Turns an iterable's items into the values that `_core.ItemQueue` takes."""

from __future__ import annotations

import io
import sys
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import cloudpickle

from stoker._code.hugging_face import file_of_image
from stoker._code.readers import NamedColumns
from stoker._code.structure import Branch, Leaf
from stoker._code.values import Packed, PackedType, UnfitError
from stoker._drawn.stream import PICKLE_COLUMN


class Packer(Protocol):
    def learn(self, item: Any) -> tuple[list[tuple[str, PackedType]], list[str]]:
        """Finds the columns from the first item, and returns them and those that are text."""

    def pack(self, item: Any) -> Sequence[Packed | None]:
        """Only `bytes` are used after the next item is drawn, and those cannot change."""


class ColumnPacker:
    """A dict may lack a column, or hold None there. To a field that reads it, that is bad data."""

    def __init__(
        self, names: Sequence[str] | None, uses: Mapping[str, int], spec: Mapping[str, Any]
    ) -> None:
        self._reader = NamedColumns(names, uses)
        self._images: set[str] = set()
        self._alternatives: list[str] = []
        for name, field in spec["fields"].items():
            columns = field.get("from", name).split(";")
            self._alternatives += columns if len(columns) > 1 else ()
            if field["ops"] and field["ops"][0]["op"] == "decode_image":
                self._images.update(columns)
        self._children: list[tuple[Any, Leaf | Branch, list[None], bool]] | None = None

    def learn(self, item: Any) -> tuple[list[tuple[str, PackedType]], list[str]]:
        if isinstance(item, Mapping):
            item = dict.fromkeys(self._alternatives) | {
                key: file_of_image(value) if key in self._images else value
                for key, value in item.items()
            }
            item = {key: b"" if value is None else value for key, value in item.items()}
        self._reader.learn(item)
        root = self._reader.root
        if isinstance(root, Branch) and root.is_mapping:
            self._children = [
                (key, child, [None for _ in child.leaves()], key in self._images)
                for key, child in root.children.items()
            ]
        text = [name for name, is_text in self._reader.text_columns().items() if is_text]
        return self._reader.columns(), text

    def pack(self, item: Any) -> Sequence[Packed | None]:
        if self._children is None or not (type(item) is dict or isinstance(item, Mapping)):
            return self._reader.pack(item)
        packed: list[Any] = []
        for key, child, absent, is_image in self._children:
            value = item.get(key)
            if value is None:
                packed += absent
            elif is_image and type(value) is not bytes:
                child.gather(file_of_image(value), packed)
            else:
                child.gather(value, packed)
        self._reader.check(packed)
        return packed


class _ItemPickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, thing: Any) -> Any:
        torch = sys.modules.get("torch")
        if torch is None or not isinstance(thing, torch.Tensor):
            return super().reducer_override(thing)
        # Workers see no GPU, and the pickle of a row would hold the whole tensor's storage.
        is_part = thing.layout == torch.strided and thing.untyped_storage().nbytes() > thing.nbytes
        if thing.is_cpu and not is_part and not thing.requires_grad:
            return NotImplemented
        return thing.detach().to("cpu", copy=True).__reduce_ex__(5)


class PicklePacker:
    """For items that a function in the workers is to get as they are."""

    def learn(self, item: Any) -> tuple[list[tuple[str, PackedType]], list[str]]:
        self.pack(item)
        return [(PICKLE_COLUMN, None)], []

    def pack(self, item: Any) -> Sequence[Packed | None]:
        file = io.BytesIO()
        try:
            _ItemPickler(file, protocol=5).dump(item)
        except Exception as error:
            raise UnfitError(f"it cannot be pickled for the function of a Map: {error}") from None
        return [file.getvalue()]
