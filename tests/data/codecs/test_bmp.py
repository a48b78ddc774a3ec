import struct

import numpy as np
import pytest

from tests.data.codecs.pictures import noise
from tests.data.codecs.server import encoded

WIDTH, HEIGHT = 37, 11


def random_bytes(count):
    return np.random.default_rng(count).bytes(count)


def bmp(bits, pixels=None, *, header=40, size=(WIDTH, HEIGHT), coding=0, masks=(), colors=0):
    if pixels is None:
        pixels = random_bytes((size[0] * bits + 31) // 32 * 4 * abs(size[1]))
    if header == 12:
        info = struct.pack("<IHHHH", header, *size, 1, bits)
    else:
        info = struct.pack("<IiiHHI12xI4x", header, *size, 1, bits, 3 if masks else coding, colors)
        info = (info + struct.pack(f"<{len(masks)}I", *masks)).ljust(header, b"\0")
    if bits <= 8:
        info += random_bytes((colors or 2**bits) * (3 if header == 12 else 4))
    return struct.pack("<2sI4xI", b"BM", 14 + len(info + pixels), 14 + len(info)) + info + pixels


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA"])
def test_pillows_own(server, mode):
    server.assert_as_pillow(encoded(noise(WIDTH, HEIGHT).convert(mode), "BMP"))


@pytest.mark.parametrize("bits", [1, 4, 8, 16, 24, 32])
def test_every_depth_header_and_direction(server, bits):
    for header in (12, 40, 52, 56, 64, 108, 124):
        server.assert_as_pillow(bmp(bits, header=header), name=header)
    server.assert_as_pillow(bmp(bits, size=(WIDTH, -HEIGHT)))


@pytest.mark.parametrize(
    ("bits", "header", "masks"),
    [
        (16, 40, (0xF800, 0x7E0, 0x1F)),
        (16, 56, (0x7C00, 0x3E0, 0x1F, 0x8000)),
        (24, 52, (0xFF0000, 0xFF00, 0xFF)),
        (32, 40, (0xFF000000, 0xFF0000, 0xFF00)),
        (32, 124, (0xFF0000, 0xFF00, 0xFF, 0xFF000000)),
        (32, 108, (0xFF000000, 0xFF00, 0xFF, 0xFF0000)),
        (32, 108, (0, 0, 0, 0)),
    ],
)
def test_masks(server, bits, header, masks):
    server.assert_as_pillow(bmp(bits, header=header, masks=masks))


def test_a_short_palette_and_a_wrong_offset(server):
    file = bmp(8, colors=40)
    server.assert_as_pillow(file)
    for offset in (0, 54):
        server.assert_as_pillow(file[:10] + struct.pack("<I", offset) + file[14:])


@pytest.mark.parametrize(("bits", "coding"), [(8, 1), (4, 2)])
def test_runs(server, bits, coding):
    literal = b"\0\x06" + random_bytes(6 * bits // 8).ljust(bits // 2 + 2, b"\0")
    rows = [
        b"\x05\x12" + literal + b"\x1a\x34\0\0",
        b"\x03\x56\0\0",  # Ends early.
        b"\x02\x78\0\x02\x04\x02" + literal + b"\0\0",  # Jumps.
        b"\xff\x9a\0\0",  # Too long.
    ]
    file = bmp(bits, b"".join(rows) + b"\0\x01", size=(WIDTH, 6), coding=coding)
    server.assert_as_pillow(file)
    server.assert_cuts_are_bad(file, range(2, len(file) - 4))


def test_runs_that_pillow_cannot_read(server):
    # An odd number of 4-bit pixels, and then an early end.
    file = bmp(4, b"\0\x03\x12\x30\x01\x40\0\x01", size=(5, 2), coding=2)
    indices = np.array([[0, 0, 0, 0, 0], [1, 2, 3, 4, 0]], np.uint8)
    server.assert_gives(file, {"unchanged": indices})


def test_bad_files(server):
    file = bmp(24, size=(4, 3))
    server.assert_cuts_are_bad(file, range(2, len(file)))
    assert "limits.image_pixels" in server.refusal(bmp(8, b"\0\x01", size=(10**5,) * 2, coding=1))
    assert "no side" in server.refusal(bmp(24, b"", size=(1, -(2**31))))
    assert "empty" in server.refusal(bmp(24, size=(0, 3)))
    assert "compression 4" in server.refusal(bmp(24, coding=4))
    assert "no known version" in server.refusal(b"BMW makes cars and motorcycles")
