import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from tests.data.codecs.pictures import noise
from tests.data.codecs.server import by_pillow, encoded

tifffile = pytest.importorskip("tifffile")

LAYOUTS = [
    {"rowsperstrip": 7},
    {"tile": (16, 32), "compression": "zlib"},
    {"byteorder": ">", "rowsperstrip": 10},
    {"bigtiff": True, "compression": "zlib"},
]


@pytest.fixture(autouse=True)
def _library(server):
    server.need("TIFF")


def values(dtype, *channels):
    size = 37 * 45 * int(np.prod(channels)) * np.dtype(dtype).itemsize
    return np.frombuffer(np.random.default_rng(0).bytes(size), dtype).reshape(37, 45, *channels)


def written(array, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, array, **options)
    return file.getvalue()


def with_tags(file, **numbers):
    stream = io.BytesIO(file)
    with tifffile.TiffFile(stream) as tiff:
        for name, number in numbers.items():
            tiff.pages[0].tags[name].overwrite(number)
    return stream.getvalue()


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "PA", "RGB", "RGBA", "RGBX", "CMYK"])
def test_pillows_own(server, mode):
    picture = noise(45, 37, mode) if mode in ("LA", "RGBA", "CMYK") else noise(45, 37).convert(mode)
    codings = ["raw", "tiff_lzw", "tiff_adobe_deflate", "packbits", "lzma", "zstd"]
    codings += ["group3", "group4"] * (mode == "1") + ["jpeg"] * (mode in ("L", "RGB", "CMYK"))
    for coding in codings:
        file = encoded(picture, "TIFF", compression=coding, strip_size=1200)
        assert not server.assert_as_pillow(file, name=coding).damage


@pytest.mark.parametrize("coding", ["jpeg", "tiff_lzw"])
def test_ycbcr(server, coding):
    picture = noise(45, 37).convert("YCbCr")
    server.assert_as_pillow(encoded(picture, "TIFF", compression=coding, strip_size=1200))
    tiles = written(values("u1", 3), photometric="ycbcr", subsampling=(1, 1), **LAYOUTS[1])
    server.assert_as_pillow(tiles)


@pytest.mark.parametrize(("across", "down"), [(2, 1), (2, 2), (4, 2)])
def test_subsampled_ycbcr(server, across, down):
    random, unit = np.random.default_rng(0), across * down + 2
    sizes = [-(-45 // across) * -(-rows // down) * unit for rows in (8, 8, 8, 8, 5)]
    strips = (zlib.compress(random.bytes(size)) for size in sizes)
    form = {"shape": (37, 45, 3), "dtype": "u1", "compression": "zlib", "rowsperstrip": 8}
    file = written(strips, photometric="ycbcr", subsampling=(1, 1), **form)
    server.assert_as_pillow(with_tags(file, YCbCrSubSampling=(across, down)))


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize(
    ("channels", "options"),
    [
        (3, {"photometric": "rgb"}),
        (4, {"photometric": "rgb", "extrasamples": ["unassalpha"]}),
        (4, {"photometric": "rgb", "extrasamples": ["assocalpha"]}),
        (4, {"photometric": "separated"}),
    ],
    ids=str,
)
def test_colour_in_every_layout(server, dtype, channels, options):
    array = values(dtype, channels)
    expected = by_pillow(written(array, **options)) | {"unchanged": array}
    for layout in LAYOUTS:
        server.assert_gives(written(array, **options, **layout), expected, name=layout)
        planes = written(array.transpose(2, 0, 1), planarconfig="separate", **options, **layout)
        server.assert_gives(planes, expected, name=f"planar {layout}")


@pytest.mark.parametrize("dtype", ["u2", "i2", "i4", "f4"])
def test_deep_gray(server, dtype):
    array = values("u2") if dtype == "u2" else (values("i2") / 100).astype(dtype)
    expected = by_pillow(written(array)) | {"unchanged": array}
    for layout in LAYOUTS:
        server.assert_gives(written(array, **layout), expected, name=layout)


@pytest.mark.parametrize("bits", [1, 2, 4, 8])
def test_packed_gray_and_palettes(server, bits):
    packed = {"ImageWidth": 45 * 8 // bits - 1 + bits // 8, "BitsPerSample": bits}
    for photometric in ("minisblack", "miniswhite"):
        server.assert_as_pillow(with_tags(written(values("u1"), photometric=photometric), **packed))
    colors = values("u2").ravel()[:768]
    file = written(values("u1"), colormap=colors.reshape(3, 256))
    server.assert_as_pillow(with_tags(file, ColorMap=colors[: 3 << bits].tolist(), **packed))


def test_12_bits_are_scaled(server):
    file = with_tags(written(values("u1")), ImageWidth=30, BitsPerSample=12)
    levels = np.asarray(Image.open(io.BytesIO(file)))
    server.assert_gives(file, {"unchanged": levels, "gray": (levels >> 4).astype(np.uint8)})


def test_reversed_bits_a_predictor_and_a_second_page(server):
    picture = noise(45, 37)
    fax = {"compression": "group4", "tiffinfo": {266: 2}}
    server.assert_as_pillow(encoded(picture.convert("1"), "TIFF", **fax))
    server.assert_as_pillow(encoded(picture, "TIFF", compression="tiff_lzw", tiffinfo={317: 2}))
    server.assert_as_pillow(encoded(picture, "TIFF", save_all=True, append_images=[noise(9, 9)]))


def test_a_file_cut_anywhere_is_bad(server):
    picture = noise(9, 8)
    # Pillow puts the directory before raw pixels, and libtiff after compressed ones.
    last = encoded(picture.quantize(), "TIFF", compression="tiff_lzw")
    tiles = written(values("u1")[:17, :17], tile=(16, 16))
    for file in (encoded(picture, "TIFF"), last, tiles):
        server.assert_cuts_are_bad(file, range(4, len(file), 3))


def test_bad_files(server):
    tiles = written(values("u1"), tile=(16, 16), compression="zlib")
    assert "limits.image_pixels" in server.refusal(tiles, pixels=1000)
    huge = with_tags(tiles, TileWidth=2**20, TileLength=2**20)
    assert "limits.sample_bytes" in server.refusal(huge)
    assert "tiles hold" in server.refusal(with_tags(tiles, TileLength=2**16), pixels=10**5)
    assert "compression 34712" in server.refusal(with_tags(tiles, Compression=34712))
    last_tile = tiles.rindex(b"\x78\x9c")
    assert "cannot be decoded" in server.refusal(tiles[:last_tile].ljust(len(tiles), b"\xff"))
    assert "1 samples of 64 bits" in server.refusal(written(values("f8")))
    bands = written(values("u1", 5), photometric="minisblack", planarconfig="contig")
    assert "5 samples of 8 bits" in server.refusal(bands)
    assert "interpretation is 8" in server.refusal(encoded(noise(9, 9, "LAB"), "TIFF"))
    assert "cannot be decoded" in server.refusal(b"II*\0" + struct.pack("<IHI", 8, 0, 0))
