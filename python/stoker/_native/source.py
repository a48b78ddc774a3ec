"""Hands a dataset's samples to the workers, in files that exist only in this process's memory."""

from __future__ import annotations

import os
import sys
import warnings
import weakref
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from stoker import _catalog, _core
from stoker._described import Source
from stoker._native.job import Job
from stoker._native.samples import Array
from stoker._native.stock import UnsupportedError

_PROBED_FILES = 16

# So few that their text stays in the processor's cache while it is joined, encoded and written.
_PATHS_AT_ONCE = 2048


class MemoryFile:
    """It is gone when this object is. Other processes open it by `path`."""

    def __init__(self) -> None:
        self.file: IO[bytes] = os.fdopen(os.memfd_create("stoker-samples"), "w+b")
        weakref.finalize(self, self.file.close)
        self.path = f"{os.path.realpath('/proc/self')}/fd/{self.file.fileno()}"
        # Root owns this folder if other processes may not look into it.
        if not os.path.exists(self.path) or os.stat("/proc/self/fd").st_uid != os.geteuid():
            raise UnsupportedError("the workers cannot open this process's files through /proc")


class ListedFiles:
    """The source for datasets of files."""

    image_column, label_column = "file", "label"

    def __init__(self, job: Job, labels: Array) -> None:
        self._paths = [part.samples.images for part in job.parts]
        self._files = [MemoryFile(), MemoryFile()]
        self._files[0].file.writelines(_encoded(self._paths))
        self._files[1].file.write(labels.astype("<i8").data)
        for each in self._files:
            each.file.flush()
        _require_usual_files(job)
        self.source: Source = _catalog.FileList(
            self._files[0].path, self._files[1].path, job.folder
        )

    def has_images_of(self, job: Job) -> bool:
        return [part.samples.images for part in job.parts] == self._paths


class CopiedPixels:
    """The source for datasets of arrays."""

    # Npy takes a column called "label" for class numbers, which cannot be negative or huge.
    image_column, label_column = "image", "target"

    def __init__(self, job: Job, labels: Array) -> None:
        self._files = [MemoryFile(), MemoryFile()]
        *size, _ = np.shape(job.parts[0].samples.images)[1:]
        shape = (len(labels), *size, job.recipe.carried_channels)
        self._pixels = np.lib.format.open_memmap(self._files[0].path, "w+", np.uint8, shape)
        for part in job.parts:
            self._pixels[part.start : part.start + len(part.samples.labels)] = part.samples.images
        np.save(self._files[1].file, labels.astype(np.int64))
        self._files[1].file.flush()
        columns = {self.image_column: self._files[0].path, self.label_column: self._files[1].path}
        self.source: Source = _catalog.Npy(columns, accept=["zeros", "pairing"])

    def has_images_of(self, job: Job) -> bool:
        for part in job.parts:
            now = np.asarray(part.samples.images)
            copy = self._pixels[part.start : part.start + len(now), :, :, : now.shape[-1]]
            if not np.array_equal(copy, now):
                return False
        return True


def _encoded(parts: list[Any]) -> Iterator[bytes]:
    """The paths, each followed by a zero byte."""
    for paths in parts:
        for start in range(0, len(paths), _PATHS_AT_ONCE):
            some = [*paths[start : start + _PATHS_AT_ONCE], ""]
            try:
                try:
                    text = "\0".join(some)
                except TypeError:
                    text = "\0".join(map(os.fsdecode, some))
                names = os.fsencode(text)
            except (TypeError, ValueError):
                raise UnsupportedError("the dataset's samples do not all have a path") from None
            if np.count_nonzero(np.frombuffer(names, np.uint8) == 0) >= len(some):
                raise UnsupportedError("one of the dataset's paths has a zero byte")
            yield names


def _require_usual_files(job: Job) -> None:
    """Looks at a few files, to find a dataset for which Python workers would be the better way.

    Any file that Stoker does not read still gets Pillow's result, but slowly, in this process.
    """
    sizes, unusual = set(), []
    probed = np.unique(job.rows[np.linspace(0, len(job.rows) - 1, _PROBED_FILES).astype(int)])
    for row in probed:
        part = job.part_with(row)
        path = part.samples.images[row - part.start]
        size = _size_if_usual(path)
        if size is None:
            unusual.append(path)
        else:
            sizes.add(size)
    if len(unusual) * 4 > len(probed):
        raise UnsupportedError(
            f"many of the files, such as {unusual[0]}, are ones for Pillow to read"
        )
    if len(sizes) > 1 and not job.recipe.has_one_size:
        raise UnsupportedError("the images differ in size, and the transform does not crop them")


def _usual_formats() -> list[str]:
    """Pillow's names for the formats that `DecodeImage(strict=True)` reads in this build."""
    has_webp = any(codec.startswith("WebP") for codec in _core.codecs())
    return ["JPEG", "MPO", "PNG", "BMP", "PPM"] + ["WEBP"] * has_webp


def _size_if_usual(path: str) -> tuple[int, int] | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with sys.modules["PIL.Image"].open(path) as image:
                is_usual = image.format in _usual_formats() and image.mode[0] not in "IF"
                return image.size if is_usual else None
    except Exception:
        return None
