"""MP3, Vorbis and Opus. soundfile has other builds of the decoders, so its last bits differ."""

import io
import re
import struct

import numpy as np
import pytest

soundfile = pytest.importorskip("soundfile")

ID3V2 = b"ID3\x03\0\0\0\0\x01\x02" + bytes(130)
ID3V1 = b"TAG".ljust(128, b"a")
LOSSY = [("MP3", "MPEG_LAYER_III"), ("OGG", "VORBIS"), ("OGG", "OPUS")]


@pytest.fixture(autouse=True)
def _library(server):
    server.need("MP3")


def sound(kind="MP3", coding=None, rate=48000, channels=2, seconds=1.3):
    """Noise and then a quiet tone, so that the bit rate falls."""
    frames = int(rate * seconds)
    samples = np.random.default_rng(0).uniform(-0.5, 0.5, (frames, channels))
    samples[frames // 4 :] = 0.01 * np.sin(np.arange(frames // 4, frames) / 9)[:, None]
    file = io.BytesIO()
    soundfile.write(file, samples, rate, coding, format=kind)
    return file.getvalue()


def assert_near_soundfile(server, file, like=None):
    expected, rate = soundfile.read(io.BytesIO(like or file), dtype="float32", always_2d=True)
    decoded = server.decode(file, "audio")
    assert (decoded.array.shape, decoded.number) == (expected.shape, rate)
    np.testing.assert_allclose(decoded.array, expected, atol=1e-5)


def without_xing_frame(file):
    return file[file.index(file[:2], 4) :]


@pytest.mark.parametrize(("kind", "coding"), LOSSY)
def test_codings(server, kind, coding):
    for rate, channels in ((48000, 2), (48000, 1), (16000, 2), (8000, 1)):
        assert_near_soundfile(server, sound(kind, coding, rate, channels))


def test_an_mp3_among_tags_and_padding(server):
    file = sound(rate=44100)
    for other in (ID3V2 + file + ID3V1, (ID3V2 * 2) + bytes(77) + file, file + bytes(3000)):
        assert_near_soundfile(server, other, like=file)


def test_an_mp3_in_a_wav(server):
    file = sound()
    chunks = b"fmt " + struct.pack("<IHHIIHH", 16, 0x55, 2, 48000, 16000, 1, 0)
    chunks += b"data" + struct.pack("<I", len(file)) + file
    wav = b"RIFF" + struct.pack("<I", 4 + len(chunks)) + b"WAVE" + chunks
    assert_near_soundfile(server, wav, like=file)


def test_an_mp3_that_does_not_state_its_length_is_read_to_its_end(server):
    file = sound()
    bare = without_xing_frame(file)
    expected = soundfile.read(io.BytesIO(file), dtype="float32")[0]
    assert soundfile.info(io.BytesIO(bare)).frames < len(expected), "its guess should be too low"
    decoded = server.decode(bare + ID3V1, "audio").array
    delay = 576 + 529  # The encoder's and the decoder's, which only that frame tells to skip.
    np.testing.assert_allclose(decoded[delay : delay + len(expected)], expected, atol=1e-5)
    assert len(server.decode(bare + bare, "audio").array) == 2 * len(decoded)
    assert "cut short" in server.refusal(bare[:-1], "audio")
    assert "cut short" in server.refusal(bare[:2000].ljust(len(bare), b"\0"), "audio")
    assert "limits.sample_bytes" in server.refusal(bare, "audio", size=100_000)


@pytest.mark.parametrize(("kind", "coding"), LOSSY)
def test_no_sound_is_lost_in_silence(server, kind, coding):
    file = sound(kind, coding)
    boundaries = [found.start() for found in re.finditer(re.escape(file[:2]), file)]
    for end in [*range(4, len(file), 37), *boundaries[1:], len(file) - 1]:
        assert "cut short" in server.refusal(file[:end], "audio"), end
    # Nothing checks the inside of an MP3's last frame.
    for end in range(400, boundaries[-1] if kind == "MP3" else len(file) - 8, 101):
        assert "cut short" in server.refusal(file[:end].ljust(len(file), b"\0"), "audio"), end
    assert "encode it again" in server.refusal(file + file, "audio")
    middle = boundaries[len(boundaries) // 2]
    server.refusal(file[: middle - 300] + bytes(600) + file[middle + 300 :], "audio")
