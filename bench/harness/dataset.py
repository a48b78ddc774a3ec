"""Makes the files that every contender reads: too many for the CPU's cache, all in memory."""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

_SUFFIXES = {".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp"}


class DatasetError(Exception):
    pass


@dataclass(frozen=True)
class Dataset:
    files: int
    originals: int
    bytes: int
    cached: bool
    """False if it is too large for the page cache, in which case the disk is measured too."""


def prepare_dataset(source: Path, at_least: int, copies: Path) -> tuple[Path, Dataset]:
    """Returns `source` if it holds enough separate files, or else `copies`, newly filled."""
    originals = list_images(source)
    if not originals:
        raise DatasetError(f"{source}: expected images in one folder for each class, found none")

    folder, paths = source, originals
    separate = {(status.st_dev, status.st_ino) for status in map(os.stat, originals)}
    if len(separate) < at_least:
        times = math.ceil(at_least / len(originals))
        with ThreadPoolExecutor() as pool:
            made = pool.map(lambda path: _copy(path, source, copies, times), originals)
            folder, paths = copies, [path for group in made for path in group]
        os.sync()  # Otherwise write-back would take cores from whoever is timed first.

    size = sum(path.stat().st_size for path in paths)
    cached = size < os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    if cached:
        for path in paths:
            path.read_bytes()
    return folder, Dataset(len(paths), len(originals), size, cached)


def list_images(source: Path) -> list[Path]:
    return sorted(
        Path(parent, name)
        for class_folder in source.iterdir()
        for parent, _, names in os.walk(class_folder, followlinks=True)
        for name in names
        if Path(name).suffix.lower() in _SUFFIXES
    )


def _copy(original: Path, source: Path, copies: Path, times: int) -> list[Path]:
    folder = copies / original.parent.relative_to(source)
    folder.mkdir(parents=True, exist_ok=True)
    content = original.read_bytes()  # A file system's own copy may share blocks with the original.
    paths = [folder / f"{number}-{original.name}" for number in range(times)]
    for path in paths:
        path.write_bytes(content)
    return paths
