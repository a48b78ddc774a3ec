import struct

import numpy as np
import pytest

from tests.data.codecs.pictures import noise
from tests.data.codecs.server import by_pillow, encoded

pytestmark = pytest.mark.filterwarnings("ignore:Palette images with Transparency")


@pytest.fixture(autouse=True)
def _library(server):
    server.need("GIF")


def table(colours):
    """The flags that announce a palette, and its bytes."""
    if colours is None:
        return 0, b""
    return 0x80 | (len(colours).bit_length() - 2), np.uint8(colours).tobytes()


def gif(indices, *, canvas=None, at=(0, 0), shared=None, own=None, before=b"", interlaced=False):
    """Codes each pixel by itself, and clears the code table before its codes would grow."""
    height, width = indices.shape
    if interlaced:
        indices = np.concatenate([indices[0::8], indices[4::8], indices[2::4], indices[1::2]])
    codes = []
    for start in range(0, indices.size, 200):
        codes += [256, *indices.ravel()[start : start + 200].tolist()]
    codes.append(257)
    number = sum(code << (9 * place) for place, code in enumerate(codes))
    packed = number.to_bytes((9 * len(codes) + 7) // 8, "little")
    parts = [packed[start : start + 255] for start in range(0, len(packed), 255)]
    (shared_flags, shared_bytes), (own_flags, own_bytes) = table(shared), table(own)
    screen = struct.pack("<2H3B", *(canvas or (width, height)), shared_flags, 1, 0)
    frame = struct.pack("<4HB", *at, width, height, own_flags | (0x40 * interlaced))
    data = b"".join(bytes([len(part)]) + part for part in parts)
    return (
        b"GIF89a"
        + screen
        + shared_bytes
        + before
        + b","
        + frame
        + own_bytes
        + b"\x08"
        + data
        + b"\0;"
    )


RANDOM = np.random.default_rng(0)
INDICES = RANDOM.integers(0, 16, (13, 21))
COLOURS, OTHER_COLOURS = RANDOM.integers(0, 256, (2, 16, 3))
GRAYS = np.arange(16).repeat(3).reshape(16, 3)
TRANSPARENT_5 = b"!\xf9\x04\x01\0\0\x05\0"


@pytest.mark.parametrize("interlace", [False, True])
def test_what_pillow_writes(server, interlace):
    large = noise(150, 110)  # It fills the code table several times.
    for picture in (
        noise(1, 1),
        noise(75, 53, "L"),
        noise(40, 30, "RGBA"),
        large,
        large.quantize(3),
    ):
        server.assert_as_pillow(encoded(picture, "GIF", interlace=interlace) + b"trailer")
    server.assert_as_pillow(encoded(noise(20, 20).convert("1"), "GIF", interlace=interlace))


def test_an_animation_gives_its_first_frame(server):
    file = encoded(noise(30, 20), "GIF", save_all=True, append_images=[noise(20, 30)], loop=0)
    server.assert_as_pillow(file)
    server.assert_gives(file[:-100], by_pillow(file))


@pytest.mark.parametrize("height", range(1, 10))
def test_interlacing_with_empty_passes(server, height):
    server.assert_as_pillow(gif(INDICES[:height], shared=COLOURS, interlaced=True))


@pytest.mark.parametrize("before", [b"", TRANSPARENT_5, b"\0\0!\xfe\x02hi\x01!\0" + TRANSPARENT_5])
@pytest.mark.parametrize("canvas", [(40, 30), (10, 30), (0, 0)])
def test_a_frame_on_a_canvas(server, canvas, before):
    file = gif(INDICES, canvas=canvas, at=(7, 4), shared=COLOURS, before=before, interlaced=True)
    server.assert_as_pillow(file, windows=20)


@pytest.mark.parametrize(
    "palettes",
    [
        {},
        {"own": COLOURS},
        {"shared": OTHER_COLOURS, "own": COLOURS},
        {"shared": COLOURS[:4]},
        {"shared": GRAYS[:4]},
    ],
)
def test_palettes(server, palettes):
    server.assert_as_pillow(gif(INDICES, **palettes))


def test_a_frame_of_plain_grays_keeps_its_own_palette(server):
    # A deliberate difference: Pillow would take the file's palette.
    server.assert_gives(gif(INDICES, shared=COLOURS, own=GRAYS), by_pillow(gif(INDICES, own=GRAYS)))


def test_a_file_that_lacks_only_its_trailer(server):
    file = encoded(noise(30, 20), "GIF")
    for ending in (b"", bytes(64)):
        server.assert_gives(file[:-1] + ending, by_pillow(file))


def test_bad_files(server):
    file = encoded(noise(30, 20).quantize(16), "GIF")
    server.assert_cuts_are_bad(file, range(6, len(file) - 1))
    server.assert_zeroed_tails_are_bad(file, range(80, len(file) - 4))
    assert "limits.image_pixels" in server.refusal(file, pixels=599)
    assert "limits.image_pixels" in server.refusal(gif(INDICES, at=(60000, 60000)))
    assert "no picture" in server.refusal(gif(INDICES, before=b";"))
