"""Whole pictures that lack their end marker, and pictures that only seem whole."""

import io

import numpy as np
import pytest
from PIL import Image

from tests.data.codecs.pictures import noise
from tests.data.codecs.server import BadDataError, by_pillow, encoded
from tests.pipeline.pixels.runs import assert_equal_to_pillow, op, rgb

CORNER = (0, 0, 1, 1)
JPEGS = [
    {},
    {"optimize": True, "subsampling": 0},
    {"progressive": True},
    {"restart_marker_blocks": 1},
]


@pytest.mark.parametrize("options", JPEGS, ids=str)
def test_a_jpeg_without_its_end_marker(server, options):
    for width in range(20, 60):
        file = encoded(noise(width, 24, "L" if width % 4 == 0 else "RGB"), "JPEG", **options)
        endings = [b"", b"\xff", b"\xff" * 9]
        # A last byte of data that is zero cannot be told from the padding after it.
        endings += [bytes(2), bytes(64)] if file[-3] != 0 or file[-4] == 0xFF else []
        for ending in endings:
            decoded = server.assert_gives(file[:-2] + ending, by_pillow(file), windows=1)
            assert decoded.damage == ""


def test_a_jpeg_whose_data_ends_in_a_zero(server):
    files = (encoded(Image.new("RGB", (16 * n, 16), (n,) * 3), "JPEG") for n in range(1, 99))
    file = next(file for file in files if file.endswith(b"\0\xff\xd9"))
    server.assert_gives(file[:-2], by_pillow(file))
    server.assert_cuts_are_bad(file, [len(file) - 3])


@pytest.mark.parametrize("options", JPEGS, ids=str)
def test_a_jpeg_that_lacks_any_data_is_bad(server, options):
    file = encoded(noise(33, 24), "JPEG", **options)
    ends = range(file.index(b"\xff\xda") + 14, len(file.removesuffix(b"\xff\xd9").rstrip(b"\0")))
    server.assert_cuts_are_bad(file, ends)
    server.assert_zeroed_tails_are_bad(file, ends)


def test_the_limit_on_scans_does_not_need_an_end_marker(server):
    file = encoded(noise(16, 16), "JPEG", progressive=True)[:-2]
    last_scan = file[file.rindex(b"\xff\xda") :]
    assert "limits.jpeg_scans" in server.refusal(file + (last_scan * 2000))


def test_a_png_without_its_end_chunk(server):
    file = encoded(noise(200, 150), "PNG")
    assert file.count(b"IDAT") > 1
    for ending in (b"", file[-12:-3], bytes(12), bytes(500)):
        assert server.assert_gives(file[:-12] + ending, by_pillow(file)).damage == ""
    between_chunks = file.rindex(b"IDAT") - 4
    ends = [between_chunks, *range(50, len(file) - 20, 997)]
    server.assert_cuts_are_bad(file, ends)
    server.assert_zeroed_tails_are_bad(file, [*ends, *range(len(file) - 40, len(file) - 16)])


def test_a_png_with_a_changed_pixel_is_bad_whatever_the_window(server):
    file = bytearray(encoded(noise(40, 30), "PNG", compress_level=0))
    file[-100] ^= 1
    assert "checksums" in server.refusal(bytes(file), window=CORNER)


@pytest.mark.parametrize("options", [{"lossless": True}, {"quality": 90}], ids=str)
def test_a_webp_with_a_zeroed_tail(server, options):
    server.need("WebP")
    file = encoded(noise(96, 64), "WEBP", **options)
    refused = 0
    ends = range(100, len(file) - 500, 41)
    for end in ends:
        try:
            server.decode(file[:end].ljust(len(file), b"\0"), window=CORNER)
        except BadDataError:
            refused += 1
    # The zeros pass where they happen to code just the pixels that are left.
    assert refused > 0.95 * len(ends)


def test_a_webp_whose_flat_bottom_is_coded_as_zeros(server):
    server.need("WebP")
    pixels = np.zeros((300, 300), np.uint8)
    pixels[:100] = np.random.default_rng(0).integers(0, 2, (100, 300)) * 255
    files = [encoded(Image.fromarray(pixels), "WEBP", lossless=True, method=0, quality=0)]
    tall = Image.new("RGB", (1000, 4000))
    tall.paste(noise(64, 16))
    files.append(encoded(tall, "WEBP"))
    files = [file for file in files if file.endswith(bytes(32))]
    assert files
    for file in files:
        server.assert_gives(file, {"rgb": by_pillow(file)["rgb"]}, windows=0)


def test_a_tiff_with_a_zeroed_tail(server):
    server.need("TIFF")
    tifffile = pytest.importorskip("tifffile")
    out = io.BytesIO()
    tifffile.imwrite(out, np.asarray(noise(40, 40)), compression="zlib", rowsperstrip=4)
    file = out.getvalue()
    server.assert_as_pillow(file + bytes(100))
    server.assert_zeroed_tails_are_bad(file, range(len(file) // 2, len(file) - 7, 97))


def test_pipelines_read_them_on_each_back_end(stoker, device, tmp_path):
    jpeg, png = encoded(noise(75, 53), "JPEG"), encoded(noise(75, 53), "PNG")
    files = {"padded.jpg": jpeg[:-2] + bytes(64), "bare.png": png[:-12]}
    for name, file in files.items():
        (tmp_path / name).write_bytes(file)
    fields = {"whole": rgb(), "window": rgb(op("random_resized_crop", size=24))}
    assert_equal_to_pillow(stoker, device, [tmp_path / name for name in files], fields)
