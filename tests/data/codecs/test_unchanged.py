"""JPEG and PNG with their stored channels and depth. The other formats' tests include this mode."""

import io

import numpy as np
import pytest
from PIL import Image

from tests.data.codecs.pictures import noise
from tests.data.codecs.server import by_pillow, encoded

pytestmark = pytest.mark.filterwarnings("ignore:Palette images with Transparency")


def test_generated_files(server):
    for mode in ("L", "RGB", "CMYK"):
        server.assert_as_pillow(encoded(noise(75, 53, mode), "JPEG"), name=mode)
    for mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16"):
        server.assert_as_pillow(encoded(noise(75, 53, "RGBA").convert(mode), "PNG"), name=mode)
    mask = noise(75, 53).quantize(4)
    server.assert_as_pillow(encoded(mask, "PNG", bits=2, transparency=1))


def test_files_from_other_tools(server, data):
    suffixes = (".jpg", ".jpeg", ".mpo", ".png", ".bmp") + (".webp",) * ("WebP" in server.formats)
    files = [f for f in sorted((data / "formats").rglob("*")) if f.suffix in suffixes]
    assert files
    for path in files:
        if path.name == "monkey12.jpg" or path.parent.name == "exif-orientation":
            continue
        file = path.read_bytes()
        expected = by_pillow(file)
        if file.startswith(b"\x89PNG") and file[24] == 16 and file[25] != 0:
            # Pillow keeps only the high bytes of these, and makes gray with alpha into RGBA.
            deep = server.decode(file, "unchanged").array
            high = np.asarray(Image.open(io.BytesIO(file)))
            assert deep.dtype == np.uint16
            assert np.array_equal(deep >> 8, high[..., 2:] if file[25] == 4 else high), path
            expected["unchanged"] = deep
        server.assert_gives(file, expected, windows=1, name=path)
