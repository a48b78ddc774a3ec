"""Columns that become tensors of one shape, or stay bytes."""

import zlib

import numpy as np
import pytest

from tests.pipeline.pixels.reference import rounded_to_bfloat16
from tests.pipeline.pixels.runs import difference, op
from tests.workers.program.sources import arrays, lines, noise, saved, shard

INTEGERS = ["uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64"]
FLOATS = ["float16", "float32", "float64"]
NPY = op("decode_npy")


def test_rows_of_every_type_and_rank(load, tmp_path):
    columns = {
        dtype: noise(7, *(3, 1, 2, 5)[: number % 5], dtype=dtype)
        for number, dtype in enumerate(INTEGERS + FLOATS)
    }
    fields = {name: [name] for name in columns}
    for batch in load(arrays(tmp_path, **columns), fields, batch_size=4, last_batch="pad"):
        index = np.array(batch["index"])
        for name, array in columns.items():
            expected = array[index]
            no_class = np.iinfo(array.dtype).max if array.dtype.kind == "u" else -100
            expected[index < 0] = no_class if array[0].size == 1 else 0
            assert difference(batch[name], expected) is None
            assert batch["crc32"][name] == zlib.crc32(expected.tobytes())


@pytest.mark.parametrize("shape", [(), (1,), (1, 1)])
def test_a_label_of_any_type_is_no_class_in_a_padding_row(load, tmp_path, shape):
    no_class = {"uint8": 255, "uint16": 65535, "int8": -100, "float16": -100, "float64": -100}
    source = arrays(tmp_path, **{dtype: np.zeros((1, *shape), dtype) for dtype in no_class})
    (batch,) = load(source, {dtype: [dtype] for dtype in no_class}, batch_size=3, last_batch="pad")
    for dtype, value in no_class.items():
        assert batch[dtype].ravel().tolist() == [0, value, value]


def test_rows_that_fill_a_slot_or_several(load, tmp_path):
    columns = {"large": noise(3, 1_500_001), "huge": noise(3, 1_200_001, dtype=np.int64)}
    source = arrays(tmp_path, **columns)
    for name, array in columns.items():
        (batch,) = load(source, {name: [name]}, batch_size=3)
        assert difference(batch[name], array) is None


def test_decode_npy_gives_what_numpy_loads(load, tmp_path):
    values = [noise(2, 3, dtype=dtype) for dtype in INTEGERS + FLOATS]
    values += [
        noise(4, 3, 5, dtype=np.int16).astype(">i2"),
        np.asfortranarray(noise(4, 3, 1, 5, dtype=np.float64)).astype(">f8", order="F"),
        np.asfortranarray(noise(6, 7)),
        noise(5) > 100,
        np.zeros((0, 4), np.float32),
        np.zeros((3, 0), np.int16),
        np.array(2.5),
    ]
    batches = load(shard(tmp_path, [{"npy": value} for value in values]), {"x": ["npy", NPY]})
    for batch, value in zip(batches, values, strict=True):
        native = np.uint8 if value.dtype == bool else value.dtype.newbyteorder("=")
        assert difference(batch["x"][0], value.astype(native)) is None


def test_cast_is_astype(load, tmp_path):
    small = np.arange(3 * 300).reshape(3, 300) % 127
    columns = {dtype: small.astype(dtype) for dtype in INTEGERS}
    columns |= {dtype: (small + 0.75).astype(dtype) for dtype in FLOATS}
    pairs = {f"{a}-{b}": (a, b) for a in columns for b in columns}
    fields = {name: [a, op("cast", dtype=b)] for name, (a, b) in pairs.items()}
    (batch,) = load(arrays(tmp_path, **columns), fields, batch_size=3)
    for name, (a, b) in pairs.items():
        assert difference(batch[name], columns[a].astype(b)) is None, name


