"""`decode_audio`'s `sample_rate` and `channels`."""

import io

import numpy as np
import pytest

from tests.pipeline.pixels.runs import op
from tests.workers.program.sources import shard

soundfile = pytest.importorskip("soundfile")


@pytest.fixture(autouse=True)
def _library(stoker):
    if "libsndfile" not in stoker("doctor", "--json", check=False).stdout:
        pytest.skip("this build has no libsndfile")


def clip(frames, channels=1):
    return np.random.default_rng(frames).uniform(-1, 1, (frames, channels)).astype(np.float32)


def wav(samples, rate=16000):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, "FLOAT", format="WAV")
    return {"wav": file.getvalue()}


def sound_field(**keys):
    return {"sound": ["wav", op("decode_audio", **keys), op("concat")]}


def rows(batch):
    return np.split(batch["sound"], batch["sound_offsets"][1:-1])


def test_resampling_is_torchaudios(load, tmp_path):
    torch = pytest.importorskip("torch")
    resample = pytest.importorskip("torchaudio.functional").resample
    rates = [8000, 11025, 16000, 22050, 44100, 48000, 16016, 192000]
    clips = [(clip(frames, 2), rate) for rate in rates for frames in (1, 30, 2999)]
    # At this length torchaudio's rounding drops the last frame.
    clips.append((clip(441 * 500 + 328, 2), 44100))
    assert len(clips[-1][0]) * 160 % 441 == 1
    source = shard(tmp_path, [wav(*each) for each in clips])
    (batch,) = load(source, sound_field(sample_rate=16000), batch_size=len(clips))
    for row, (samples, rate) in zip(rows(batch), clips, strict=True):
        given = torch.from_numpy(samples.T.copy())
        for dtype, tolerance in ((torch.float64, 1e-6), (torch.float32, 1e-3)):
            expected = resample(given.to(dtype), rate, 16000).numpy().T
            assert row.shape == expected.shape
            np.testing.assert_allclose(row, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("rate", [44101, 7919])
def test_a_ratio_whose_full_kernel_would_take_gigabytes(load, tmp_path, rate):
    def tone(frames, rate):
        return np.sin(2 * np.pi * 440 * np.arange(frames) / rate)[:, None]

    source = shard(tmp_path, [wav(tone(rate, rate), rate)])
    (batch,) = load(source, sound_field(sample_rate=16000), batch_size=1)
    assert batch["sound"].shape == (16000, 1)
    np.testing.assert_allclose(batch["sound"][20:-20], tone(16000, 16000)[20:-20], atol=2e-3)


def test_channels_are_averaged_or_repeated(load, tmp_path):
    mono, stereo, surround = clip(100), clip(101, 2), clip(102, 6)
    source = shard(tmp_path, [wav(mono), wav(stereo), wav(surround), wav(clip(0, 2))])
    (batch,) = load(source, sound_field(channels=1), batch_size=4)
    for row, given in zip(rows(batch), (mono, stereo, surround, mono[:0]), strict=True):
        np.testing.assert_allclose(row, given.mean(1, keepdims=True), atol=1e-6)
    (batch,) = load(source, sound_field(channels=2), batch_size=4, on_error="mask")
    assert batch["index"] == [0, 1, -1, 3]
    assert np.array_equal(batch["sound"], np.concatenate([mono.repeat(2, 1), stereo]))


def test_mixing_and_resampling_together(load, tmp_path):
    mono = clip(500)
    source = shard(tmp_path, [wav(mono, 8000), wav(mono.repeat(2, 1), 8000), wav(clip(0), 8000)])
    (one,) = load(source, sound_field(sample_rate=12000, channels=1), batch_size=3)
    (two,) = load(source, sound_field(sample_rate=12000, channels=2), batch_size=3)
    assert one["sound_offsets"].tolist() == [0, 750, 1500, 1500]
    assert np.array_equal(*rows(one)[:2])
    assert np.array_equal(two["sound"], one["sound"].repeat(2, 1))


@pytest.mark.parametrize(
    ("stray", "words"),
    [
        ((clip(50), 44100), ["44100 Hz", "have 16000", '"sample_rate"']),
        ((clip(50, 2), 16000), ["2 channels", "have 1", '"channels"']),
    ],
)
def test_a_clip_unlike_the_first_ones_is_bad(stoker, pipeline, load, tmp_path, stray, words):
    samples = [wav(clip(50 + number)) for number in range(12)]
    # The first clip is outvoted, and one that cannot be read has no vote.
    samples[0], samples[1], samples[9] = wav(*stray), {"wav": b"<html>"}, wav(*stray)
    source = shard(tmp_path, samples)
    for workers in (0, 1, 3):
        keys = {"batch_size": 2, "shuffle": True, "on_error": "mask"}
        batches = load(source, sound_field(), "--workers", workers, **keys)
        loaded = {index for batch in batches for index in batch["index"]}
        assert set(range(12)) - loaded == {0, 1, 9}
    done = stoker("check", pipeline(source, sound_field()), check=False)
    assert done.returncode == 1
    (finding,) = [line for line in done.stdout.splitlines() if "0009" in line]
    assert all(word in finding for word in words), finding


def test_one_key_does_not_excuse_the_other(load, tmp_path):
    source = shard(tmp_path, [wav(clip(9)), wav(clip(9)), wav(clip(9), 8000), wav(clip(9, 2))])
    fields = {"unused": ["wav"]} | sound_field(channels=1)
    assert load(source, fields, batch_size=4, on_error="mask")[0]["index"] == [0, 1, -1, 3]
    fields = sound_field(sample_rate=8000)
    assert load(source, fields, batch_size=4, on_error="mask")[0]["index"] == [0, 1, 2, -1]


def test_each_field_has_a_rate_of_its_own(load, tmp_path):
    samples = [{"a": wav(clip(9), 8000)["wav"], "b": wav(clip(7, 2), 44100)["wav"]}] * 2
    fields = {name: [name, op("decode_audio"), op("pad")] for name in "ab"}
    (batch,) = load(shard(tmp_path, samples), fields, batch_size=2)
    assert (batch["a"].shape, batch["b"].shape) == ((2, 9, 1), (2, 7, 2))


def test_a_source_whose_first_clips_are_all_bad_needs_the_keys(fault, load, tmp_path):
    source = shard(tmp_path, [{"wav": b"<html>"}] * 1000 + [wav(clip(9))])
    last = {"subset": {"indices": [1000]}, "batch_size": 1}
    assert '"sample_rate"' in fault(source, sound_field(), **last)[1]
    assert load(source, sound_field(sample_rate=16000, channels=1), **last)[0]["index"] == [1000]


def test_refusals(fault, tmp_path):
    source = shard(tmp_path, [wav(clip(1000, 3), 10)])
    assert "sample_rate" in fault(source, sound_field(sample_rate=0))[1]
    assert "channels" in fault(source, sound_field(channels=0))[1]
    assert "no one way to make 2" in fault(source, sound_field(channels=2))[1]
    assert "limits.sample_bytes" in fault(source, sound_field(sample_rate=10**6))[1]
    source = shard(tmp_path, [wav(clip(10), 2 * 10**9)])
    assert "2000000000 Hz" in fault(source, sound_field(sample_rate=1))[1]
