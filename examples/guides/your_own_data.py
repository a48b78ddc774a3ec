"""Loads labelled photos from a CSV file or from an SQLite database, and describes each batch."""

import argparse
import contextlib
import functools
import sqlite3

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

import stoker as st
from stoker.torch import DataLoader

CLASSES = ["cat", "dog", "fox"]


class Photos:
    """A dataset over the table photos(file BLOB, species TEXT)."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.classes = CLASSES
        with contextlib.closing(sqlite3.connect(path)) as database:
            self.ids = [row[0] for row in database.execute("SELECT rowid FROM photos ORDER BY 1")]

    @functools.cached_property
    def database(self) -> sqlite3.Connection:
        """A connection cannot be pickled, so each worker opens its own on first use."""
        return sqlite3.connect(self.path)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: int) -> dict[str, bytes | int]:
        query = "SELECT file, species FROM photos WHERE rowid = ?"
        file, species = self.database.execute(query, [self.ids[index]]).fetchone()
        return {"file": file, "species": self.classes.index(species)}


def equalize(pixels: NDArray[np.uint8]) -> Image.Image:
    """An op of our own. It is given one image, as height x width x channels."""
    return ImageOps.equalize(Image.fromarray(pixels))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", help="a .csv or .sqlite file")
parser.add_argument("--batch-size", type=int, default=64)
args = parser.parse_args()

source: st.Manifest | Photos
if args.data.endswith(".csv"):
    source = st.Manifest(args.data, files=["file"], labels=["species"], classes=CLASSES)
else:
    source = Photos(args.data)

crop = [st.Resize(256), st.CenterCrop(224)]
pipeline = (
    st.Pipeline(source)
    .field("image", st.DecodeImage(), *crop, equalize, st.Normalize(), from_="file")
    .field("label", from_="species")
    .shuffle()
    .batch(args.batch_size)
)

with DataLoader(pipeline) as loader:
    for images, labels in loader:
        print(list(images.shape), [loader.dataset.classes[label] for label in labels.tolist()])
