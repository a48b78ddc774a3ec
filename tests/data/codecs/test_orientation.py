import struct
import zlib

import pytest
from PIL import Image, PngImagePlugin

from tests.data.codecs.pictures import noise
from tests.data.codecs.server import encoded

PICTURE = noise(83, 70)


def exif(orientation, order="<"):
    tags = Image.Exif()
    tags.endian = order
    tags[271] = "a camera's maker"
    if orientation is not None:
        tags[274] = orientation
    return tags.tobytes()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WebP", "TIFF"])
@pytest.mark.parametrize("orientation", range(10))
def test_every_orientation(server, kind, orientation):
    server.need(kind)
    file = encoded(PICTURE, kind, exif=exif(orientation, "<>"[orientation % 2]))
    found = server.assert_as_pillow(file, exif=True).number
    assert found == (orientation if 1 <= orientation <= 8 else 1)
    # Unasked, Pillow turns only a TIFF.
    server.assert_as_pillow(file, windows=1)


@pytest.mark.parametrize("mode", ["L", "LA", "I;16", "RGBA"])
def test_every_size_of_pixel(server, mode):
    server.assert_as_pillow(encoded(PICTURE.convert(mode), "PNG", exif=exif(7)), exif=True)


@pytest.mark.parametrize("xmp", [b'<a tiff:Orientation="6"/>', b"<tiff:Orientation>6</tiff:"])
@pytest.mark.parametrize("kind", ["JPEG", "WebP"])
def test_xmp_counts_only_where_exif_is_silent(server, kind, xmp):
    server.need(kind)
    for stated, expected in ((None, 6), (3, 3), (0, 1)):
        file = encoded(PICTURE, kind, xmp=xmp, exif=exif(stated))
        assert server.assert_as_pillow(file, exif=True, windows=0).number == expected


def test_the_other_places_in_a_png(server):
    profile = f"\nexif\n{len(exif(8))}\n" + exif(8).hex("\n", -36)
    texts = {"Raw profile type exif": profile, "XML:com.adobe.xmp": 'tiff:Orientation="8"'}
    files = []
    for key, text in texts.items():
        for add in ("add_text", "add_itxt"):
            for packed in (False, True):
                info = PngImagePlugin.PngInfo()
                getattr(info, add)(key, text, zip=packed)
                files.append(encoded(PICTURE, "PNG", pnginfo=info))
    plain, chunk = encoded(PICTURE, "PNG"), b"eXIf" + exif(8)[6:]
    late = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    for file in [*files, plain[:-12] + late + plain[-12:]]:
        assert server.assert_as_pillow(file, exif=True, windows=0).number == 8


def test_broken_metadata_means_upright(server):
    for broken in (b"Exif\0\0junk", exif(6)[:30], b"Exif\0\0II*\0\xff\xff\xff\xff"):
        decoded = server.decode(encoded(PICTURE, "JPEG", exif=broken), exif=True)
        assert (decoded.number, decoded.array.shape) == (1, (70, 83, 3))


def test_real_photos(server, data):
    files = sorted((data / "formats/exif-orientation").glob("*.jpg"))
    found = [server.assert_as_pillow(f.read_bytes(), exif=True, windows=1).number for f in files]
    assert set(found) == set(range(1, 9))
