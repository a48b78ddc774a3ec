import numpy as np
import pytest

from tests.data.codecs.pictures import noise
from tests.data.codecs.server import by_pillow, encoded


def levels(greatest, channels):
    return np.random.default_rng(greatest).integers(0, greatest + 1, (9, 21, channels))


def pnm(values, greatest, plain):
    height, width, channels = values.shape
    kind = (2 if channels == 1 else 3) + (0 if plain else 3)
    header = f"P{kind}\r\n# a comment\n{width}\t{height} # another\r{greatest}\n".encode()
    if plain:
        return header + " # row\n".join(" ".join(map(str, row.flat)) for row in values).encode()
    return header + values.astype(">u2" if greatest > 255 else "u1").tobytes()


@pytest.mark.parametrize("mode", ["1", "L", "RGB"])
def test_pillows_own(server, mode):
    file = encoded(noise(21, 5).convert(mode), "PPM")
    server.assert_as_pillow(file + b"a second picture")
    server.assert_cuts_are_bad(file, range(3, len(file)))


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("channels", [1, 3])
def test_every_range_of_levels(server, channels, plain):
    for greatest in (1, 2, 6, 100, 255, 256, 510, 4095, 65535):
        values = levels(greatest, channels)
        file = pnm(values, greatest, plain)
        expected = by_pillow(file)
        if channels == 3 and greatest > 255:
            expected["unchanged"] = np.rint(values / greatest * 65535).astype(np.uint16)
        server.assert_gives(file, expected, name=greatest)
        server.assert_cuts_are_bad(file, [len(file) * 6 // 10, len(file) - 6])


def test_plain_bits_need_no_spaces(server):
    server.assert_as_pillow(b"P1\n5 3\n01101\n1 0 0 # more\n1 1 00010")


def test_bad_files(server):
    assert "above its greatest" in server.refusal(b"P2 2 1 9 3 10")
    assert "where a number should be" in server.refusal(b"P2 2 1 9 3 4x")
    assert "where a number should be" in server.refusal(b"P5 4294967297 1 255 a")
    assert "from 1 to 65535" in server.refusal(b"P5 1 1 0 a")
    assert "limits.image_pixels" in server.refusal(b"P5 100000 100000 255 a")
    assert "cut short" in server.refusal(b"P3 10000 10000 255 1")
