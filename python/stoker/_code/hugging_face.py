"""Reads a Hugging Face dataset's images as the files that they are stored as, and its classes.

Rows still come from the dataset's own `__getitem__`, so every view of it stays right. Only the
decoding of the image columns is turned off.
"""

from __future__ import annotations

import contextlib
import io
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stoker._catalog import DecodeImage
from stoker._code.public import BadData, Dataset

_PILLOW_MODES = {"rgb": "RGB", "gray": "L"}
_PNG_MODES = ("1", "LA", "P", "RGBA", "I;16")
_ORIENTATION_TAG = 0x0112


def with_upright_images(source: object, column: str, ops: Sequence[Any]) -> list[Any]:
    """A field's ops, with the orientation applied if `datasets` would apply it to that column."""
    if not ops or not isinstance(ops[0], DecodeImage):
        return list(ops)
    known = _features_of(source)
    features: list[Any] = [known.get(name) for name in column.split(";")]
    if not any(is_a(feature, "Image") and feature.decode for feature in features):
        return list(ops)
    arguments: dict[str, Any] = {**vars(ops[0]), "exif": True}
    return [DecodeImage(**arguments), *ops[1:]]


def with_stored_images(source: object, spec: Mapping[str, Any], uses: Iterable[str] = ()) -> object:
    """The source as the workers should read it for this pipeline. Other sources are unchanged.

    `uses` are the columns that the sources around it read, which no field need name.
    """
    dataset = _dataset_in(source)
    if dataset is None:
        return source
    assert isinstance(source, Dataset)
    if dataset is not source.dataset:
        subset: Any = source.dataset
        dataset = dataset.select(np.asarray(subset.indices, np.int64) % len(dataset))

    read = {
        column if column in dataset.column_names else column.partition(".")[0]
        for name, field in spec["fields"].items()
        for column in field.get("from", name).split(";")
    }
    named = {name for column in uses for name in (column, column.partition(".")[0])}
    read |= named.intersection(dataset.column_names)
    if (label := _label_column(dataset, read)) is not None:
        if source.classes is None:
            source = replace(source, classes=dataset.features[label].names)
        if source.targets is None and spec.get("weights") == "balanced":
            source = replace(source, targets=dataset.with_format("numpy")[label][:])
    rows = _Rows.of(dataset, read, image_modes(spec))
    features = {name: dataset.features.get(name) for name in _decoded_as_stored(spec)}
    turned = {name: each for name, each in features.items() if is_a(each, "Image") and each.decode}
    return replace(source, dataset=replace(rows, turned=turned))


def _decoded_as_stored(spec: Mapping[str, Any]) -> set[str]:
    """The columns that a field decodes without the orientation, as one of a mixture may."""
    return {
        column
        for name, field in spec["fields"].items()
        for op in field["ops"][:1]
        if op["op"] == "decode_image" and not op.get("exif")
        for column in field.get("from", name).split(";")
    }


def image_modes(spec: Mapping[str, Any]) -> dict[str, set[str | None]]:
    """The columns that fields decode as images, with Pillow's names for their modes."""
    modes: dict[str, set[str | None]] = {}
    for name, field in spec["fields"].items():
        if field["ops"] and field["ops"][0]["op"] == "decode_image":
            for column in field.get("from", name).split(";"):
                modes.setdefault(column, set()).add(_PILLOW_MODES.get(field["ops"][0]["mode"]))
    return modes


def with_only(source: Dataset, columns: Sequence[str]) -> Dataset:
    """The source with only these columns, if that changes no value and may save decoding."""
    dataset: Any = source.dataset
    if not columns or not is_a(dataset, "Dataset") or dataset.format["type"] == "custom":
        return source
    kept = [name for name in dataset.column_names if name in columns]
    return replace(source, dataset=dataset.select_columns(kept)) if kept else source


def with_class_labels(source: Dataset, spec: Mapping[str, Any]) -> Dataset:
    """The source with the classes, and if need be the targets, of its `ClassLabel` column."""
    listed = with_stored_images(Dataset(source.dataset), {**spec, "fields": {}})
    assert isinstance(listed, Dataset)
    return replace(
        source,
        classes=listed.classes if source.classes is None else source.classes,
        targets=listed.targets if source.targets is None else source.targets,
    )


