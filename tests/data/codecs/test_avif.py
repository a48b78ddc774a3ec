import io
import subprocess

import numpy as np
import pytest
from PIL import Image

from tests.data.codecs.pictures import noise
from tests.data.codecs.server import by_pillow, encoded


@pytest.fixture(autouse=True)
def _library(server):
    server.need("AVIF")


def avif(picture, **options):
    return encoded(picture, "AVIF", speed=10, **options)


@pytest.mark.parametrize("levels", ["full", "limited"])
@pytest.mark.parametrize("subsampling", ["4:2:0", "4:2:2", "4:4:4", "4:0:0"])
def test_stills(server, subsampling, levels):
    for picture in (noise(1, 1), noise(75, 53), noise(64, 48, "RGBA")):
        server.assert_as_pillow(avif(picture, subsampling=subsampling, range=levels))


@pytest.mark.parametrize("bits", [8, 10, 12])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_depths_and_matrices_that_pillow_cannot_write(server, bin_folder, channels, bits):
    rgb, bt709, bt601, ycgco, bt2020 = 0, 1, 6, 8, 9
    kinds = [(420, bt2020, 0), (420, bt601, 1), (422, bt709, 0), (444, bt709, 1), (420, ycgco, 1)]
    for kind in [*kinds, (444, rgb, 1)] if channels > 2 else kinds:
        command = [bin_folder.parent / "tests" / "write_avif", *map(str, (channels, bits, *kind))]
        file = subprocess.run(command, capture_output=True, check=True).stdout
        if not file:
            pytest.skip("this libavif has no encoder")
        expected = by_pillow(file)
        if channels == 2 and bits > 8:
            # A known difference, in the rounding of alpha.
            unchanged = server.decode(file, "unchanged").array
            np.testing.assert_allclose(unchanged, expected.pop("unchanged"), atol=1)
        server.assert_gives(file, expected, windows=1, name=str(kind))


def test_premultiplied_alpha(server):
    server.assert_as_pillow(avif(noise(75, 53, "RGBA"), alpha_premultiplied=True))


def test_an_animation_gives_its_first_frame(server):
    first = noise(60, 40)
    server.assert_as_pillow(avif(first, save_all=True, append_images=[first.rotate(90)]))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_rotations_and_mirrors_apply_only_with_exif(server, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    file = avif(noise(30, 20), exif=exif)
    assert (b"irot" in file or b"imir" in file) == (orientation != 1)
    assert server.assert_as_pillow(file).number == orientation
    server.assert_as_pillow(file, exif=True)


def test_brands(server):
    file = avif(noise(16, 16))
    server.assert_as_pillow(file[:8] + b"mif1" + file[12:])
    assert "HEIC" in server.refusal(file[:8] + b"heic" + file[12:])


def test_bad_files(server):
    file = avif(noise(32, 24))
    pixels = file.index(b"mdat") + 4
    for end in range(12, pixels):
        assert "AVIF" in server.refusal(file[:end])
    server.assert_cuts_are_bad(file, range(pixels, len(file)))
    server.assert_zeroed_tails_are_bad(file, range(pixels, len(file) - 7))
    assert "limits.image_pixels" in server.refusal(file, pixels=32 * 24 - 1)


def test_a_frame_larger_than_its_header_is_held_to_the_limit(server):
    file = bytearray(avif(noise(128, 128)))
    size = file.index(b"ispe") + 8
    file[size : size + 8] = (8).to_bytes(4, "big") * 2
    assert Image.open(io.BytesIO(file)).size == (8, 8)
    assert "cannot be decoded" in server.refusal(bytes(file), pixels=100)
