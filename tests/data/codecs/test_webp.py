import struct

import pytest

from tests.data.codecs.pictures import noise
from tests.data.codecs.server import encoded


@pytest.fixture(autouse=True)
def _library(server):
    server.need("WebP")


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
@pytest.mark.parametrize("options", [{"lossless": True}, {"quality": 90}, {"quality": 5}], ids=str)
def test_stills(server, mode, options):
    smooth = noise(12, 9, mode).resize((131, 97))
    for picture in (noise(1, 1, mode), noise(75, 53, mode), smooth, smooth.quantize(9)):
        server.assert_as_pillow(encoded(picture, "WEBP", **options) + b"trailer", windows=20)


@pytest.mark.parametrize("lossless", [False, True])
def test_an_animation_gives_its_first_frame(server, lossless):
    first = noise(60, 40, "RGBA").point(lambda _: 0)
    first.paste(noise(21, 17, "RGBA"), (14, 10))
    more = {"save_all": True, "append_images": [noise(60, 40, "RGBA")], "lossless": lossless}
    file = encoded(first, "WEBP", **more)
    assert file[file.index(b"ANMF") + 8] > 0, "the frame should be smaller than the canvas"
    server.assert_as_pillow(file, windows=20)
    server.assert_as_pillow(encoded(noise(60, 40), "WEBP", **more))


def test_bad_files(server):
    file = encoded(noise(16, 16), "WEBP")
    server.assert_cuts_are_bad(file, range(12, len(file)))
    assert "limits.image_pixels" in server.refusal(file, pixels=255)
    assert "headers are damaged" in server.refusal(file[:12] + bytes(len(file)))
    short = file[:4] + struct.pack("<I", 92) + file[8:16] + struct.pack("<I", 80) + file[20:100]
    assert "cannot be decoded" in server.refusal(short)