@dataclass
class _Rows:
    """A dataset whose image columns hold the bytes of image files."""

    dataset: Any

    images: dict[str, Any]
    """The image columns. One that `datasets` must convert has its feature, and the others None."""

    turned: dict[str, Any]
    """The features of those whose photos must be turned upright here, since no op will."""

    @classmethod
    def of(cls, dataset: Any, read: set[str], modes: Mapping[str, set[str | None]]) -> _Rows:
        images: dict[str, Any] = dict.fromkeys(modes)
        # A transform may read any column. Otherwise those that no field reads need no decoding.
        if dataset.format["type"] != "custom" and read and read <= set(dataset.format["columns"]):
            dataset = dataset.select_columns([each for each in dataset.features if each in read])
        for name in modes:
            feature = dataset.features.get(name)
            if is_a(feature, "Image") and feature.decode and not _is_transformed(dataset, name):
                dataset = dataset.cast_column(name, type(feature)(decode=False))
                if feature.mode is not None and modes[name] != {feature.mode}:
                    images[name] = feature
        return cls(dataset, images, {})

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> object:
        row = self.dataset[index]
        for name, feature in self.images.items():
            if name not in row:
                continue
            if row[name] is None:
                raise BadData(f'the column "{name}" holds no image')
            row[name] = file_of_image(feature.decode_example(row[name]) if feature else row[name])
            if name in self.turned and isinstance(row[name], bytes):
                row[name] = _upright(row[name], self.turned[name])
        return row


def _upright(file: bytes, feature: Any) -> object:
    """The file, or if it has an orientation, a lossless one of the picture as `datasets` turns it.

    One that Pillow cannot read is left for the decoder to judge.
    """
    from PIL import Image

    with contextlib.suppress(OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        # A PNG's own `getexif` would decode its pixels.
        if Image.Image.getexif(Image.open(io.BytesIO(file))).get(_ORIENTATION_TAG, 1) != 1:
            return file_of_image(feature.decode_example({"bytes": file, "path": None}))
    return file


def file_of_image(image: Any) -> object:
    """The file's bytes for a stored image, or a lossless file of one that Pillow has decoded."""
    if isinstance(image, Mapping) and image.keys() == {"bytes", "path"}:
        return _read(image["path"]) if image["bytes"] is None else bytes(image["bytes"])
    pillow = sys.modules.get("PIL.Image")
    if pillow is None or not isinstance(image, pillow.Image):
        return image
    file = io.BytesIO()
    if image.mode in _PNG_MODES:
        image.save(file, "PNG", compress_level=0, exif=b"")
    else:
        (image if image.mode in ("L", "RGB") else image.convert("RGB")).save(file, "PPM")
    return file.getvalue()


def _read(path: str | None) -> bytes:
    from datasets.utils.file_utils import xopen  # It also opens URLs and members of archives.

    if path is None:
        raise BadData("the image has neither bytes nor a path")
    with xopen(str(path), "rb") as file:
        return bytes(file.read())


def label_among(features: Mapping[str, object], read: set[str]) -> str | None:
    """The `ClassLabel` column that gives the classes, if it is clear which one that is."""
    labels = [name for name, feature in features.items() if is_a(feature, "ClassLabel")]
    labels = [name for name in labels if name in read] or labels
    if len(labels) > 1:
        labels = [name for name in labels if name in ("label", "labels")]
    return labels[0] if len(labels) == 1 else None


def _label_column(dataset: Any, read: set[str]) -> str | None:
    label = label_among(dataset.features, read)
    # A transform may number the classes anew.
    return None if label is None or _is_transformed(dataset, label) else label


def _features_of(source: Any) -> Mapping[str, Any]:
    """Those of a Hugging Face dataset, streamed or not, whose columns the fields read."""
    dataset = _dataset_in(source)
    if dataset is None and hasattr(source, "features"):
        dataset = source
    return {} if dataset is None else dataset.features or {}


def _is_transformed(dataset: Any, column: str) -> bool:
    return dataset.format["type"] == "custom" and column in dataset.format["columns"]


def _dataset_in(source: object) -> Any:
    """The `datasets.Dataset` that a source reads, perhaps through PyTorch's `Subset`, or None.

    A subclass may read its rows in any way, and the formats of tables give no dict for a row.
    """
    if type(source) is not Dataset:
        return None
    dataset: Any = source.dataset
    if type(dataset) is getattr(sys.modules.get("torch.utils.data"), "Subset", None):
        dataset = dataset.dataset
    if not is_a(dataset, "Dataset") or dataset.format["type"] in ("arrow", "pandas", "polars"):
        return None
    return dataset


def is_a(thing: object, name: str) -> bool:
    """Whether it has exactly the type of this name in `datasets`, which this does not import."""
    return type(thing) is getattr(sys.modules.get("datasets"), name, None)
