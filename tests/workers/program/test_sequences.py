"""`pad` and `concat`."""

import io
import json

import numpy as np
import pytest

from tests.pipeline.pixels.runs import difference, op
from tests.workers.program.sources import lines, noise, shard

NPY = op("decode_npy")


def rows_of(batch, values):
    return [values[i] if i >= 0 else values[0][:0] for i in batch["index"]]


def assert_padded(batch, name, values, value=0, multiple_of=1, length=None, truncate=False):
    rows = [row[:length] for row in rows_of(batch, values)]
    longest = max(map(len, rows)) if max(batch["index"]) >= 0 else 1
    width = length or -(-longest // multiple_of) * multiple_of
    expected = np.full((len(rows), width, *rows[0].shape[1:]), value, rows[0].dtype)
    for padded, row in zip(expected, rows, strict=True):
        padded[: len(row)] = row
    assert difference(batch[name], expected) is None
    assert difference(batch[f"{name}_length"], np.int64([len(row) for row in rows])) is None


def assert_joined(batch, name, values):
    rows = rows_of(batch, values)
    assert difference(batch[name], np.concatenate(rows)) is None
    assert difference(batch[f"{name}_offsets"], np.cumsum([0, *map(len, rows)])) is None


def assert_all(load, source, chain, values, *flags, **keys):
    pads = {
        "plain": {},
        "rounded": {"value": 101, "multiple_of": 8},
        "fixed": {"value": 7, "length": 40},
        "cut": {"length": 5, "truncate": True},
    }
    fields = {name: [*chain, op("pad", **arguments)] for name, arguments in pads.items()}
    batches = load(source, fields | {"joined": [*chain, op("concat")]}, *flags, **keys)
    for batch in batches:
        for name, arguments in pads.items():
            assert_padded(batch, name, values, **arguments)
        assert_joined(batch, "joined", values)
    return [i for batch in batches for i in batch["index"]]


def test_tokens_from_a_manifest(load, tmp_path):
    values = [noise(n * 7 % 37, dtype=np.int32, seed=n).astype(np.int64) for n in range(100)]
    source = lines(tmp_path, [{"ids": value.tolist()} for value in values])
    keys = {"batch_size": 16, "shuffle": True, "last_batch": "pad"}
    assert sorted(assert_all(load, source, ["ids"], values, **keys)) == [-1] * 12 + [*range(100)]
    # A batch of one empty row, and on this rank one of only padding.
    assert assert_all(load, source, ["ids"], values, "--shard", "0/99") == [0, 99]
    assert assert_all(load, source, ["ids"], values, "--shard", "1/99") == [1, -1]


@pytest.mark.parametrize(
    ("dtype", "rest", "on_error"),
    [("uint8", (), "mask"), ("float16", (3,), "replace"), ("float64", (2, 2), "mask")],
)
def test_arrays_among_bad_samples(load, tmp_path, dtype, rest, on_error):
    values = [noise(n * 5 % 23, *rest, dtype=dtype, seed=n) for n in range(30)]
    bad = {3, 8, 9, 10, 11, 29}
    source = shard(tmp_path, [{"npy": b"?" if n in bad else v} for n, v in enumerate(values)])
    index = assert_all(load, source, ["npy", NPY], values, batch_size=4, on_error=on_error)
    assert not bad & set(index)
    assert index.count(-1) == (len(bad) if on_error == "mask" else 0)


def test_rows_that_take_several_slots(load, tmp_path):
    values = [noise(length, dtype=np.int16, seed=length) for length in [5_000_001, 3, 900_000]]
    fields = {"padded": ["npy", NPY, op("pad", value=-2)], "joined": ["npy", NPY, op("concat")]}
    (batch,) = load(shard(tmp_path, [{"npy": value} for value in values]), fields, batch_size=3)
    assert_padded(batch, "padded", values, value=-2)
    assert_joined(batch, "joined", values)


def test_a_scalar_is_a_row_of_one(load, tmp_path):
    (batch,) = load(lines(tmp_path, [{"n": 3}, {"n": 4}]), {"n": ["n", op("concat")]}, batch_size=2)
    assert_joined(batch, "n", np.int64([[3], [4]]))


def test_audio_is_soundfiles(stoker, load, tmp_path):
    soundfile = pytest.importorskip("soundfile")
    if "FLAC" not in json.dumps(json.loads(stoker("doctor", "--json", check=False).stdout)):
        pytest.skip("this build has no libsndfile")
    samples, values = [], []
    for number, kind in enumerate(["wav", "flac"] * 3):
        file = io.BytesIO()
        sound = np.random.default_rng(number).uniform(-1, 1, (1000 + 777 * number, 2))
        soundfile.write(file, sound, 16000, format=kind)
        samples.append({kind: file.getvalue()})
        values.append(soundfile.read(io.BytesIO(file.getvalue()), dtype="float32")[0])
    samples[3]["flac"] = samples[3]["flac"][:-900]
    fields = {
        "padded": ["wav;flac", op("decode_audio"), op("pad")],
        "joined": ["wav;flac", op("decode_audio"), op("cast", dtype="float16"), op("concat")],
    }
    (batch,) = load(shard(tmp_path, samples), fields, batch_size=6, on_error="mask")
    assert batch["index"] == [0, 1, 2, -1, 4, 5]
    assert_padded(batch, "padded", values)
    assert_joined(batch, "joined", [value.astype(np.float16) for value in values])
