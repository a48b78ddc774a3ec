import io
import struct

import numpy as np
import pytest

from tests.pipeline.pixels.runs import difference

soundfile = pytest.importorskip("soundfile")


@pytest.fixture(autouse=True)
def _library(server):
    server.need("FLAC")


def sound(kind, subtype="PCM_16", channels=2, frames=9001, **options):
    file = io.BytesIO()
    samples = np.random.default_rng(0).uniform(-1, 1, (frames, channels))
    soundfile.write(file, samples, 22050, subtype, format=kind, **options)
    return file.getvalue()


def assert_as_soundfile(server, file, like=None):
    expected, rate = soundfile.read(io.BytesIO(like or file), dtype="float32", always_2d=True)
    decoded = server.decode(file, "audio")
    assert (difference(decoded.array, expected), decoded.number) == (None, rate)


@pytest.mark.parametrize("kind", ["WAV", "WAVEX", "RF64", "FLAC"])
def test_every_coding(server, kind):
    codings = ["PCM_S8", "PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW"]
    for coding in codings:
        for channels in (1, 2, 6) if soundfile.check_format(kind, coding) else ():
            assert_as_soundfile(server, sound(kind, coding, channels))


def test_every_container(server):
    # The first two have no header to know them by, and the others have tests of their own.
    for kind in sorted(soundfile.available_formats().keys() - {"RAW", "SD2", "MP3", "OGG"}):
        assert_as_soundfile(server, sound(kind, None, channels=1))


def test_rarer_wavs(server):
    for coding in ("IMA_ADPCM", "MS_ADPCM"):
        assert_as_soundfile(server, sound("WAV", coding))
    assert_as_soundfile(server, sound("WAV", endian="BIG"))
    assert_as_soundfile(server, sound("WAV", frames=0))


def test_files_written_to_a_pipe(server):
    wav, flac = sound("WAV"), sound("FLAC")
    for size in (struct.pack("<I", 0xFFFFFFFF), struct.pack("<I", 0x7FFFF000), bytes(4)):
        assert_as_soundfile(server, wav[:4] + size + wav[8:40] + size + wav[44:], like=wav)
    empty = sound("WAV", frames=0)
    assert_as_soundfile(server, empty + b"LIST\x04\0\0\0INFO", like=empty)
    no_length = flac[:22] + bytes(4) + flac[26:]
    assert_as_soundfile(server, no_length, like=flac)
    assert "limits.sample_bytes" in server.refusal(no_length, "audio", size=1000)


def test_id3_tags(server):
    flac = sound("FLAC")
    tagged = b"ID3\x03\0\0\0\0\x01\x02" + bytes(130) + flac + b"TAG".ljust(128, b"a")
    assert_as_soundfile(server, tagged, like=flac)


@pytest.mark.parametrize("kind", ["WAV", "RF64", "FLAC", "AIFF", "AU", "CAF", "W64", "NIST"])
def test_cuts_and_limits(server, kind):
    file = sound(kind)
    for end in [*range(200), *range(200, len(file), 499), len(file) - 1]:
        server.refusal(file[:end], "audio")
    assert "cut short" in server.refusal(file[: len(file) * 6 // 10], "audio")
    assert server.decode(file, "audio", size=9001 * 8).array.shape == (9001, 2)
    assert "limits.sample_bytes" in server.refusal(file, "audio", size=9001 * 8 - 1)


def test_bad_files(server):
    flac = sound("FLAC")
    assert "FLAC" in server.refusal(flac[:5000] + bytes(20) + flac[5020:], "audio")
    assert "no sound" in server.refusal(sound("WAV")[:20] + b"\x55\0" + sound("WAV")[22:], "audio")
    assert "looks like an HTML page" in server.refusal(b"<html><title>404</title>", "audio")
    assert "looks like MP4 audio" in server.refusal(b"\0\0\0\x20ftypM4A " + bytes(99), "audio")
    assert "empty" in server.refusal(b"", "audio")


def test_files_from_other_tools(server, data):
    files = [f for f in sorted((data / "formats").rglob("*")) if f.suffix in (".wav", ".flac")]
    assert files
    for file in files:
        try:
            soundfile.info(file)
        except soundfile.LibsndfileError:
            assert "cannot be decoded" in server.refusal(file.read_bytes(), "audio")
        else:
            assert_as_soundfile(server, file.read_bytes())
