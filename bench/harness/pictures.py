"""Saves the photos again as the other kinds of file that people train on."""

import io
import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .dataset import list_images

Encoder = Callable[[bytes], bytes]

_MOST_ORIGINALS = 1000
_CLASSES = 100
_LEAST_FILES = 512


def _open(photo: bytes) -> Any:
    from PIL import Image  # Only these sets need Pillow.

    return Image.open(io.BytesIO(photo)).convert("RGB")


def _save(image: Any, kind: str, **settings: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **settings)
    return file.getvalue()


def _unchanged(photo: bytes) -> bytes:
    return photo


def _small(photo: bytes) -> bytes:
    return _save(_open(photo).resize((256, 256)), "JPEG", quality=95)


def _progressive(photo: bytes) -> bytes:
    return _save(_open(photo), "JPEG", quality=90, progressive=True)


def _png(photo: bytes) -> bytes:
    return _save(_open(photo), "PNG", compress_level=3)


def _on_white(photo: bytes) -> bytes:
    from PIL import ImageOps

    margins = (500, 700, 500, 550)
    picture = ImageOps.expand(_open(photo).resize((1000, 750)), margins, "white")
    return _save(picture, "JPEG", quality=90)


@dataclass(frozen=True)
class PictureSet:
    title: str
    parts: dict[Encoder, int]
    """How many files of each kind there are, in proportion."""
    share: float = 1
    """Of the usual number of files. Sets of large files have fewer."""


SETS = {
    "jpeg": PictureSet("the photos as they are", {_unchanged: 1}),
    "small": PictureSet("256 x 256 JPEGs", {_small: 1}),
    "web": PictureSet("a mix of kinds", {_unchanged: 16, _progressive: 3, _png: 1}),
    "png": PictureSet("PNGs", {_png: 1}, share=0.25),
    "progressive": PictureSet("progressive JPEGs", {_progressive: 1}, share=0.5),
    "product": PictureSet("photos on white", {_on_white: 1}, share=0.25),
}


def write_set(pictures: PictureSet, photos: Path, usual_files: int, folder: Path) -> None:
    """Fills `folder` with one folder for each class. Every photo comes in every kind in turn."""
    originals = _distinct_photos(photos)
    with ThreadPoolExecutor() as pool:
        encoded = {kind: itertools.cycle(pool.map(kind, originals)) for kind in pictures.parts}
    kinds = itertools.cycle([kind for kind, part in pictures.parts.items() for _ in range(part)])
    count = max(_LEAST_FILES, round(usual_files * pictures.share))
    for number in range(count):
        content = next(encoded[next(kinds)])
        suffix = "png" if content.startswith(b"\x89PNG") else "jpg"
        path = folder / f"class{number * _CLASSES // count:02}" / f"{number}.{suffix}"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)


def _distinct_photos(folder: Path) -> list[bytes]:
    """The folder may hold many copies of each."""
    found: dict[bytes, None] = {}
    for path in list_images(folder):
        found[path.read_bytes()] = None
        if len(found) == _MOST_ORIGINALS:
            break
    return list(found)