def test_cast_rounds_once(load, tmp_path):
    # Each is just past a tie, and would be on it after rounding to float32.
    ties = np.array([1 + 2.0**-11, 1 + 3 * 2.0**-11, 1 + 2.0**-8, 1 + 3 * 2.0**-8, 2.0**-25])
    doubles = np.concatenate([ties, ties + 2.0**-60, ties * (1 + 2.0**-40), ties * (1 - 2.0**-40)])
    doubles = np.concatenate([doubles, -doubles, [1e30, 0, np.inf], noise(999, dtype=np.float64)])
    whole = np.array([2**60 + 2**52 + 1, -(2**60) - 2**52, 2**60 + 2**36 + 1])
    source = arrays(tmp_path, doubles=doubles[None], whole=whole[None])
    fields = {
        f"{column}-{dtype}": [column, op("cast", dtype=dtype)]
        for column in ["doubles", "whole"]
        for dtype in ["float16", "bfloat16", "float32"]
    }
    (batch,) = load(source, fields)
    with np.errstate(over="ignore"):
        assert difference(batch["doubles-float16"][0], doubles.astype(np.float16)) is None
    assert (batch["doubles-bfloat16"][0] == rounded_to_bfloat16(doubles)).all()
    assert batch["whole-bfloat16"][0].tolist() == [2**60 + 2**53, -(2**60), 2**60]
    assert batch["whole-float32"][0, 2] == 2**60 + 2**37


@pytest.mark.parametrize(
    ("dtype", "good", "bad"),
    [
        ("uint8", [255.9, -0.9], [256.0, -1.0, np.nan]),
        ("int64", [-(2.0**63)], [2.0**63, np.inf]),
        ("int8", [-128, 127], [128, -129]),
    ],
)
def test_a_number_that_does_not_fit_is_a_bad_sample(load, tmp_path, dtype, good, bad):
    source = arrays(tmp_path, x=np.array(good + bad))
    (batch,) = load(source, {"x": ["x", op("cast", dtype=dtype)]}, batch_size=9, on_error="mask")
    assert batch["index"] == [*range(len(good)), *[-1] * len(bad)]
    assert batch["x"][: len(good)].tolist() == [int(number) for number in good]


def test_parsing_is_pythons(load, tmp_path):
    wholes = ["7", " -12\r\n", "+3", "007", str(2**63 - 1), "\ufeff5"]
    reals = ["0.1", "-1e-3\n", "+.5", "3", "inf", "16777217"]
    bad = ["", "1 2", "1.0x", "+-1", "cat"]
    texts = [*zip(wholes, reals, strict=True), *((t, "1") for t in [*bad, "1.5", str(2**63)])]
    texts += [("1", text) for text in bad]
    source = shard(tmp_path, [{"cls": a.encode(), "txt": b.encode()} for a, b in texts])
    fields = {"whole": ["cls", op("parse_int")], "real": ["txt", op("parse_float")]}
    (batch,) = load(source, fields, batch_size=len(texts), on_error="mask")
    masked = len(texts) - len(wholes)
    expected = [int(text.lstrip("\ufeff")) for text in wholes] + [-100] * masked
    assert difference(batch["whole"], np.array(expected)) is None
    assert difference(batch["real"], np.float32([*map(float, reals), *[-100] * masked])) is None


def test_parsing_takes_a_column_that_was_found_to_be_numbers(load, tmp_path):
    fields = {"whole": ["n", op("parse_int")], "real": ["n", op("parse_float")]}
    (batch,) = load(lines(tmp_path, [{"n": 3}, {"n": -4}]), fields, batch_size=2)
    assert difference(batch["whole"], np.int64([3, -4])) is None
    assert difference(batch["real"], np.float32([3, -4])) is None


def test_each_sample_gives_the_first_alternative_that_it_has(load, tmp_path):
    samples = [{"a": b"1"}, {"b": b"two"}, {"b": b"no", "a": b"three"}, {"c": b"no"}, {"b": b""}]
    source = shard(tmp_path, samples)
    (batch,) = load(source, {"text": ["z;a;b"]}, batch_size=5, on_error="mask")
    assert batch["index"] == [0, 1, 2, -1, 4]
    assert batch["text"].tobytes() == b"1twothree"
    assert batch["text_offsets"].tolist() == [0, 1, 4, 9, 9, 9]


def test_check_decodes_every_kind_of_field(stoker, pipeline, tmp_path):
    good = {"npy": np.arange(3), "cls": b"1"}
    changes = [{}, {"npy": saved(np.arange(3))[:-1]}, {"cls": b"x"}, {"npy": np.arange(9)}]
    changes += [{"npy": np.array([300])}, {"npy": np.array([None])}]
    source = shard(tmp_path, [good | change for change in changes])
    fields = {
        "x": ["npy", NPY, op("cast", dtype="uint8"), op("pad", length=8)],
        "y": ["cls", op("parse_int")],
    }
    done = stoker("check", pipeline(source, fields), check=False)
    causes = ["cut short", 'found "x"', "length is 9", "cannot hold the number 300", "pickled"]
    for line, cause in zip(done.stdout.splitlines(), [*causes, "6 samples checked"], strict=True):
        assert cause in line
