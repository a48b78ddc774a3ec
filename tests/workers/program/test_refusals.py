"""What cannot work is refused with its cause: at the start if the schema shows it."""

import numpy as np
import pytest

from tests.pipeline.pixels.runs import op
from tests.workers.program.sources import arrays, lines, noise, shard

NPY = op("decode_npy")
FLIP = op("random_flip")
UNCHANGED = op("decode_image", mode="unchanged")


@pytest.mark.parametrize(
    ("field", "message"),
    [
        (["text", op("pad")], "ops[0] (pad): it needs numbers"),
        (["text", op("cast", dtype="int8")], "put decode_npy"),
        (["ids", NPY], "it needs a file, and the column holds int64 [?]"),
        (["text", NPY, op("decode_audio")], "already decoded"),
        (["real", op("parse_int")], "the column holds float32 []"),
        (["ids", op("concat"), op("pad")], "put it before concat"),
        (["ids", op("pad", value=0.5)], "value (pad): int64 cannot hold the number 0.5"),
        (["ids", op("pad", truncate=True)], "it needs a length"),
        (["ids", op("pad", multiple_of=0)], "expected 1 or more"),
        (["ids", op("pad", multiple_of=4, length=6)], "6 is not a multiple"),
        (["ids", FLIP], "it needs pixels"),
        (["ids;text"], "alternatives must hold one type"),
        (["text", UNCHANGED, op("resize", size=9)], 'set it to "nearest"'),
    ],
)
def test_a_wrong_chain(fault, tmp_path, field, message):
    source = lines(tmp_path, [{"text": "a", "ids": [1] * n, "real": 0.5} for n in (1, 2)])
    status, line = fault(source, {"x": field})
    assert status == 2
    assert message in line


def test_a_field_named_as_the_lengths_of_another(fault, tmp_path):
    fields = {"x_length": ["ids"], "x": ["ids", op("pad")]}
    status, line = fault(lines(tmp_path, [{"ids": [1]}]), fields)
    assert status == 2
    assert "fields.x_length: pad in fields.x adds a tensor of this name" in line


@pytest.mark.parametrize(
    ("row", "last", "message"),
    [
        (noise(3, 8, 8), FLIP, "uint8 [3, 8, 8]"),
        (noise(8, 8, 4), op("resize", size=4), '"nearest"'),
        (noise(8, 8, dtype=np.float32), op("resize", size=4), '"nearest"'),
        (noise(8, 8, 3, dtype=np.uint16), op("normalize"), "needs uint8"),
        (noise(8, 8), op("normalize"), "value"),
        (noise(3), op("pad", value=-1), "uint8 cannot hold the number -1"),
    ],
)
def test_a_wrong_type_in_the_schema_or_in_a_sample(fault, tmp_path, row, last, message):
    status, line = fault(arrays(tmp_path, x=row[None]), {"x": ["x", last]})
    assert (status, message in line) == (2, True), line
    status, line = fault(shard(tmp_path, [{"npy": row}]), {"x": ["npy", NPY, last]})
    assert (status, message in line, "0000" in line) == (1, True, True), line


@pytest.mark.parametrize(
    ("second", "ops", "message"),
    [
        (noise(4, 2), [], "pad or concat"),
        (noise(3, 2, dtype=np.int8), [op("pad")], "one type with cast"),
        (noise(3, 3), [op("concat")], "only in their first axis"),
        (noise(3), [op("pad", length=5)], "only in their first axis"),
        (noise(6, 2), [op("pad", length=5)], "set truncate"),
    ],
)
def test_rows_that_make_no_tensor(fault, tmp_path, second, ops, message):
    source = shard(tmp_path, [{"npy": noise(3, 2)}, {"npy": second}])
    status, line = fault(source, {"x": ["npy", NPY, *ops]}, batch_size=2)
    assert (status, message in line, "0001" in line) == (1, True, True), line


def test_sizes_are_checked_before_memory_is_taken(fault, tmp_path):
    source = shard(tmp_path, [{"npy": noise(2, 9000)}])
    fields = {"x": ["npy", NPY, op("cast", dtype="int64")]}
    assert "limits.sample_bytes" in fault(source, fields, limits={"sample_bytes": 99_999})[1]
    fields = {"x": ["npy", NPY, op("pad", multiple_of=2**31 - 1)]}
    assert "there is room for" in fault(source, fields)[1]
