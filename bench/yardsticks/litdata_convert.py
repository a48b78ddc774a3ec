"""Converts an image folder to LitData's chunks of 64 MB. The files' bytes stay as they are.

usage: litdata_convert.py IMAGE_FOLDER OUTPUT_FOLDER
"""

import sys
from pathlib import Path

from litdata.streaming import Cache


def main(images: str, output: str) -> None:
    chunks = Cache(output, chunk_bytes="64MB")
    classes = sorted(path for path in Path(images).iterdir() if path.is_dir())
    samples = [
        (path, label)
        for label, folder in enumerate(classes)
        for path in sorted(folder.rglob("*"))
        if path.is_file()
    ]
    for number, (path, label) in enumerate(samples):
        chunks[number] = (path.read_bytes(), label)
    chunks.done()
    chunks.merge()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
