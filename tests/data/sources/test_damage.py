"""A container that is cut or has a run of zeros gives all its samples, or an error."""

import gzip
import io
import itertools
import random
import struct
import tarfile
import zipfile

import numpy as np
import pytest

from tests.cli.outputs import indices, parse_lines
from tests.data.sources.writers import image_record, tf_record, write_tar

SAMPLES = 96
RANDOM = np.random.default_rng(0)
ROWS = RANDOM.integers(1, 256, (SAMPLES, 3072), np.uint8)
TOKENS = np.minimum(RANDOM.zipf(1.3, 20000), 50000)


def as_tar(rows, first=0):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w", format=tarfile.GNU_FORMAT) as tar:
        for i, row in enumerate(rows, first):
            member = tarfile.TarInfo(f"{i:03}.x")
            member.size = row.size
            tar.addfile(member, io.BytesIO(row.tobytes()))
    return file.getvalue()


def as_npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def containers():
    """For each: its files, of which the first is damaged, its source, and its column."""
    records = [image_record(1, row.tobytes()) for row in ROWS]
    offsets = [0, *itertools.accumulate(map(len, records))][:-1]
    rec = {"a.rec": b"".join(records)}
    idx = {"a.idx": "".join(f"{i}\t{at}\n" for i, at in enumerate(offsets)).encode()}
    recordio = {"type": "recordio", "path": "a.rec"}, "image"
    tar = {"type": "webdataset", "path": "a"}, "x"
    tf = b"".join(tf_record(x=[row[:900].tobytes()]) for row in ROWS)
    llm_c = struct.pack("<3i", 20240520, 1, ROWS.size // 2).ljust(1024, b"\0")
    lines = b"".join(
        b"%d,%s\n" % (i, row[:400].tobytes().hex().encode()) for i, row in enumerate(ROWS)
    )
    return {
        "tar": ({"a": as_tar(ROWS)}, *tar),
        "joined_tars": ({"a": as_tar(ROWS[:50]) + as_tar(ROWS[50:], 50)}, *tar),
        "tar_gz": ({"a": gzip.compress(as_tar(ROWS))}, *tar),
        "rec": (rec | idx, *recordio),
        "rec_index": (idx | rec, *recordio),
        "tfrecord": ({"a": tf}, {"type": "tfrecord", "path": "a"}, "x"),
        "npy": ({"a": as_npy(ROWS)}, {"type": "npy", "columns": {"x": "a"}}, "x"),
        "idx": (
            {"a": struct.pack(">4I", 0x803, SAMPLES, 48, 64) + ROWS.tobytes()},
            {"type": "idx", "images": "a"},
            "image",
        ),
        "cifar": (
            {"test_batch.bin": b"".join(b"\1" + row.tobytes() for row in ROWS)},
            {"type": "cifar", "path": ".", "split": "test"},
            "image",
        ),
        "tokens": (
            {"a": llm_c + ROWS.tobytes()},
            {"type": "tokens", "path": "a", "dtype": "uint16", "length": 1536},
            "tokens",
        ),
        "manifest_gz": (
            {"a": gzip.compress(b"i,x\n" + lines)},
            {"type": "manifest", "path": "a"},
            "x",
        ),
    }


def damages(name, whole, draw):
    """Each run is longer than a tar's padding plus a sample: a shorter one looks like padding."""
    least = min(16384, len(whole) // 4)
    for _ in range(4):
        yield whole[: draw.randrange(len(whole))]
        at = draw.randrange(1, len(whole) - least)
        yield whole[:at] + bytes(len(whole) - at)
        length = draw.randrange(least, len(whole) - at + 1)
        yield whole[:at] + bytes(length) + whole[at + length :]
    if name == "rec_index":
        lines = whole.splitlines(keepends=True)
        for count in [0, *draw.sample(range(SAMPLES), 3)]:
            yield b"".join(lines[:count])


@pytest.mark.parametrize(("name", "container"), containers().items(), ids=containers())
def test_damage_is_never_taken_for_the_end_or_for_data(tmp_path, pipeline, run, name, container):
    files, source, column = container
    for file, content in files.items():
        (tmp_path / file).write_bytes(content)
    file = pipeline(source, column)
    whole = run(file, "--digest").stdout
    assert indices(parse_lines(whole)) == list(range(SAMPLES))
    target, content = next(iter(files.items()))
    refused = 0
    for damaged in damages(name, content, random.Random(name)):
        (tmp_path / target).write_bytes(damaged)
        done = run(file, "--digest", check=False)
        if done.returncode == 0:
            assert done.stdout == whole
        else:
            assert done.returncode in (1, 2)
            assert target in done.stderr
            refused += 1
    assert refused >= 8


@pytest.mark.parametrize(
    "array",
    [
        np.zeros((100, 4096), np.uint8),
        np.repeat([1, 0], 5000),
        np.repeat([0, 1, 2], 5000),
        (RANDOM.random((500, 1024)) < 0.0005).astype(np.float32),
        np.concatenate([ROWS, np.zeros((1, 3072), np.uint8)]),
    ],
    ids=["blank", "positives first", "sorted labels", "sparse", "one black picture"],
)
def test_zeros_that_are_data(tmp_path, load, array):
    np.save(tmp_path / "x.npy", array)
    np.testing.assert_array_equal(load({"type": "npy", "columns": {"x": "x.npy"}}, "x"), array)


def test_labels_that_were_not_all_written(tmp_path, load, error):
    labels = RANDOM.integers(0, 10, 5000) * (np.arange(5000) < 3000)
    np.save(tmp_path / "y.npy", labels)
    source = {"type": "npy", "columns": {"y": "y.npy"}}
    assert "y.npy has only zeros from about byte 2" in error(source, "y")
    np.testing.assert_array_equal(load(source | {"accept": ["zeros"]}, "y"), labels)


def test_a_shard_of_tokens_that_was_never_written(tmp_path, error):
    TOKENS.astype("<u2").tofile(tmp_path / "0.bin")
    (tmp_path / "1.bin").write_bytes(bytes(40000))
    source = {"type": "tokens", "path": "?.bin", "dtype": "uint16", "length": 8}
    assert "1.bin has only zeros from about byte 0 to 40000" in error(source, "tokens")


def test_a_second_array_in_one_file(tmp_path, load, error):
    (tmp_path / "x.npy").write_bytes(as_npy(np.arange(3)) * 2)
    source = {"type": "npy", "columns": {"x": "x.npy"}}
    assert "more bytes than its header accounts for" in error(source, "x")
    assert load(source | {"leave_out": ["trailing"]}, "x").tolist() == [0, 1, 2]


def test_what_follows_a_tar(tmp_path, load, error):
    shard = write_tar(tmp_path / "a.tar", [("1.a", b"x")])
    shard.write_bytes(shard.read_bytes() + b"a signature")
    source = {"type": "webdataset", "path": "a.tar"}
    assert "11 bytes that are no tar follow its end" in error(source, "a")
    assert load(source | {"leave_out": ["trailing"]}, "a") == [b"x"]


@pytest.mark.parametrize("written", ["uint16", "uint32", "int64"])
@pytest.mark.parametrize("read", ["uint16", "uint32", "int64"])
def test_tokens_of_another_width(tmp_path, load, error, written, read):
    TOKENS.astype(written).tofile(tmp_path / "t.bin")
    source = {"type": "tokens", "path": "t.bin", "dtype": read, "length": 100}
    if written == read:
        np.testing.assert_array_equal(load(source, "tokens").ravel(), TOKENS)
    else:
        assert f"and source.dtype says {read}" in error(source, "tokens")
        assert load(source | {"accept": ["format"]}, "tokens").dtype == read


@pytest.mark.parametrize(
    ("vocabulary", "dtype"), [(4, "uint16"), (256, "uint8"), (2**32, "uint32")]
)
def test_tokens_of_any_vocabulary(tmp_path, load, vocabulary, dtype):
    tokens = RANDOM.integers(0, vocabulary, 10000).astype(dtype)
    tokens.tofile(tmp_path / "t.bin")
    source = {"type": "tokens", "path": "t.bin", "dtype": dtype, "length": 100}
    np.testing.assert_array_equal(load(source, "tokens").ravel(), tokens)


def test_files_that_are_not_tokens(tmp_path, error):
    with zipfile.ZipFile(tmp_path / "zip", "w") as archive:
        archive.writestr("data", TOKENS.tobytes())
    (tmp_path / "gzip").write_bytes(gzip.compress(TOKENS.tobytes()))
    (tmp_path / "text").write_text('{"text": "Some words."}\n' * 100)
    (tmp_path / "Megatron").write_bytes(b"MMIDIDX\0\0" + TOKENS.tobytes())
    for name in ["zip", "gzip", "text", "Megatron"]:
        source = {"type": "tokens", "path": name, "dtype": "uint16", "length": 8}
        assert name in error(source, "tokens").split(": it is ")[1]


@pytest.mark.parametrize(
    ("array", "holes"),
    [
        (RANDOM.random((500, 256), np.float32), [(100, 150), (300, 350)]),
        (RANDOM.random((500, 256), np.float32), [(0, 350)]),
        (RANDOM.random(20000, np.float32), [(6000, 20000)]),
        (RANDOM.integers(1, 11, 20000), [(6000, 20000)]),
        (np.repeat([0, 1, 2, 3], 5000), [(16000, 20000)]),
    ],
    ids=["two holes", "start", "targets", "labels from 1", "sorted labels"],
)
def test_holes_in_arrays(tmp_path, error, array, holes):
    for begin, end in holes:
        array[begin:end] = 0
    np.save(tmp_path / "x.npy", array)
    assert "x.npy has only zeros" in error({"type": "npy", "columns": {"x": "x.npy"}}, "x")


def test_tokens_that_are_padded_with_zeros(tmp_path, load):
    rows = RANDOM.integers(1, 50000, (300, 4096)).astype("<u2")
    rows[np.arange(4096) >= RANDOM.integers(10, 4096, (300, 1))] = 0
    rows.tofile(tmp_path / "a.bin")
    source = {"type": "tokens", "path": "a.bin", "dtype": "uint16", "length": 4096}
    np.testing.assert_array_equal(load(source, "tokens"), rows)


@pytest.mark.parametrize(("stored", "said"), [("uint32", "uint16"), ("uint16", "uint32")])
def test_the_wrong_width_of_a_tiny_vocabulary(tmp_path, error, stored, said):
    RANDOM.integers(0, 5, 8000).astype(stored).tofile(tmp_path / "a.bin")
    source = {"type": "tokens", "path": "a.bin", "dtype": said, "length": 8}
    assert f"look like {stored}" in error(source, "tokens")
