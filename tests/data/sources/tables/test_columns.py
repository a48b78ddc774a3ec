"""Nulls, classes, files that disagree, and what the order takes from a table."""

import collections
import json

import numpy as np
import pytest

from tests.cli.outputs import dumped, indices, parse_lines
from tests.data.sources.tables import tables
from tests.data.sources.tables.tables import LABELS, PHOTOS, ROWS, TOKENS, pa

WRITERS = {
    "compressed": tables.parquet,
    "verbatim": lambda file, table: tables.parquet(file, table, **tables.VERBATIM),
    "arrow": tables.arrow,
}


@pytest.fixture(params=WRITERS)
def write(request, tmp_path):
    return lambda table, name="table": WRITERS[request.param](tmp_path / name, table)


@pytest.fixture
def two_files(tmp_path):
    def call(first, second):
        tables.parquet(tmp_path / "data/a.parquet", first)
        return tables.parquet(tmp_path / "data/b.parquet", second) | {"path": tmp_path / "data"}

    return call


def test_a_null_is_a_bad_sample(write, pipeline, stoker, load):
    columns = {
        "number": [None, 1, 2, 3, 4, 5, 6],
        "text": ["", None, "", "d", "e", "f", "g"],
        "list": [[0], [1], None, [None], [4], [5], [6]],
        "outer": [{"inner": "x"}] * 4 + [None, {"inner": None}, {"inner": "y"}],
        "unread": [None] * 7,
    }
    source = write(pa.table(columns))
    file = pipeline(source, "number", "text", "list", "outer.inner")
    done = stoker("check", file, "--workers", 1, check=False)
    for row, problem in enumerate(
        [
            'the sample has no "number"; it has "text", "list" and "outer.inner"',
            'the sample has no "text"',
            'the sample has no "list"',
            '"list" holds a null inside a list',
            'the sample has no "outer.inner"',
            'the sample has no "outer.inner"',
        ]
    ):
        assert f"table, row {row}: {problem}" in done.stdout
    assert "row 6" not in done.stdout
    assert b"".join(load(source, "text;outer.inner")) == b"xdefg"


def test_an_image_without_bytes_is_the_file_that_it_names(tmp_path, write, load, error):
    for number in (1, 2):
        (tmp_path / f"{number}.jpg").write_bytes(PHOTOS[number])
    images = [
        {"bytes": PHOTOS[0], "path": "not read.jpg"},
        {"bytes": None, "path": "1.jpg"},
        {"bytes": None, "path": str(tmp_path / "2.jpg")},
    ]
    source = write(pa.table({"image": images}))
    assert load(source, "image") == PHOTOS[:3]
    assert load(write(pa.table({"image": images[1:]}), "paths"), "image") == PHOTOS[1:3]
    assert 'has no "image.bytes"' in error(source, "image.bytes", status=1)


def test_lists_of_lists(write, pipeline, run, error):
    columns = {
        "boxes": [[], [[1, 2], [3, 4]], [[5, 6]]],
        "masks": [[[1]], [[1, 2], [3, 4]], [[1, 2, 3]]],
        "ragged": [[[1]], [[2]], [[1], [2, 3]]],
    }
    source = write(pa.table(columns))
    file = pipeline(source, fields={"boxes": {"ops": [{"op": "pad"}]}})
    run(file, "--dump", file.with_suffix(""))
    padded = dumped(file.with_suffix(""), "boxes").tolist()
    assert padded == [[[0, 0], [0, 0]], [[1, 2], [3, 4]], [[5, 6], [0, 0]]]

    file = pipeline(source, fields={"masks": {}}, batch_size=1)
    run(file, "--dump", file.with_suffix(""))
    masks = [np.load(each)[0].tolist() for each in sorted(file.with_suffix("").glob("*.npy"))]
    assert masks == columns["masks"]
    assert 'row 2: "ragged" holds lists of unequal lengths' in error(source, "ragged", status=1)


def test_tensors_and_maps(write, load):
    pixels = np.arange(24, dtype=np.uint8).reshape(2, 2, 3, 2)
    counts = pa.array([[("a", 1)], [("b", 2)]], pa.map_(pa.string(), pa.int16()))
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(pixels)
    source = write(pa.table({"pixels": tensors, "counts": counts}))
    loaded, keys, values = load(source, "pixels", "counts.key", "counts.value")
    assert loaded.tolist() == pixels.tolist()
    assert (keys, values.tolist()) == ([b'["a"]', b'["b"]'], [[1], [2]])


