"""Remakes the files beside this one with MXNet's own im2rec, from pictures that it draws.

MXNet 1.9.1 needs NumPy 1.23 and OpenCV, so run this by hand, in an environment that has those.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

HERE = Path(__file__).parent
MAGIC = bytes.fromhex("0a23d7ce")
PICTURES = 5


def picture(number):
    """The last is full of RecordIO's magic number, so that its record is written in parts."""
    if number == PICTURES - 1:
        return np.frombuffer(MAGIC * 36, np.uint8).reshape(6, 8, 3)
    return (np.arange(6 * 8 * 3) * (number + 1) % 251).astype(np.uint8).reshape(6, 8, 3)


def main():
    import mxnet

    tool = [sys.executable, Path(mxnet.__file__).parent / "tools/im2rec.py"]
    with tempfile.TemporaryDirectory() as folder:
        for number in range(PICTURES):
            Image.fromarray(picture(number)).save(f"{folder}/{number}.ppm", format="PPM")
            file = Path(folder, f"{number}.ppm")
            file.write_bytes(file.read_bytes().replace(b"P6\n", b"P6\n ", 1))  # Aligns its pixels.
        for name, labels, flags in [
            ("encoded", "{0}", ["--encoding", ".png", "--quality", "9"]),
            ("passed", "{0}\t{0}.5", ["--pass-through", "--pack-label"]),
        ]:
            lines = [f"{10 - n}\t{labels.format(n)}\t{n}.ppm\n" for n in range(PICTURES)]
            listing = HERE / f"{name}.lst"
            listing.write_text("".join(lines))
            subprocess.run([*tool, listing, folder, *flags], check=True)
            listing.unlink()


if __name__ == "__main__":
    main()
