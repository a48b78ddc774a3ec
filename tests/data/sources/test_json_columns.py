"""Keys of a tar's JSON members, as columns."""

import gzip
import json

import numpy as np
import pytest

from tests.cli.outputs import parse_lines
from tests.data.sources.writers import write_tar

SOURCE = {"type": "webdataset", "path": "*.tar"}


def write_shard(path, objects, suffix="json", pack=lambda data: data):
    texts = (one if isinstance(one, str) else json.dumps(one, indent=1) for one in objects)
    write_tar(path, [(f"{n}.{suffix}", pack(text.encode())) for n, text in enumerate(texts)])


def described(n):
    return {
        "caption": f'A "picture" of {n} caf\xe9s, ' * (n % 4),
        "id": str(n),
        "label": n % 3,
        "score": n / 4,
        "size": {"width": n, "a.b": [n, 1]},
    }


def test_keys_have_the_types_of_their_values(tmp_path, load):
    objects = [described(n) for n in range(12)]
    write_shard(tmp_path / "0.tar", objects[:4])
    write_shard(tmp_path / "1.tar", objects[4:8])
    write_shard(tmp_path / "2.tar", objects[8:], "json.gz", gzip.compress)
    keys = ["caption", "id", "label", "score", "size.width", "size.a.b", "size"]
    captions, ids, labels, scores, widths, pairs, sizes = load(SOURCE, *(f"json.{k}" for k in keys))
    assert captions == [one["caption"].encode() for one in objects]
    assert ids == [b"%d" % n for n in range(12)]
    assert (labels.dtype, labels.tolist()) == (np.int64, [n % 3 for n in range(12)])
    assert (scores.dtype, scores.tolist()) == (np.float32, [n / 4 for n in range(12)])
    assert widths.tolist() == list(range(12))
    assert pairs.tolist() == [[n, 1] for n in range(12)]
    assert list(map(json.loads, sizes)) == [one["size"] for one in objects]


def test_names(tmp_path, load, error):
    members = [("1.meta.json", b'{"a": 1, "png": 2}'), ("1.meta.json.png", b"x")]
    write_tar(
        tmp_path / "0.tar", [*members, ("2.meta.json", b'{"b": 3}'), ("2.meta.json.png", b"")]
    )
    assert load(SOURCE, "meta.json.a;meta.json.b").tolist() == [1, 3]
    assert load(SOURCE, "meta.json.png") == [b"x", b""]
    assert "meta.json.c" in error(SOURCE, "meta.json.c")


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"other": 1}, "the sample has no"),
        ({"n": None}, "the sample has no"),
        ({"n": "many"}, '"many" in the column "json.n" is not a number'),
        ('{"n": 1,}', "its JSON cannot be read: expected a key"),
    ],
)
def test_a_sample_without_a_value_is_bad(tmp_path, error, second, message):
    write_shard(tmp_path / "0.tar", [{"n": 1}, second, {"n": 2}])
    said = error(SOURCE, "json.n", status=1)
    assert "0.tar/1" in said
    assert message in said


def test_keys_can_decide_the_order(tmp_path, pipeline, run):
    write_shard(tmp_path / "0.tar", [{"w": n % 2, "n": 5} for n in range(20)])
    weighted = parse_lines(run(pipeline(SOURCE, "json", weights="json.w"), "--digest").stdout)
    assert {index % 2 for index in weighted[0]["index"]} == {1}
    file = pipeline(SOURCE, "json")
    spec = json.loads(file.read_text())
    del spec["batch_size"]
    file.write_text(json.dumps({**spec, "batch_tokens": {"max": 20, "fields": ["json.n"]}}))
    assert [len(line["index"]) for line in parse_lines(run(file, "--digest").stdout)] == [4] * 5


def test_a_state_resumes_when_more_keys_are_read(tmp_path, pipeline, run):
    write_shard(tmp_path / "0.tar", [described(n) for n in range(6)])
    run(pipeline(SOURCE, "json", batch_size=2), "--batches", 1, "--save-state", tmp_path / "state")
    more = pipeline(SOURCE, "json", "json.label", batch_size=2)
    rest = parse_lines(run(more, "--digest", "--resume", tmp_path / "state").stdout)
    assert [line["index"] for line in rest] == [[2, 3], [4, 5]]