def test_a_column_that_cannot_be_read_matters_only_if_it_is_used(two_files, load, error):
    first = pa.table({"x": [1], "y": [1], "files": [[b"a"]], "at": pa.array([1], "timestamp[ms]")})
    second = pa.table({"y": [0.5], "at": pa.array([1], "timestamp[us]"), "x": [2]})
    source = two_files(first, second)
    assert load(source, "x").tolist() == [1, 2]
    assert "it holds list<binary>" in error(source, "files")
    assert "a.parquet, but double in" in error(source, "y")
    assert "a.parquet, but timestamp[us] in" in error(source, "at")


def test_a_list_of_images_is_refused_with_the_reason(write, error):
    source = write(pa.table({"image": [b""], "images": [[{"bytes": b"", "path": ""}]]}))
    assert "it holds list<binary>" in error(source, "images")


@pytest.mark.parametrize(
    "types", [("list<timestamp[ms]>", "list<timestamp[us]>"), ("string", "list<string>")]
)
def test_types_that_look_the_same_once_read_still_differ(two_files, error, types):
    def table(name):
        inner = pa.type_for_alias(name.removeprefix("list<").removesuffix(">"))
        return pa.table({"x": pa.nulls(1, pa.list_(inner) if "<" in name else inner)})

    assert f"a.parquet, but {types[1]} in" in error(two_files(*map(table, types)), "x")


def test_a_file_of_nulls_or_empty_lists_fits_any_type(two_files, pipeline, run, load):
    first = pa.table({"text": [None], "other": ["a"], "ids": [[]]})
    source = two_files(first, pa.table({"text": ["b"], "ids": [[7]]}))
    assert load(source, "text;other") == [b"a", b"b"]
    file = pipeline(source, fields={"ids": {"ops": [{"op": "pad"}]}})
    run(file, "--dump", file.with_suffix(""))
    assert dumped(file.with_suffix(""), "ids").tolist() == [[0], [7]]


def test_files_must_have_the_same_classes(two_files, load, error):
    source = two_files(tables.photos(), tables.photos(classes=["dog", "cat", "fox"]))
    assert 'the column "label" has other classes' in error(source, "label")
    assert load(source, "image") == PHOTOS * 2


def test_weights(write, pipeline, run):
    source = write(tables.photos([0] * (ROWS - 1) + [1], weight=[0.0] * (ROWS - 2) + [1, 3]))

    def drawn(weights):
        done = run(pipeline(source, "image.path", weights=weights), "--digest", "--epochs", 20)
        return collections.Counter(indices(parse_lines(done.stdout)))

    assert drawn("balanced")[ROWS - 1] == pytest.approx(500, abs=60)
    assert drawn("weight") == pytest.approx({ROWS - 2: 250, ROWS - 1: 750}, abs=60)


def test_a_token_budget_makes_the_batches_of_a_manifest(tmp_path, write, pipeline, run):
    (tmp_path / "rows.jsonl").write_text("\n".join(json.dumps({"ids": ids}) for ids in TOKENS))
    keys = {"fields": {"ids": {"ops": [{"op": "pad"}]}}, "batch_tokens": {"max": 24}}
    loaded = []
    for source in write(pa.table({"ids": TOKENS})), {"type": "manifest", "path": "rows.jsonl"}:
        (tmp_path / "budget.json").write_text(json.dumps({"source": source, **keys}, default=str))
        loaded.append(parse_lines(run(tmp_path / "budget.json", "--digest").stdout))
    assert loaded[0] == loaded[1]
    assert len(loaded[0]) > 5


def test_ranks_resume_on_a_copy_but_not_on_other_labels(tmp_path, write, pipeline, run):
    def load(name, *flags, **keywords):
        source = write(tables.photos(keywords.pop("labels", LABELS)), f"{name}/train")
        file = pipeline(source, "image", "label", shuffle=True, batch_size=5)
        return run(file, "--digest", "--shard", "1/2", *flags, **keywords)

    state = tmp_path / "state.json"
    whole = parse_lines(load("a").stdout)
    first = parse_lines(load("a", "--batches", 2, "--save-state", state).stdout)
    assert first + parse_lines(load("b", "--resume", state).stdout) == whole
    assert len(whole) == 5
    assert load("c", "--resume", state, labels=LABELS[::-1], check=False).returncode == 2
